"""Decides which nodes the accelerator runs, and which form the host's tail.

Every node with weights, and so all before it, must go to the accelerator. What follows stays
there until a node that is better on the host, or cannot be lowered.
"""

import numpy as np

from litenpu.errors import Error, about
from litenpu.importers.builder import Builder
from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import Lowering, Step
from litenpu.importers.onnx.operators import RULES
from litenpu.importers.onnx.operators.quantised import as_bytes
from litenpu.importers.onnx.quantised_forms import ROUTING
from litenpu.importers.onnx.resolved import Graph, Node
from litenpu.importers.onnx.rounding import LEFT_OF_ROUNDING, unrounded
from litenpu.importers.onnx.rules import FIRST_OUTPUT, FLOAT, Trailing
from litenpu.importers.onnx.views import View
from litenpu.ir import ort
from litenpu.ir.float_graph import Network
from litenpu.ir.model_io import CHANNELS_FIRST, Interface, Port
from litenpu.ir.ort import well_formed

_PRODUCTS = ("Gemm", "MatMul", "Einsum", "MatMulInteger", "QLinearMatMul")
_LAYERS = (
    "Conv",
    "ConvTranspose",
    "ConvInteger",
    "QLinearConv",
    "DeformConv",
    "RNN",
    "GRU",
    "LSTM",
)


def partition(graph: Graph, source: Port) -> tuple[Network, Interface]:
    builder = Builder(graph.input, source.map_shape)
    first = views.view_of(builder, graph.input, source.shape, source.axes)
    weighted = [node for node in graph.nodes if _has_weights(graph, node)]
    required = graph.ancestors(name for node in weighted for name in node.outputs)
    lowering = Lowering(graph, builder, {graph.input: first}, required)
    lowered, refusals = _lower_all(lowering, required)
    kept = _kept(graph, lowered, required) if weighted else set(lowered)
    if refusals and not lowered:
        raise refusals[0]
    ports, tail = _cut(lowering, kept)
    if not ports:
        raise Error("no output depends on the input")
    network = builder.finish(port.tensor for port in ports)
    tail = unrounded(graph, tail)
    working = (n for n in tail if n.kind != "Identity" and n.proto.doc_string != LEFT_OF_ROUNDING)
    names = tuple(f"{node.name} ({node.kind})" for node in working)
    model = _tail_model(graph, tail, [port.name for port in ports])
    return network, Interface(source, tuple(ports), tuple(graph.outputs), model, names)


def _has_weights(graph: Graph, node: Node) -> bool:
    constants = [graph.constants[name] for name in node.inputs if name in graph.constants]
    if node.kind not in _LAYERS and not (node.kind in _PRODUCTS and constants):
        return False
    # A detector's expected index under a softmax is spelled as a layer, but is not learnt.
    values = [constant.ravel() for constant in constants if constant.any()]
    counts = len(values) == 1 and _counts_up(values[0])
    return not (counts and any(n.kind == "Softmax" for n in graph.ancestors(node.inputs)))


def _counts_up(values: np.ndarray) -> bool:
    """They may have been through eight bits. The last is tried first, which spares large layers."""
    last = values.size - 1
    return abs(values[last] - last) <= 0.25 and np.allclose(values, np.arange(last + 1), 0, 0.25)


def _lower_all(lowering: Lowering, required: set[Node]) -> tuple[list[Node], list[Error]]:
    lowered, refusals = [], []
    for node in lowering.graph.nodes:
        if not all(name in lowering.views for name in lowering.graph.variables(node)):
            continue
        try:
            with about(str(node)), well_formed():
                _lower(lowering, node)
            lowered.append(node)
        except Error as refusal:
            if node in required:
                raise
            refusals.append(refusal)
    return lowered, refusals


def _lower(lowering: Lowering, node: Node) -> None:
    graph = lowering.graph
    if node.kind not in RULES:
        raise Error(
            "the accelerator has no such operator; the host takes only those after all weights"
        )
    rule = RULES[node.kind]
    step, variables = Step(lowering, node), graph.variables(node)
    if moves_bytes := not (rule.integers or all(map(graph.is_float, variables))):
        # Those of the model's input. Any of a QuantizeLinear have been respelled.
        quantised = any(lowering.views[name].quantisation for name in variables)
        FLOAT.check(node.kind in ROUTING and not quantised)
        lowering.views.update({x: as_bytes(step, lowering.views[x], x) for x in variables})
    result = rule.lower(step)
    results = [result] if isinstance(result, View) else result
    if moves_bytes:
        results = [as_bytes(step, view, variables[0]) for view in results]
    FIRST_OUTPUT.check(not any(graph.readers[name] for name in node.outputs[len(results) :]))
    lowering.views.update(zip(node.outputs, results, strict=False))


def _kept(graph: Graph, lowered: list[Node], required: set[Node]) -> set[Node]:
    def belongs(node: Node) -> bool:
        trailing = RULES[node.kind].trailing
        merges = trailing is Trailing.FOLLOWS and len(graph.variables(node)) > 1
        return merges or trailing is Trailing.ACCELERATOR

    kept = required | graph.ancestors(x for node in lowered if belongs(node) for x in node.outputs)
    for node in lowered:
        sources = [graph.producers[name] for name in graph.variables(node) if name != graph.input]
        if RULES[node.kind].trailing is Trailing.FOLLOWS and kept.issuperset(sources):
            kept.add(node)
    return kept


def _cut(lowering: Lowering, kept: set[Node]) -> tuple[list[Port], list[Node]]:
    """Walks back from each output in turn, to the tensors that the accelerator can deliver."""
    graph = lowering.graph
    ports, tail, seen = [], set(), set()
    pending = graph.outputs[::-1]
    while pending:
        name = pending.pop()
        if name in seen or name in graph.constants:
            continue
        seen.add(name)
        node = graph.producers.get(name)
        if (node is None or node in kept) and (port := _port(lowering, name)):
            ports.append(port)
        elif node is None:
            raise Error(f"the host's nodes cannot read the integer input {name!r}")
        else:
            tail.add(node)
            pending += node.inputs[::-1]
    recomputed = {name for node in tail for name in node.outputs}
    return [p for p in ports if p.name not in recomputed], [n for n in graph.nodes if n in tail]


def _port(lowering: Lowering, name: str) -> Port | None:
    builder, view = lowering.builder, lowering.views.get(name)
    if not view or not lowering.graph.is_float(name):
        return None
    tensor, axes = view.tensor, views.axes_of(builder, view)
    if axes is None:
        # The tail can shuffle for itself, and a head needs the channels as they were computed.
        if name not in lowering.graph.outputs:
            return None
        shuffled = views.arranged(builder, name, view, CHANNELS_FIRST, builder.shapes[tensor])
        if not shuffled:
            return None
        tensor, axes = shuffled, CHANNELS_FIRST
    return Port(name, view.index.shape, builder.computed(tensor), builder.shapes[tensor], axes)


def _tail_model(graph: Graph, nodes: list[Node], ports: list[str]) -> bytes:
    outputs = [name for name in graph.outputs if name not in ports]
    if not outputs:
        return b""
    model = graph.part(nodes, ports, outputs).SerializeToString()
    with well_formed("ONNX Runtime cannot run the nodes left to the host"):
        ort.confined_session(model)
    return model
