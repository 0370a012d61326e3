"""The spelling of each TFLite operator in ONNX. Its transpositions cost the accelerator nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto
from tflite import MirrorPadMode, Padding

from litenpu.errors import Error
from litenpu.importers import limits
from litenpu.importers.builder import Window
from litenpu.importers.tflite.translation import CLIPS, Spelling, Step
from litenpu.ir.numbers import Pair

SPELLINGS: dict[str, Spelling] = {}

_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_ALIKE = {
    **{"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div", "POW": "Pow", "ADD_N": "Sum"},
    **{"MAXIMUM": "Max", "MINIMUM": "Min", "NEG": "Neg", "ABS": "Abs", "FLOOR": "Floor"},
    **{"RELU": "Relu", "PRELU": "PRelu", "ELU": "Elu", "HARD_SWISH": "HardSwish"},
    **{"LOGISTIC": "Sigmoid", "TANH": "Tanh", "EXP": "Exp", "LOG": "Log", "SQRT": "Sqrt"},
    **{"LOG_SOFTMAX": "LogSoftmax", "SHAPE": "Shape", "TILE": "Tile"},
}
_REDUCTIONS = {"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_MAX": "ReduceMax"}


def spells(*kinds: str) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        SPELLINGS.update(dict.fromkeys(kinds, spelling))
        return spelling

    return register


@spells(*_ALIKE)
def _alike(step: Step) -> str:
    return step.add(_ALIKE[step.operator.kind], *step.inputs())


@spells("QUANTIZE", "DEQUANTIZE")
def _requantise(step: Step) -> str:
    """The quantisation is that of the tensors."""
    return step.input()


@spells("CAST")
def _cast(step: Step) -> str:
    if (dtype := step.output_type()).itemsize == 1:
        raise Error(f"a cast to {dtype} is not supported")
    to = TensorProto.FLOAT if dtype.kind == "f" else TensorProto.INT64
    return step.add("Cast", step.input(), to=to)


@spells(*CLIPS)
def _clip(step: Step) -> str:
    return step.add("Clip", step.input(), *CLIPS[step.operator.kind])


@spells("LEAKY_RELU")
def _leaky_relu(step: Step) -> str:
    return step.add("LeakyRelu", step.input(), alpha=step.options.Alpha())


@spells("GELU")
def _gelu(step: Step) -> str:
    approximate = step.options and step.options.Approximate()
    return step.add("Gelu", step.input(), approximate="tanh" if approximate else "none")


@spells("RSQRT")
def _inverse_root(step: Step) -> str:
    return step.add("Reciprocal", step.add("Sqrt", step.input()))


@spells("SQUARE", "SQUARED_DIFFERENCE")
def _square(step: Step) -> str:
    base = step.input() if step.operator.kind == "SQUARE" else step.add("Sub", *step.inputs())
    return step.add("Mul", base, base)


@spells("SOFTMAX")
def _softmax(step: Step) -> str:
    logits, beta = step.input(), step.options.Beta()
    return step.add("Softmax", logits if beta == 1 else step.add("Mul", logits, beta))


@spells("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(step: Step) -> str:
    options, dense = step.options, step.operator.kind == "CONV_2D"
    _, rows, columns, depth = step.shape(1)
    weights = step.add("Transpose", step.input(1), perm=_CHANNELS_FIRST if dense else [3, 0, 1, 2])
    dilation = options.DilationHFactor(), options.DilationWFactor()
    window = _window(step, (rows, columns), dilation, step.shape())
    groups = step.shape()[3] // depth if dense else step.shape()[3]
    return _on_map(step, "Conv", step.input(), weights, step.input(2), group=groups, **window)


@spells("TRANSPOSE_CONV")
def _transposed_conv(step: Step) -> str:
    """It is the gradient of a convolution of its result, and has that one's padding."""
    result, kernel = step.constant(0).tolist(), step.shape(1)[1:3]
    window = _window(step, (kernel[0], kernel[1]), (1, 1), result)
    size, stride, pads = step.shape(2)[1:3], window["strides"], np.reshape(window["pads"], (2, 2))
    reach = np.subtract(size, 1) * stride + kernel - pads.sum(axis=0)
    window["output_padding"] = (result[1:3] - reach).tolist()
    weights = step.add("Transpose", step.input(1), perm=[3, 0, 1, 2])
    return _on_map(step, "ConvTranspose", step.input(2), weights, step.input(3), **window)


