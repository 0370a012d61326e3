"""The quantised graph: what the quantiser makes, the reference evaluates and the scheduler maps.

It knows nothing of any hardware configuration. Maps are int8, shaped (channels, height, width);
pairs are (vertical, horizontal). Each operator's docstring is its exact integer definition.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from litenpu.ir.curve import Curve
from litenpu.ir.numbers import POST_SHIFT, PRE_SHIFT, Int8, Int32, Pair


@dataclass(frozen=True, eq=False)
class Tensor:
    """real = (stored − zero_point) × scale + offset, all given for each channel."""

    shape: tuple[int, int, int]
    scale: NDArray[np.float32]
    zero_point: Int8
    offset: NDArray[np.float32] | None = None
    """Only for an input that lies far from zero, and for what follows it. Outputs have none."""

    def levels(self, real: NDArray[np.float32]) -> NDArray[np.floating]:
        """A map's stored values, rounded but not limited to those of an int8."""
        moved = real if self.offset is None else real - self.offset[:, None, None]
        return np.rint(moved / self.scale[:, None, None]) + self.zero_point[:, None, None]

    def store(self, real: NDArray[np.float32]) -> Int8:
        return self.levels(real).clip(-128, 127).astype(np.int8, order="C")

    def real(self, stored: Int8) -> NDArray[np.float32]:
        steps = stored.astype(np.float32) - self.zero_point[:, None, None]
        moved = steps * self.scale[:, None, None]
        return moved if self.offset is None else moved + self.offset[:, None, None]


@dataclass(frozen=True, eq=False)
class Requantisation:
    """Turns 32-bit sums into int8. All arrays but `table` have one entry for each channel.

        v = sum + bias                                      (wraps at 32 bits)
        t = saturate((v << PRE_SHIFT) >> (SHIFT_STEP × shift)) to SCALED_BITS, signed
        p = t × (negative if t < 0 else positive)           (signed MULTIPLIER_BITS)
        u = ((p + 2^(POST_SHIFT − 1)) >> POST_SHIFT) + zero_point
        y = saturate(u) to int8
        result = y, or table[y + 128], or curve(u)

    Shifts round down. ReLU is `negative` = 0; a leaky slope is `negative` = slope × `positive`.
    """

    bias: Int32
    shift: NDArray[np.uint8]
    positive: Int32
    negative: Int32
    zero_point: Int8
    table: Int8 | None = None
    curve: Curve | None = None
    """In place of a `table`."""

    @classmethod
    def identity(cls, channels: int) -> "Requantisation":
        one = np.full(channels, 1 << (POST_SHIFT - PRE_SHIFT), np.int32)
        zero = np.zeros(channels, np.int32)
        return cls(zero, zero.astype(np.uint8), one, one, zero.astype(np.int8))


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator:
    name: str
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class Part:
    """The pixels `origin + step × (y, x)` of a map, for (y, x) below `size`."""

    origin: Pair
    step: Pair
    size: Pair


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Operator):
    """sum[o, y, x] = Σ weights[o, i, ky, kx] × input[i', (y, x) × stride + k × dilation − padding]

    `i'` is channel `i` of the group of `o`. Outside the input, on any side, channel `i'` reads
    `pad_value[i']`. Nothing is subtracted from the input: its zero point is folded into the bias.
    The output's shape decides the padding at the bottom and right; negative `padding` crops.

    Where taps reach outside the input, `pad_value` may differ between channels only if the
    convolution is depthwise (one input channel a group) or has at most four input channels.

    With a `part`, the operator writes only those pixels of the output, and (y, x) counts within
    the part. Consecutive operators then cover the output between them, each pixel once: the
    phases of a transposed convolution, or the borders of an average.
    """

    weights: Int8
    groups: int = 1
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)
    pad_value: Int8
    requantisation: Requantisation
    part: Part | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Operator):
    """The largest stored value under a window placed as `Conv`'s; −128 outside the input."""

    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Operator):
    """sum[c] = weights[0, c] × inputs[0][c] + weights[1, c] × inputs[1][c], on equal shapes."""

    weights: Int8
    requantisation: Requantisation


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate(Operator):
    """sum[c] = (inputs[0][c] − zero_point[c]) × inputs[1][c, 0, 0].

    The gate serves as weights, so its stored values must lie within ±WEIGHT_LIMIT.
    """

    zero_point: Int8
    requantisation: Requantisation


@dataclass(frozen=True, eq=False, kw_only=True)
class MatrixProduct(Operator):
    """A 1×1 convolution of inputs[0] whose weights are a map: w = max(inputs[1], −WEIGHT_LIMIT).

        sum[n] = Σ inputs[0][c] × w[c, n]           over the channels c
        sum[c] = Σ inputs[0][n] × w[c, n]           over the pixels n, if `over_pixels`

    `n` counts the pixels of `w` row by row. No zero point is subtracted from either map.
    """

    over_pixels: bool
    requantisation: Requantisation


@dataclass(frozen=True, eq=False, kw_only=True)
class ChannelMax(Operator):
    """sum[0, y, x] is the largest stored value of the pixel (y, x)."""

    requantisation: Requantisation


@dataclass(frozen=True, eq=False, kw_only=True)
class Concat(Operator):
    """The inputs' channels in turn, stored values unchanged."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gather(Operator):
    """output[c] = input[channels[c]]: a split, a slice or a shuffle."""

    channels: Int32


@dataclass(frozen=True, eq=False, kw_only=True)
class Upsample(Operator):
    """output[c, y, x] = input[c, y // factor[0], x // factor[1]]."""

    factor: Pair


@dataclass(frozen=True, eq=False)
class Graph:
    """Operators in an order in which they can run.

    An input of at most four channels lies in memory as an image: a pixel's byte is the stored
    value + 128.
    """

    tensors: dict[str, Tensor]
    operators: tuple[Operator, ...]
    input: str
    outputs: tuple[str, ...]
