"""Writes average pools, transposed convolutions and resamplings as plain float convolutions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product
from math import gcd

import numpy as np

from litenpu.ir import int8_graph
from litenpu.ir.float_graph import AveragePool, Conv, ConvTranspose, Resample, Shape
from litenpu.ir.int8_graph import Part
from litenpu.ir.numbers import Int32
from litenpu.quantiser.encoding import Doubles

Piece = tuple[Conv, Part]
Windowed = Conv | ConvTranspose | AveragePool | Resample


def convolutions(operator: Windowed, shape: Shape) -> list[Piece]:
    """Convolutions whose parts cover the operator's output, of `shape`, between them."""
    match operator:
        case AveragePool():
            return list(_borders(operator, shape))
        case ConvTranspose():
            return list(_phases(operator, shape))
        case Resample():
            return list(_mixtures(operator, shape))
    return [(operator, Part((0, 0), (1, 1), shape[1:]))]


def _borders(pool: AveragePool, shape: Shape) -> Iterator[Piece]:
    """One convolution for each rectangle of pixels that share a divisor."""
    channels = shape[0]
    for (top, height, rows), (left, width, columns) in product(*map(_runs, pool.divisors)):
        conv = Conv(
            name=pool.name,
            inputs=pool.inputs,
            output=pool.output,
            weights=np.full((channels, 1, *pool.kernel), 1 / (rows * columns), np.float32),
            bias=np.zeros(channels, np.float32),
            groups=channels,
            stride=pool.stride,
            dilation=pool.dilation,
            padding=(
                pool.padding[0] - top * pool.stride[0],
                pool.padding[1] - left * pool.stride[1],
            ),
        )
        yield conv, Part((top, left), (1, 1), (height, width))


def _runs(values: Int32) -> Iterator[tuple[int, int, int]]:
    """The start, the length and the value of each run of equal values."""
    start = 0
    for value, run in groupby(values.tolist()):
        length = len(list(run))
        yield start, length, value
        start += length


def _mixtures(resample: Resample, shape: Shape) -> Iterator[Piece]:
    """One convolution for each grid of pixels that weigh their neighbours alike."""
    for y, x in product(*(taps.runs for taps in resample.taps)):
        conv = Conv(
            name=resample.name,
            inputs=resample.inputs,
            output=resample.output,
            weights=np.tile(np.outer(y.kernel, x.kernel), (shape[0], 1, 1, 1)),
            bias=resample.bias,
            activation=resample.activation,
            groups=shape[0],
            stride=(y.stride, x.stride),
            padding=(-y.first, -x.first),
        )
        yield conv, Part((y.origin, x.origin), (y.step, x.step), (y.size, x.size))


def _phases(conv: ConvTranspose, shape: Shape) -> Iterator[Piece]:
    """One convolution for each remainder of the output's position by the stride."""
    stride, dilation = conv.stride, conv.dilation
    template = Conv(
        name=conv.name,
        inputs=conv.inputs,
        output=conv.output,
        weights=np.zeros_like(conv.weights[:, :, :1, :1]),
        weight_scale=conv.weight_scale,
        bias=conv.bias,
        activation=conv.activation,
        groups=conv.groups,
    )
    down, across = (d // gcd(d, s) for d, s in zip(dilation, stride, strict=True))
    for top, left in np.ndindex(min(stride[0], shape[1]), min(stride[1], shape[2])):
        size = len(range(top, shape[1], stride[0])), len(range(left, shape[2], stride[1]))
        rows, columns = _taps(conv, 0, top), _taps(conv, 1, left)
        phase = template  # Where no tap lands, the bias alone remains.
        if rows and columns:
            phase = replace(
                template,
                weights=conv.weights[:, :, list(rows)][..., list(columns)],
                dilation=(down, across),
                padding=(-min(rows.values()), -min(columns.values())),
            )
        yield phase, Part((top, left), stride, size)


def _taps(conv: ConvTranspose, axis: int, first: int) -> dict[int, int]:
    """The taps that land on output position `first`, with the input positions, rising."""
    taps = {}
    for tap in reversed(range(conv.kernel[axis])):
        position, remainder = divmod(
            first + conv.padding[axis] - tap * conv.dilation[axis], conv.stride[axis]
        )
        if not remainder:
            taps[tap] = position
    return taps


def coverage(conv: int8_graph.Conv, source: Shape, result: Shape) -> Doubles:
    """For each tap, the share of the output's pixels for which it lies inside the input."""
    size = conv.part.size if conv.part else result[1:]
    shares = []
    for axis in (0, 1):
        taps = np.arange(conv.weights.shape[2 + axis])[:, None] * conv.dilation[axis]
        places = taps + np.arange(size[axis]) * conv.stride[axis] - conv.padding[axis]
        shares.append(((places >= 0) & (places < source[1 + axis])).mean(axis=1))
    return np.outer(*shares)
