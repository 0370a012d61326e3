"""The bit-exact reference: the definitions in `litenpu.ir.int8_graph`, evaluated with NumPy."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from litenpu.ir.int8_graph import (
    Add,
    ChannelMax,
    Concat,
    Conv,
    Gate,
    Gather,
    Graph,
    MatrixProduct,
    MaxPool,
    Operator,
    Requantisation,
    Upsample,
)
from litenpu.ir.numbers import (
    POST_SHIFT,
    PRE_SHIFT,
    SCALED_BITS,
    SHIFT_STEP,
    WEIGHT_LIMIT,
    Int8,
    Int32,
    Pair,
)

EXACT_TERMS = 1024
"""Any sum of this many int8 products is at most 2^24, so float32 holds it exactly."""


def evaluate(graph: Graph, x: Int8) -> dict[str, Int8]:
    """Every tensor of the graph, by name, for the stored input `x`."""
    values = {graph.input: x}
    for operator in graph.operators:
        step(graph, operator, values)
    return values


def step(graph: Graph, operator: Operator, values: dict[str, Int8]) -> None:
    """Adds what one operator writes to `values`."""
    inputs = [values[name] for name in operator.inputs]
    shape = graph.tensors[operator.output].shape
    if isinstance(operator, Conv) and (part := operator.part):
        whole = values.setdefault(operator.output, np.zeros(shape, np.int8))
        pixels = whole[:, part.origin[0] :: part.step[0], part.origin[1] :: part.step[1]]
        pixels[:, : part.size[0], : part.size[1]] = apply(operator, inputs, part.size)
    else:
        values[operator.output] = apply(operator, inputs, shape[1:])


def apply(operator: Operator, inputs: list[Int8], size: Pair) -> Int8:
    """The `size` pixels that one operator computes."""
    x = inputs[0]
    match operator:
        case Conv():
            return requantise(convolve(operator, x, size), operator.requantisation)
        case MaxPool():
            view = _windows(x, operator, operator.kernel, size, np.full(len(x), -128, np.int8))
            return reduce(np.maximum, (view[:, ky, kx] for ky, kx in np.ndindex(operator.kernel)))
        case Add():
            first, second = operator.weights.astype(np.int32)[..., None, None]
            return requantise(first * x + second * inputs[1], operator.requantisation)
        case Gate():
            centred = x.astype(np.int32) - operator.zero_point[:, None, None]
            return requantise(centred * inputs[1][:, :1, :1], operator.requantisation)
        case MatrixProduct():
            matrix = np.maximum(inputs[1], -WEIGHT_LIMIT).reshape(len(inputs[1]), -1)
            weights = matrix if operator.over_pixels else matrix.T
            sums = _multiply(weights, x.reshape(len(x), -1)).reshape(-1, *size)
            return requantise(sums, operator.requantisation)
        case ChannelMax():
            return requantise(
                x.max(axis=0, keepdims=True).astype(np.int32), operator.requantisation
            )
        case Concat():
            return np.concatenate(inputs)
        case Gather():
            return x[operator.channels]
        case Upsample():
            rows, columns = (np.arange(n) // f for n, f in zip(size, operator.factor, strict=True))
            return x[:, rows[:, None], columns]
    raise TypeError(f"{type(operator).__name__} is no operator of the quantised graph")


def convolve(conv: Conv, x: Int8, size: Pair) -> Int32:
    """A convolution's sums, before its bias."""
    outputs, _, height, width = conv.weights.shape
    weights = conv.weights.reshape(conv.groups, outputs // conv.groups, -1)
    terms = weights.shape[2]
    taps = _windows(x, conv, (height, width), size, conv.pad_value).reshape(conv.groups, terms, -1)
    return _multiply(weights, taps).reshape(outputs, *size)


def _multiply(weights: Int8, taps: Int8) -> Int32:
    """weights @ taps"""
    chunks = (slice(at, at + EXACT_TERMS) for at in range(0, weights.shape[-1], EXACT_TERMS))
    sums = (weights[..., k].astype(np.float32) @ taps[..., k, :].astype(np.float32) for k in chunks)
    return reduce(np.add, (one.astype(np.int32) for one in sums))


def requantise(sums: Int32, constants: Requantisation) -> Int8:
    column = np.s_[:, None, None]
    limit = 1 << (SCALED_BITS - 1)
    value = (sums + constants.bias.astype(np.int32)[column]).astype(np.int64)
    value <<= PRE_SHIFT
    value >>= SHIFT_STEP * constants.shift.astype(np.int64)[column]
    np.clip(value, -limit, limit - 1, out=value)
    value *= np.where(value < 0, constants.negative[column], constants.positive[column])
    value += 1 << (POST_SHIFT - 1)
    value >>= POST_SHIFT
    value += constants.zero_point[column]
    if constants.curve:
        return constants.curve(value)
    result = np.clip(value, -128, 127, out=value).astype(np.int8)
    return result if constants.table is None else constants.table[result.view(np.uint8) ^ 128]


def _windows(
    x: Int8, placed: Conv | MaxPool, kernel: Pair, size: Pair, outside: Int8
) -> NDArray[np.int8]:
    """A view, indexed [channel, ky, kx, y, x], of what each tap reads for each output pixel."""
    stride, dilation, padding = map(np.array, (placed.stride, placed.dilation, placed.padding))
    reach = (np.array(kernel) - 1) * dilation + 1
    extent = (np.array(size) - 1) * stride + reach
    padded = np.empty((len(x), *extent), np.int8)
    padded[...] = outside[:, None, None]
    top, left = np.maximum(padding, 0)
    first_row, first_column = np.maximum(-padding, 0)
    target, source = padded[:, top:, left:], x[:, first_row:, first_column:]
    rows, columns = np.minimum(target.shape[1:], source.shape[1:])
    target[:, :rows, :columns] = source[:, :rows, :columns]
    view = sliding_window_view(padded, tuple(reach), axis=(1, 2))
    view = view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    return view.transpose(0, 3, 4, 1, 2)