@spells("MAX_POOL_2D", "AVERAGE_POOL_2D")
def _pool(step: Step) -> str:
    kind = "MaxPool" if step.operator.kind == "MAX_POOL_2D" else "AveragePool"
    kernel = step.options.FilterHeight(), step.options.FilterWidth()
    return _on_map(step, kind, step.input(), **_window(step, kernel, (1, 1), step.shape()))


def _window(step: Step, kernel: Pair, dilation: Pair, shape: Any) -> dict[str, Any]:
    """ONNX's attributes for the operator's window on a tensor of `shape`."""
    window = Window(kernel, (step.options.StrideH(), step.options.StrideW()), dilation)
    totals = [0, 0]
    if step.options.Padding() == Padding.SAME:
        totals = [
            max(window.reach(a) - 1 - (shape[1 + a] - 1) % window.stride[a], 0) for a in (0, 1)
        ]
    pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return {"kernel_shape": kernel, "strides": window.stride, "dilations": dilation, "pads": pads}


def _on_map(step: Step, kind: str, source: str, *more: str | ArrayLike, **attributes: Any) -> str:
    source = step.add("Transpose", source, perm=_CHANNELS_FIRST)
    return step.add("Transpose", step.add(kind, source, *more, **attributes), perm=_CHANNELS_LAST)


@spells("FULLY_CONNECTED")
def _fully_connected(step: Step) -> str:
    if step.options and step.options.WeightsFormat():
        raise Error("shuffled weights are not supported")
    outputs, inputs = step.shape(1)
    rows = step.add("Reshape", step.input(), [-1, inputs])
    result = step.add("Gemm", rows, step.input(1), step.input(2), transB=1)
    if step.options and step.options.KeepNumDims():
        return step.add("Reshape", result, [*step.shape()[:-1], outputs])
    return result


@spells("BATCH_MATMUL")
def _matrix_product(step: Step) -> str:
    operands = step.inputs()
    for at, swapped in enumerate((step.options.AdjX(), step.options.AdjY())):
        if swapped:
            *batch, rows, columns = range(len(step.shape(at)))
            operands[at] = step.add("Transpose", operands[at], perm=[*batch, columns, rows])
    return step.add("MatMul", *operands)


@spells(*_REDUCTIONS)
def _reduction(step: Step) -> str:
    axes = np.unique(np.arange(len(step.shape()))[step.constant(1)])
    keeps = int(step.options.KeepDims())
    return step.add(_REDUCTIONS[step.operator.kind], step.input(), axes, keepdims=keeps)


@spells("ARG_MAX")
def _best_index(step: Step) -> str:
    return step.add("ArgMax", step.input(), axis=step.constant(1).item(), keepdims=0)


@spells("RESIZE_BILINEAR")
def _bilinear(step: Step) -> str:
    mode = "align_corners" if step.options.AlignCorners() else "asymmetric"
    mode = "half_pixel" if step.options.HalfPixelCenters() else mode
    sizes = [step.shape()[0], step.shape()[3], *step.constant(1)]
    attributes = {"mode": "linear", "coordinate_transformation_mode": mode}
    return _on_map(step, "Resize", step.input(), "", "", sizes, **attributes)


@spells("RESIZE_NEAREST_NEIGHBOR")
def _nearest(step: Step) -> str:
    """In float32, as TFLite decides the ties."""
    result, options = step.input(), step.options
    corners = int(bool(options and options.AlignCorners()))
    offset = 0.5 if options and options.HalfPixelCenters() else 0.0
    for axis, new in zip((1, 2), step.constant(1).tolist(), strict=True):
        limits.check_map((1, 1, new))
        old, ends = step.shape()[axis], corners * (new > 1)
        places = (np.arange(new, dtype=np.float32) + offset) * np.float32(
            (old - ends) / (new - ends)
        )
        taken = (places + corners / 2).astype(np.int64).clip(0, old - 1)
        result = step.add("Gather", result, taken, axis=axis)
    return result


