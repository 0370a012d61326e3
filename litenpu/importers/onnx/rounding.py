"""Takes the rounding out of a quantised file's tail, which the host runs in float anyway.

Eight bits often ruin a tail: where boxes and scores share a tensor, every score rounds to 0.
"""

import numpy as np
from onnx import helper

from litenpu.importers.onnx.quantised_forms import quantisation_of
from litenpu.importers.onnx.resolved import Graph, Node

LEFT_OF_ROUNDING = "the range of a quantised tensor"
"""The `doc_string` of the nodes that stand where the file rounds."""
_BOUNDED = ("Sigmoid", "Softmax")


def unrounded(graph: Graph, tail: list[Node]) -> list[Node]:
    """The nodes of `tail` without their rounding. They take its place in `graph` too."""
    hosted = set(tail)
    for name in {name for node in tail for name in node.inputs} & graph.steps.keys():
        if hosted.issuperset(graph.readers[name]):
            graph.constants[name] = _intended(graph, name)
    changes = {node: new for node in tail if (new := _saturation(graph, node, hosted))}
    graph.substitute(changes)
    hosted.update(changes.values())
    return [node for node in graph.nodes if node in hosted]


def _intended(graph: Graph, name: str) -> np.ndarray:
    """A constant as whole numbers, or the halves between them, if those round to what is stored.

    A detector's strides, cells and bins are such, and eight bits move its boxes by pixels.
    """
    values, steps = graph.constants[name], graph.steps.get(name)
    if steps is not None and (steps < 1).all():
        for tidy in (np.rint(values), np.floor(values) + np.float32(0.5)):
            if (abs(tidy - values) <= 0.501 * steps).all():
                return np.asarray(tidy)
    return values


def _saturation(graph: Graph, node: Node, hosted: set[Node]) -> Node | None:
    """What is left of a QuantizeLinear and the DequantizeLinear `node`.

    The range stays, since quantisers drop a Relu or a Clip that it makes needless.
    """
    first = graph.producers.get(node.inputs[0]) if node.kind == "DequantizeLinear" else None
    stored = quantisation_of(graph, first) if first in hosted else None
    if not (first and stored and stored == quantisation_of(graph, node)):
        return None
    source, integers = first.inputs[0], np.iinfo(stored.dtype)
    low, high = stored.real(integers.min), stored.real(integers.max)
    if source in graph.producers and graph.producers[source].kind in _BOUNDED:
        proto = helper.make_node("Identity", [source], node.outputs)
    elif graph.opset < 11:
        proto = helper.make_node("Clip", [source], node.outputs, min=low.item(), max=high.item())
    else:
        limits = [graph.constant(node.name, limit) for limit in (low, high)]
        proto = helper.make_node("Clip", [source, *limits], node.outputs)
    proto.name, proto.doc_string = node.name, LEFT_OF_ROUNDING
    return Node(proto)
