"""Respells quantised operators as float ones between DequantizeLinear and QuantizeLinear.

The lowerings then know one form of quantised file, and no operator ever works on its integers.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from onnx import TensorProto

from litenpu.errors import Error

if TYPE_CHECKING:
    from litenpu.importers.onnx.resolved import Graph, Node

RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
ROUTING = {
    *("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Pad"),
    *("Split", "Slice", "Gather", "GatherND", "Expand", "Tile", "SpaceToDepth", "DepthToSpace"),
    *("MaxPool", "ReduceMax", "ReduceMin", "Clip", "Relu", "Max", "Min"),
}
"""Operators that choose among their operands' values, and so commute with a quantisation."""

_ALL = slice(None)
_VALUE_OPERANDS = dict.fromkeys(("Concat", "Clip", "Max", "Min"), _ALL) | {"Pad": slice(0, 3, 2)}
"""Other operators have their values first, and then only shapes and indices."""


class _Layout(NamedTuple):
    """Where a QOperator has its inputs. Each of `operands` is followed by its quantisation."""

    kind: str
    operands: slice
    result: int
    """The result's scale, and then its zero point."""
    bias: int | None = None


_ONE, _TWO = slice(0, 1), slice(0, 4, 3)
_UNARY = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")
_QOPERATORS = {
    ("", "QLinearConv"): _Layout("Conv", _TWO, 6, bias=8),
    ("", "QLinearMatMul"): _Layout("MatMul", _TWO, 6),
    (RUNTIME, "QGemm"): _Layout("Gemm", _TWO, 7, bias=6),
    (RUNTIME, "QLinearAdd"): _Layout("Add", _TWO, 6),
    (RUNTIME, "QLinearMul"): _Layout("Mul", _TWO, 6),
    (RUNTIME, "QLinearConcat"): _Layout("Concat", slice(2, None, 3), 0),
    (RUNTIME, "QLinearWhere"): _Layout("Where", slice(1, 5, 3), 7),
    **{(RUNTIME, f"QLinear{kind}"): _Layout(kind, _ONE, 3) for kind in _UNARY},
}
_INTEGER_LAYERS = {"ConvInteger": "Conv", "MatMulInteger": "MatMul"}


class Quantisation(NamedTuple):
    scale: float
    zero_point: int
    dtype: np.dtype

    @property
    def operands(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.scale, np.float32), np.array(self.zero_point, self.dtype)

    def real(self, integers: np.ndarray | int) -> np.ndarray:
        return np.asarray((np.asarray(integers, float) - self.zero_point) * self.scale, np.float32)


def quantisation_of(graph: "Graph", node: "Node | None") -> Quantisation | None:
    """That of a QuantizeLinear or DequantizeLinear of integers, if it is one for the tensor."""
    if not node or node.kind not in ("QuantizeLinear", "DequantizeLinear"):
        return None
    dtype = graph.dtype(node.outputs[0] if node.kind == "QuantizeLinear" else node.inputs[0])
    given = [graph.constants.get(name, np.empty(0)) for name in node.inputs[1:]]
    if dtype.kind not in "iu" or any(value.size != 1 for value in given):
        return None
    scale, zero_point = given[0].item(), int(given[1].item()) if given[1:] else 0
    return Quantisation(scale, zero_point, dtype) if 0 < scale < np.inf else None


def respell(graph: "Graph", node: "Node") -> bool:
    """Adds nodes that give `node`'s outputs, unless it needs no other spelling."""
    domain = node.proto.domain
    if layout := _QOPERATORS.get((domain, node.kind)):
        _qoperator(graph, node, layout)
        return True
    if domain == RUNTIME and node.kind in ("QuantizeLinear", "DequantizeLinear"):
        graph.add(
            node.kind, *node.proto.input, name=node.name, outputs=node.outputs, **node.attributes
        )
        return True
    return not domain and (_dynamic(graph, node) or _on_integers(graph, node))


