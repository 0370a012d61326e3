"""The float graph: what the importers make and the quantiser reads.

It mirrors `litenpu.ir.int8_graph`. Maps are float32, shaped (channels, height, width); pairs are
(vertical, horizontal). `padding` is that at the top and left, and crops where negative; the
output's shape decides the padding at the bottom and right.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from litenpu.ir.functions import Function
from litenpu.ir.numbers import Int32, Pair
from litenpu.ir.resampling import Taps

Floats = NDArray[np.float32]
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class FixedScale:
    """A quantisation that the model's file prescribes: real = (int8 − zero_point) × scale."""

    scale: float
    zero_point: int

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest real value."""
        return (-128 - self.zero_point) * self.scale, (127 - self.zero_point) * self.scale


@dataclass(frozen=True, eq=False)
class Activation:
    """function(clip(x if x ≥ 0 else slope × x, low, high)). The default changes nothing.

    ReLU is `slope` = 0, and ReLU6 adds `high` = 6. `low` ≤ 0 ≤ `high` always holds, so a clip is
    the saturation of a range that contains zero.
    """

    slope: float | Floats = 1.0
    """One for all channels, or one each (PReLU)."""
    low: float = -np.inf
    high: float = np.inf
    function: Function | None = None
    function_scale: FixedScale | None = None
    """The prescribed quantisation of the function's argument."""

    @property
    def clips(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    @property
    def floor(self) -> float:
        """Nothing lower than this leaves the clip."""
        return self.low if np.any(self.slope) else 0.0


LINEAR = Activation()
RELU = Activation(slope=0.0)
RELU6 = Activation(slope=0.0, high=6.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator:
    name: str
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Activated(Operator):
    """An operator that forms a sum for each value, and gives activation(sum + bias[channel])."""

    bias: Floats
    activation: Activation = LINEAR


@dataclass(frozen=True, eq=False, kw_only=True)
class Filter(Activated):
    weights: Floats
    """Shaped (output channels, input channels of a group, height, width)."""
    groups: int = 1
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)
    weight_scale: Floats | None = None
    """Prescribed for each output channel: `weights` ÷ this are whole numbers within ±127."""

    @property
    def kernel(self) -> Pair:
        return self.weights.shape[2], self.weights.shape[3]


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Filter):
    """sum[o, y, x] = Σ weights[o, i, ky, kx] × input[i', (y, x) × stride + k × dilation − padding]

    A fully connected layer is a convolution whose kernel covers the map. A scaling or activation
    that no other operator can absorb is a depthwise 1×1 convolution.
    """

    pad_value: Floats | None = None
    """What each input channel reads outside the map, if not 0. Its entries differ only if the
    convolution is depthwise or has at most four input channels."""

    @property
    def outside(self) -> Floats:
        """`pad_value`, with the zeros spelled out."""
        channels = self.weights.shape[1] * self.groups
        return np.zeros(channels, np.float32) if self.pad_value is None else self.pad_value


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvTranspose(Filter):
    """sum[o, (y, x) × stride + k × dilation − padding] += weights[o, i, k] × input[i', y, x]"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Operator):
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Pool):
    """The largest value of the input under a window placed as `Conv`'s."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePool(Pool):
    """The sum of the input under the window, ÷ (divisors[0][y] × divisors[1][x])."""

    divisors: tuple[Int32, Int32]


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Activated):
    """sum[c] = weights[0, c] × inputs[0][c] + weights[1, c] × inputs[1][c], on equal shapes."""

    weights: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate(Activated):
    """sum[c] = inputs[0][c] × inputs[1][c, 0, 0]"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Activated):
    """sum[c] = weights[c] × inputs[0][c] × inputs[1][c], on equal shapes.

    `litenpu.quantiser.expansion` writes it as additions, once the inputs' ranges are known.
    """

    weights: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class MatrixProduct(Activated):
    """A 1×1 convolution of inputs[0] whose weights are the map inputs[1]. Within each group,

        sum[n] = weights[n] × Σ inputs[0][c] × inputs[1][c, n]   over the channels c
        sum[c] = weights[c] × Σ inputs[0][n] × inputs[1][c, n]   over the pixels n, if `over_pixels`

    `litenpu.quantiser.expansion` readies it, `Softmax` and `ChannelMax` for the accelerator.
    """

    weights: Floats
    """Positive."""
    over_pixels: bool
    groups: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(Operator):
    """Over the channels of each group, at each pixel."""

    groups: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class ChannelMax(Activated):
    """sum[g] is the largest of the channels of group g."""

    groups: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Resample(Activated):
    """sum[c] is input[c] with `taps[0]` applied to its rows and `taps[1]` to its columns."""

    taps: tuple[Taps, Taps]


@dataclass(frozen=True, eq=False, kw_only=True)
class Concat(Operator):
    """The inputs' channels in turn."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gather(Operator):
    """output[c] = input[channels[c]]: a split, a slice or a shuffle."""

    channels: Int32


@dataclass(frozen=True, eq=False, kw_only=True)
class Upsample(Operator):
    """output[c, y, x] = input[c, y // factor[0], x // factor[1]]"""

    factor: Pair


ROUTING = (Concat, Gather, MaxPool, Upsample)
"""The operators that move values without changing them."""


@dataclass(frozen=True, eq=False)
class Network:
    """Operators in an order in which they can run. Each output is the result of one of them."""

    shapes: dict[str, Shape]
    operators: tuple[Operator, ...]
    input: str
    outputs: tuple[str, ...]
    macs: int
    """Multiply-accumulates of the model's own convolutions and fully connected layers."""
    scales: dict[str, FixedScale] = field(default_factory=dict)
    """The tensors whose quantisation the model's file prescribes."""


def overhang(window: Conv | Pool, source: Pair, size: Pair) -> NDArray[np.int_]:
    """How far the taps for `size` pixels reach beyond a map of `source` pixels.

    One row is for the top and left, and one for the bottom and right.
    """
    last = np.subtract(size, 1) * window.stride + np.subtract(window.kernel, 1) * window.dilation
    return np.array([window.padding, last + 1 - window.padding - source])


def per_weight(conv: Filter, values: Floats) -> Floats:
    """Spreads a value for each input channel so that it broadcasts against the weights."""
    groups = np.reshape(values, (conv.groups, -1))
    return np.repeat(groups, len(conv.weights) // conv.groups, axis=0)[:, :, None, None]


def response(conv: Conv, values: Floats) -> Floats:
    """The sums of a convolution over a boundless map that holds one value in each channel."""
    return (conv.weights * per_weight(conv, values)).sum(axis=(1, 2, 3))


def swap_channels(weights: Floats, groups: int) -> Floats:
    """Exchanges the roles of input and output channels, within each group."""
    grouped = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    return grouped.reshape(-1, *grouped.shape[2:])
