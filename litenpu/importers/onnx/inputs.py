"""The shape of an ONNX model's input, and the map that it is."""

from collections.abc import Sequence
from math import prod

import onnx

from litenpu.config import PIXEL_BYTES
from litenpu.errors import Error
from litenpu.importers import limits
from litenpu.importers.onnx.resolved import Dims, Graph
from litenpu.importers.onnx.views import map_shape
from litenpu.ir.model_io import CHANNELS_FIRST, CHANNELS_LAST, Port
from litenpu.ir.numbers import Pair

_READ_MAPS = (
    "Conv",
    "ConvTranspose",
    "MaxPool",
    "AveragePool",
    "GlobalAveragePool",
    "GlobalMaxPool",
)
_RESHAPE = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8, onnx.TensorProto.INT8)


class FreeAxesError(Error):
    """The input's size is free, and none was given."""


def fixed_shape(model: onnx.ModelProto, sample: Sequence[int] | None, size: Pair | None) -> Dims:
    """The input's shape, with a free batch of 1 and other free axes from `size` or `sample`."""
    if len(model.graph.input) != 1:
        names = [value.name for value in model.graph.input]
        raise Error(f"a model must have one input, and this one has {len(names)}: {names}")
    name, tensor = model.graph.input[0].name, model.graph.input[0].type.tensor_type
    if tensor.elem_type not in _TYPES:
        raise Error(f"the input {name!r} must be a tensor of floats, uint8 or int8")
    dims = [max(d.dim_value, 0) for d in tensor.shape.dim]
    if not tensor.HasField("shape"):
        dims = [0] * len(sample or [0] * 4)
    if len(dims) > 1:
        dims[0] = dims[0] or 1
    if size and len(dims) == 4:
        first = 1 if 0 < dims[3] <= PIXEL_BYTES and not dims[1] else 2
        dims[first : first + 2] = dims[first] or size[0], dims[first + 1] or size[1]
    if sample and len(dims) - len(sample) in (0, 1):
        dims = [own or given for own, given in zip(dims, [1, *sample][-len(dims) :], strict=False)]
    if min(dims, default=1) < 1:
        shape = "×".join(str(d or "?") for d in dims)
        raise FreeAxesError(f"the input {name!r} has free axes, {shape}: give --size WxH")
    limits.check(f"values in the input {name!r}", prod(dims), limits.MAP_VALUES)
    return tuple(dims)


def input_port(graph: Graph, dims: Dims) -> Port:
    shape, axes = _first_use(graph, dims) or (dims, _likely_axes(dims))
    return Port(graph.input, dims, graph.input, map_shape(shape, axes), axes)


def _likely_axes(dims: Dims) -> tuple[int, ...]:
    is_image = len(dims) == 4 and dims[3] <= PIXEL_BYTES < dims[1]
    return CHANNELS_LAST if is_image else CHANNELS_FIRST


def _first_use(graph: Graph, dims: Dims) -> tuple[Dims, tuple[int, ...]] | None:
    """Follows the input to the first node that shows where its channels are."""
    tensor, shape = graph.input, dims
    while graph.readers[tensor]:
        node = graph.readers[tensor][0]
        if node.kind in _READ_MAPS:
            return shape, CHANNELS_FIRST
        if node.kind == "Transpose":
            to_first = node.attributes.get("perm") in ([0, 3, 1, 2], [0, 2, 1], [2, 0, 1])
            return (shape, CHANNELS_LAST) if to_first else None
        if node.kind in ("Gemm", "MatMul"):
            has_rows = prod(shape[:-1]) > 1 and not node.attributes.get("transA")
            return (shape, CHANNELS_LAST) if has_rows else None
        if node.kind in _RESHAPE and graph.shape(tensor) == shape:
            shape = graph.shape(node.outputs[0]) or shape
        tensor = node.outputs[0]
    return None