def _qoperator(graph: "Graph", node: "Node", layout: _Layout) -> None:
    inputs, attributes = list(node.proto.input), dict(node.attributes)
    positions = range(len(inputs))[layout.operands]
    inputs += [""] * 9  # Optional ones may be left off.
    if attributes.pop("channels_last", 0):
        raise Error("its channels are last, as ONNX Runtime's optimiser leaves them")
    if (attributes.pop("opset", graph.opset) < 13) != (graph.opset < 13):
        raise Error("it is the Softmax of another opset than the model's")

    def parameters(at: int, integers: str) -> tuple[np.ndarray, np.ndarray]:
        if any(name and name not in graph.constants for name in inputs[at : at + 2]):
            raise Error("its scales and zero points must be constants")
        zero = np.zeros((), graph.dtype(integers))
        return graph.constants[inputs[at]], graph.constants.get(inputs[at + 1], zero)

    channel_axis = 0 if layout.kind == "Conv" or attributes.get("transB") else -1
    operands, scales = inputs[:1] if layout.kind == "Where" else [], []
    for at in positions:
        scale, zero_point = parameters(at + 1, inputs[at])
        scales.append(scale.ravel())
        if inputs[at] in graph.constants:
            integers = graph.constants[inputs[at]]
            operands.append(graph.dequantised(node.name, integers, scale, zero_point, channel_axis))
        elif scale.size > 1:
            raise Error("only its weights may have a scale for each channel")
        else:
            operands.append(
                graph.add("DequantizeLinear", inputs[at], scale, zero_point, name=node.name)
            )
    if layout.bias and inputs[layout.bias]:
        step = scales[0] * scales[1] * np.float32(attributes.get("alpha", 1))
        bias = graph.add("Cast", inputs[layout.bias], name=node.name, to=TensorProto.FLOAT)
        operands.append(graph.add("Mul", bias, step, name=node.name))
    elif layout.kind == "Gemm":
        operands.append(graph.constant(node.name, np.zeros(1, np.float32)))  # Opset 10 needs one.
    if not inputs[layout.result]:
        graph.add(layout.kind, *operands, name=node.name, outputs=node.outputs, **attributes)
        return
    real = graph.add(layout.kind, *operands, name=node.name, **attributes)
    stored = parameters(layout.result, inputs[positions[0]])
    graph.add("QuantizeLinear", real, *stored, name=node.name, outputs=node.outputs)


def _dynamic(graph: "Graph", node: "Node") -> bool:
    """For Cast(integer layer) × (input's scale × weights' scale): the layer on the float input."""

    def made(names: list[str], *kinds: str) -> "Node | None":
        return next((n for n in map(graph.producers.get, names) if n and n.kind in kinds), None)

    if not (
        node.kind == "Mul"
        and (cast := made(node.inputs, "Cast"))
        and (scales := made(node.inputs, "Mul"))
        and (layer := made(cast.inputs, *_INTEGER_LAYERS))
        and (source := made(layer.inputs[:1], "DynamicQuantizeLinear"))
        and layer.proto.input[0:3:2] == source.proto.output[::2]
        and graph.variables(layer) == source.outputs[::2]
        and graph.variables(scales) == source.outputs[1:2]
    ):
        return False
    scale = next(graph.constants[name] for name in scales.inputs if name in graph.constants)
    weights, *zero_point = (graph.constants[name] for name in layer.inputs[1::2])
    kind = _INTEGER_LAYERS[layer.kind]
    if scale.size > 1 and (kind == "Conv" or scale.ndim > 1):
        return False
    axis = 0 if kind == "Conv" else -1
    real = graph.dequantised(layer.name, weights, scale, zero_point[0] if zero_point else 0, axis)
    graph.add(
        kind, source.inputs[0], real, name=layer.name, outputs=node.outputs, **layer.attributes
    )
    return True


def _on_integers(graph: "Graph", node: "Node") -> bool:
    """An operator on the integers of a QuantizeLinear works on their real values instead."""
    kind, attributes, ranks = node.kind, node.attributes, node.kind in ("ArgMax", "ArgMin")
    if not (ranks or kind in ROUTING or kind in ("Cast", "Resize", "Upsample")):
        return False
    inputs = list(node.proto.input)
    positions = [at for at in range(len(inputs))[_VALUE_OPERANDS.get(kind, _ONE)] if inputs[at]]
    sources = [
        graph.producers.get(inputs[at]) for at in positions if inputs[at] not in graph.constants
    ]
    if not all(source and source.kind == "QuantizeLinear" for source in sources):
        return False
    found = {quantisation_of(graph, source) for source in sources}
    if len(found) != 1 or not (stored := found.pop()):
        return False
    if kind in ("Pad", "Clip", "Relu") and graph.opset < 11:  # These took no integers then.
        return False
    if attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":  # It has a fill.
        return False
    if kind == "Cast":
        if attributes["to"] != graph.types[inputs[0]].tensor_type.elem_type:
            return False
        kind, attributes = "Identity", {}

    for at in positions:
        if inputs[at] in graph.constants:
            inputs[at] = graph.constant(node.name, stored.real(graph.constants[inputs[at]]))
        else:
            inputs[at] = graph.add("DequantizeLinear", inputs[at], *stored.operands, name=node.name)
    if kind == "Relu":
        kind, inputs = "Clip", [*inputs, graph.constant(node.name, stored.real(0))]
    elif kind == "Pad" and 2 not in positions:
        inputs[2:3] = [graph.constant(node.name, stored.real(0))]
    values = [] if ranks else node.outputs if kind == "Split" else node.outputs[:1]
    reals = [graph.new_name(name) for name in values]
    outputs = reals + node.outputs[len(reals) :]
    graph.add(kind, *inputs, name=node.name, outputs=outputs, **attributes)
    for real, output in zip(reals, values, strict=True):
        graph.add("QuantizeLinear", real, *stored.operands, name=node.name, outputs=[output])
    return True
