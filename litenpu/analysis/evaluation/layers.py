"""Shows, layer by layer, where int8 departs from float."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from litenpu.compiler.precision import Trials
from litenpu.ir import reference
from litenpu.ir.float_eval import Evaluator
from litenpu.ir.float_graph import Floats, MaxPool, Network
from litenpu.program import Program
from litenpu.quantiser.blame import made_by
from litenpu.quantiser.channels import Channels, operands
from litenpu.quantiser.encoding import HIGHEST, LOWEST
from litenpu.quantiser.noise import Noise
from litenpu.quantiser.ranges import sigmoid_scores
from litenpu.quantiser.twins import plain_tensor, real_value, wide_of
from litenpu.util.progress import track


@dataclass
class LayerReport:
    bits: int = 8
    total: Noise = field(default_factory=Noise)
    """With the errors of all earlier layers."""
    own_decibels: float = 0.0
    """Of the model's outputs, if only this layer were int8."""
    values: int = 0
    clipped: int = 0
    """Float values beyond the range that calibration chose."""


def compare_layers(
    program: Program, network: Network, samples: Iterable[Floats]
) -> dict[str, LayerReport]:
    """Reports on the result of each layer that rounds, in the network's order.

    The input comes first, but only if its own rounding is the worst.
    """
    graph, trials = program.graph, Trials(network)
    names = [network.input] * (not program.preprocessing) + made_by(network, graph)
    reports = {name: LayerReport(12 if wide_of(name) in graph.tensors else 8) for name in names}
    evaluator, spare = Evaluator(network, names), _spare_ends(network, program)
    for sample in trials.draw(samples):
        stored = reference.evaluate(graph, program.saturate(sample))
        for name, values in evaluator(sample).items():
            tensor, report = plain_tensor(graph, name), reports[name]
            ends = tensor.real(np.tile(np.array([LOWEST, HIGHEST], np.int8), (len(values), 1, 1)))
            limits = np.where(spare[name][:, None], ends, [-np.inf, np.inf])
            expected = values.clip(limits[..., :1], limits[..., 1:])
            levels = tensor.levels(expected)
            report.total.add(expected, real_value(graph, stored, name))
            report.values += levels.size
            report.clipped += int(((levels < LOWEST - 1) | (levels > HIGHEST + 1)).sum())
    blame = trials.blame(network, program)
    for name in track(names, "Layers"):
        reports[name].own_decibels = blame.decibels([name])
    if min(reports, key=lambda name: reports[name].own_decibels) != network.input:
        reports.pop(network.input, None)
    return reports


def _spare_ends(network: Network, program: Program) -> dict[str, np.ndarray]:
    """For each channel of each layer, whether clipping is harmless below, and above.

    It is for a score, and below for a channel that only a max-pool reads.
    """
    channels = Channels(network)
    spare = np.ones((channels.count, 2), bool)
    read = {*operands(network), *network.outputs}
    pooled: set[str] = set()
    for operator in network.operators:
        moves_pooled = operator.output not in channels.sources and pooled >= {*operator.inputs}
        if isinstance(operator, MaxPool) or moves_pooled:
            pooled.add(operator.output)
    for name in read:
        spare[channels[name]] &= [name in pooled, False]
    for name, part in sigmoid_scores(program.head):
        spare[channels[name][part]] = True
    return {name: spare[channels[name]] for name in channels.sources}