@spells("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def _blocks(step: Step) -> str:
    kind = "SpaceToDepth" if step.operator.kind == "SPACE_TO_DEPTH" else "DepthToSpace"
    limits.check_map((1, 1, step.options.BlockSize()))
    return _on_map(step, kind, step.input(), blocksize=step.options.BlockSize())


@spells("PAD", "PADV2", "MIRROR_PAD")
def _pad(step: Step) -> str:
    pads = step.constant(1).T.ravel()
    if step.operator.kind != "MIRROR_PAD":
        return step.add("Pad", step.input(), pads, step.input(2))
    if step.options.Mode() == MirrorPadMode.REFLECT:
        return step.add("Pad", step.input(), pads, mode="reflect")
    result = step.input()
    for axis, (side, widths) in enumerate(zip(step.shape(), step.constant(1), strict=True)):
        if widths.any():
            limits.check("pixels of mirrored padding", widths.max(), side)
            taken = np.pad(np.arange(side), widths, "symmetric")
            result = step.add("Gather", result, taken, axis=axis)
    return result


@spells("RESHAPE")
def _reshape(step: Step) -> str:
    shape = step.input(1) or step.options.NewShapeAsNumpy().astype(np.int64)
    return step.add("Reshape", step.input(), shape)


@spells("SQUEEZE")
def _squeeze(step: Step) -> str:
    named = step.options and step.options.SqueezeDimsLength()
    axes = step.options.SqueezeDimsAsNumpy().astype(np.int64) if named else ""
    return step.add("Squeeze", step.input(), axes)


@spells("EXPAND_DIMS")
def _unsqueeze(step: Step) -> str:
    return step.add("Unsqueeze", step.input(), step.constant(1).ravel())


@spells("TRANSPOSE")
def _transpose(step: Step) -> str:
    order = np.arange(len(step.shape()))[step.constant(1)]
    return step.add("Transpose", step.input(), perm=order.tolist())


@spells("CONCATENATION")
def _concat(step: Step) -> str:
    return step.add("Concat", *step.inputs(), axis=step.options.Axis())


@spells("PACK")
def _pack(step: Step) -> str:
    axis = step.options.Axis()
    return step.add("Concat", *(step.add("Unsqueeze", x, [axis]) for x in step.inputs()), axis=axis)


@spells("UNPACK")
def _unpack(step: Step) -> list[str]:
    count, axis = len(step.operator.outputs), step.options.Axis()
    return [step.add("Gather", step.input(), index, axis=axis) for index in range(count)]


@spells("SPLIT")
def _split(step: Step) -> list[str]:
    count, axis = len(step.operator.outputs), step.constant(0).item()
    return step.split(step.input(1), [step.shape(1)[axis] // count] * count, axis)


@spells("SPLIT_V")
def _split_unevenly(step: Step) -> list[str]:
    sizes, axis = step.constant(1), step.constant(2).item()
    rest = step.shape()[axis] - sizes.clip(0).sum()
    return step.split(step.input(), np.where(sizes < 0, rest, sizes), axis)


@spells("GATHER")
def _gather(step: Step) -> str:
    if step.options.BatchDims():
        raise Error("batch_dims are not supported")
    return step.add("Gather", *step.inputs(), axis=step.options.Axis())


@spells("SLICE")
def _slice(step: Step) -> str:
    starts, sizes = step.constant(1), step.constant(2)
    return step.add(
        "Slice", step.input(), starts, np.where(sizes < 0, step.shape(), starts + sizes)
    )


@spells("STRIDED_SLICE")
def _strided_slice(step: Step) -> str:
    options = step.options
    if options.EllipsisMask() or options.NewAxisMask() or options.Offset():
        raise Error("an ellipsis, new axes and offsets are not supported")
    starts, ends, strides = (step.constant(position) for position in (1, 2, 3))
    axes = np.arange(len(starts))
    masks = options.BeginMask(), options.EndMask(), options.ShrinkAxisMask()
    open_start, open_end, shrunk = (mask >> axes & 1 == 1 for mask in masks)
    far = np.sign(strides) * np.iinfo(np.int32).max
    starts = np.where(open_start, -far, starts)
    if shrunk.any():
        sides = np.array(step.shape())[axes]
        starts = np.where(shrunk, starts.clip(-sides, sides - 1) % sides, starts)
    ends = np.select([shrunk, open_end], [starts + 1, far], ends)
    result = step.add("Slice", step.input(), starts, ends, axes, np.where(shrunk, 1, strides))
    return step.add("Squeeze", result, axes[shrunk]) if shrunk.any() else result
