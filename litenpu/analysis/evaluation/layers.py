"""Shows, tensor by tensor, where int8 departs from float."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from litenpu.analysis.evaluation.metrics import Noise
from litenpu.ir import reference
from litenpu.ir.float_eval import Evaluator
from litenpu.ir.float_graph import Floats, Network
from litenpu.program import Program
from litenpu.quantiser.channels import operands
from litenpu.quantiser.encoding import HIGHEST, LOWEST
from litenpu.quantiser.ranges import SCORE_LIMIT, sigmoid_scores


@dataclass
class LayerReport:
    total: Noise = field(default_factory=Noise)
    """With the errors of all earlier layers."""
    own: Noise = field(default_factory=Noise)
    """When the layer reads the float model's values, rounded."""
    values: int = 0
    clipped: int = 0
    """Float values beyond the range that calibration chose."""


def compare_layers(
    program: Program, network: Network, samples: Iterable[Floats]
) -> dict[str, LayerReport]:
    """Reports on the outputs and on each tensor that arithmetic reads, in the network's order."""
    graph = program.graph
    wanted = {*operands(network), *network.outputs}
    reports = {op.output: LayerReport() for op in network.operators if op.output in wanted}
    evaluator = Evaluator(network, reports)
    for sample in samples:
        expected = evaluator(sample)
        for name, scores in sigmoid_scores(program.head):
            expected[name][scores] = expected[name][scores].clip(-SCORE_LIMIT, SCORE_LIMIT)
        rounded = {}
        for name, report in reports.items():
            tensor = graph.tensors[name]
            levels, rounded[name] = tensor.levels(expected[name]), tensor.store(expected[name])
            report.values += levels.size
            report.clipped += int(((levels < LOWEST - 1) | (levels > HIGHEST + 1)).sum())
        x = program.saturate(sample)
        total = program.dequantise(reference.evaluate(graph, x))
        own = program.dequantise(reference.evaluate(graph, x, rounded))
        for name, report in reports.items():
            report.total.add(expected[name], total[name])
            report.own.add(expected[name], own[name])
    return reports
