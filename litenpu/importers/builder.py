"""Builds a float graph one step at a time, checking shapes and limits as it goes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litenpu.errors import Error
from litenpu.importers import activations, limits
from litenpu.importers.fusion import fold
from litenpu.ir import float_graph as ops
from litenpu.ir.float_graph import LINEAR, Activation, FixedScale, Floats, Network, Shape
from litenpu.ir.numbers import Int32, Pair
from litenpu.ir.resampling import Taps

JOINT_PARTS = 64
JOINT_TAPS = 4
"""With more parts or taps than these, rows and columns are resampled in passes of their own."""


@dataclass(frozen=True)
class Window:
    """Where a kernel goes on a map. `before` pads the top and left, `after` the other sides."""

    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)
    after: Pair = (0, 0)

    def __post_init__(self) -> None:
        if min(*self.kernel, *self.stride, *self.dilation) < 1:
            raise Error("kernel sizes, strides and dilations must be at least 1")
        limits.check(
            "pixels in a stride or dilation", max(self.stride + self.dilation), limits.STEP
        )

    @classmethod
    def square(cls, kernel: int, stride: int = 1, padding: int = 0) -> "Window":
        return cls((kernel, kernel), (stride, stride), (1, 1), (padding,) * 2, (padding,) * 2)

    def reach(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def size(self, shape: Shape) -> Pair:
        """The rows and columns of the result on a map of `shape`."""
        padded = [shape[1 + axis] + self.before[axis] + self.after[axis] for axis in (0, 1)]
        limits.check_padded(*padded)
        rows, columns = ((padded[a] - self.reach(a)) // self.stride[a] + 1 for a in (0, 1))
        if min(rows, columns) < 1:
            raise Error(f"a kernel of {self.kernel} does not fit a map of {shape[1:]}")
        return rows, columns

    def taps_within(self, axis: int, count: int, start: int, end: int) -> Int32:
        """For each of `count` places of the kernel, its taps from `start` up to `end`."""
        first = np.arange(count) * self.stride[axis] - self.before[axis]
        below = (-((first - edge) // self.dilation[axis]) for edge in (end, start))
        return np.subtract(*(np.clip(n, 0, self.kernel[axis]) for n in below)).astype(np.int32)

    @property
    def placement(self) -> dict[str, Pair]:
        return {"stride": self.stride, "dilation": self.dilation, "padding": self.before}


class Builder:
    """Each method adds an operator and returns its result, a tensor that is `name` if that is new.

    The steps of one layer may be named `layer#step`: their operators are all called `layer`.
    """

    def __init__(self, source: str, shape: Shape) -> None:
        limits.check_map(shape)
        self.input = source
        self.shapes = {source: shape}
        self.scales: dict[str, FixedScale] = {}
        self.producers: dict[str, ops.Operator] = {}
        self._frames: dict[str, tuple[str, float]] = {}
        """For the results of `reframe`: the source and the fill."""
        self._macs: dict[str, int] = {}
        self._weights = 0

    def conv(
        self,
        name: str,
        source: str,
        weights: Floats,
        bias: ArrayLike,
        window: Window,
        groups: int = 1,
        **more: Any,
    ) -> str:
        shape = (len(weights), *window.size(self.shapes[source]))
        output = self._filter(ops.Conv, name, source, shape, weights, bias, window, groups, **more)
        self._macs[output] = weights.size * prod(shape[1:])
        return output

    def conv_transpose(
        self,
        name: str,
        source: str,
        weights: Floats,
        bias: ArrayLike,
        window: Window,
        groups: int = 1,
        **more: Any,
    ) -> str:
        """The window's padding is cropped from the result."""
        size = self.shapes[source][1:]
        rows, columns = (
            (size[a] - 1) * window.stride[a] + window.reach(a) - window.before[a] - window.after[a]
            for a in (0, 1)
        )
        shape = len(weights), rows, columns
        kind = ops.ConvTranspose
        output = self._filter(kind, name, source, shape, weights, bias, window, groups, **more)
        self._macs[output] = weights.size * prod(size)
        return output

    def pointwise(
        self,
        name: str,
        source: str,
        scale: ArrayLike = 1.0,
        offset: ArrayLike = 0.0,
        activation: Activation = LINEAR,
    ) -> str:
        """activation(scale × x + offset), with one scale and offset or one for each channel."""
        if activation.function and np.all(scale == 1) and not np.any(offset):
            activation = replace(activation, function_scale=self._scale_of(source))
        return self._copy(name, source, Window(), scale, offset, activation=activation)

    def activate(self, name: str, source: str, activation: Activation) -> str:
        if activations.is_linear(activation):
            return source
        return self.pointwise(name, source, activation=activation)

    def batch_norm(self, name: str, source: str, terms: Sequence[Floats], epsilon: float) -> str:
        """`terms` are the scale, the offset, the mean and the variance."""
        scale, offset, mean, variance = (np.asarray(term, np.float64) for term in terms)
        factor = scale / np.sqrt(variance + epsilon)
        return self.pointwise(name, source, factor, offset - mean * factor)

    def reframe(self, name: str, source: str, window: Window, fill: float = 0.0) -> str:
        """Pads, crops or subsamples: the pixels that a window of one tap visits."""
        if window == Window():
            return source
        pad_value = np.full(self.shapes[source][0], fill, np.float32) if fill else None
        output = self._copy(name, source, window, 1.0, 0.0, pad_value=pad_value)
        self._frames[output] = source, fill
        return output

    def pick(self, name: str, source: str, window: Window, taps: Sequence[ArrayLike]) -> str:
        """Each output channel is one tap of the window; `taps` are (channels, rows, columns)."""
        shape = (np.size(taps[0]), self.shapes[source][0], *window.kernel)
        limits.check("weights", prod(shape), limits.WEIGHTS)
        weights = np.zeros(shape, np.float32)
        weights[(np.arange(shape[0]), *map(np.asarray, taps))] = 1
        output = self.conv(name, source, weights, 0, window)
        del self._macs[output]
        return output

    def mix(self, name: str, source: str, matrix: ArrayLike) -> str:
        """Each output channel is a sum over channels, weighted by a row of `matrix`."""
        weights = np.asarray(matrix, np.float32)[:, :, None, None]
        output = self.conv(name, source, weights, 0, Window())
        del self._macs[output]
        return output

    def depth_to_space(self, name: str, source: str, block: Pair) -> str:
        """Each run of channels fills a block of pixels, row by row."""
        count = prod(block)
        channels = self.shapes[source][0] // count
        weights = np.tile(np.eye(count, dtype=np.float32).reshape(-1, *block), (channels, 1, 1, 1))
        output = self.conv_transpose(name, source, weights, 0, Window(block, block), channels)
        del self._macs[output]
        return self._within(source, output)

    def resample(self, name: str, source: str, rows: Taps, columns: Taps) -> str:
        """Interpolates, or picks rows and columns in any order."""
        _, height, width = self.shapes[source]
        if rows.keeps(height) and columns.keeps(width):
            return source
        if rows.keeps(height) or columns.keeps(width) or _is_cheap_in_one_pass(rows, columns):
            return self._resampled(name, source, rows, columns)
        # Each batch of rows takes a command for every run of columns, so those go on fewer rows.
        same_rows, same_columns = Taps.at(range(height)), Taps.at(range(width))
        if len(rows) < height:
            lower = self._resampled(f"{name}#rows", source, rows, same_columns)
            return self._resampled(name, lower, Taps.at(range(len(rows))), columns)
        wider = self._resampled(f"{name}#columns", source, same_rows, columns)
        return self._resampled(name, wider, rows, Taps.at(range(len(columns))))

    def quantise(self, name: str, source: str, fixed: FixedScale) -> str:
        """`source`, saturated to the range of `fixed` and stored with that scale."""
        if source == self.input:
            self.scales.setdefault(source, fixed)
        if self._fits(source, fixed):
            return source
        low, high = fixed.bounds
        framed, fill = self._frames.get(source, ("", np.nan))
        if low <= fill <= high and self._fits(framed, fixed):
            # Without a clip, and with one scale on both sides, its reader can do the padding.
            self.scales.setdefault(framed, fixed)
            if self.scales.setdefault(source, fixed) == fixed:
                return source
        output = self.pointwise(name, source, activation=activations.clip(low, high))
        self.scales[output] = fixed
        return output

    def max_pool(self, name: str, source: str, window: Window) -> str:
        shape = self._pooled(source, window)
        return self._add(
            ops.MaxPool, name, [source], shape, kernel=window.kernel, **window.placement
        )

    def average_pool(
        self, name: str, source: str, window: Window, counted: Window | None = None
    ) -> str:
        """The taps on the map count towards the divisor, and those on the padding of `counted`."""
        shape, counted = self._pooled(source, window), counted or Window()
        divisors = tuple(
            window.taps_within(a, shape[1 + a], -counted.before[a], size + counted.after[a])
            for a, size in enumerate(self.shapes[source][1:])
        )
        return self._add(
            ops.AveragePool,
            name,
            [source],
            shape,
            kernel=window.kernel,
            divisors=divisors,
            **window.placement,
        )

    def covering(self, source: str) -> Window:
        """The window of a global pool or a fully connected layer."""
        return Window(self.shapes[source][1:])

    def add(self, name: str, first: str, second: str, weight: ArrayLike = 1.0) -> str:
        """first + weight × second"""
        shape = self.shapes[first]
        if self.shapes[second] != shape:
            raise Error(f"{name!r} cannot add maps of {shape} and {self.shapes[second]}")
        weights = np.stack([_each(1.0, shape), _each(weight, shape)])
        return self._add(
            ops.Add, name, [first, second], shape, weights=weights, bias=_each(0, shape)
        )

    def gate(self, name: str, source: str, gate: str) -> str:
        shape = self.shapes[source]
        if self.shapes[gate] != (shape[0], 1, 1):
            raise Error(f"a map of {self.shapes[gate]} is no gate for one of {shape}")
        return self._add(ops.Gate, name, [source, gate], shape, bias=_each(0, shape))

    def multiply(self, name: str, first: str, second: str) -> str:
        """first × second, which may have one channel for all, one pixel for all, or both."""
        shape, other = self.shapes[first], self.shapes[second]
        if other[0] not in (1, shape[0]) or other[1:] not in ((1, 1), shape[1:]):
            raise Error(f"{name!r} cannot multiply maps of {shape} and {other}")
        second = self.gather(f"{name}#factor", second, np.arange(shape[0]) % other[0])
        if other[1:] == (1, 1):
            return self.gate(name, first, second)
        for operand in (first, second):
            self._within(operand, operand)
        weights, bias = _each(1, shape), _each(0, shape)
        return self._add(ops.Product, name, [first, second], shape, weights=weights, bias=bias)

    def matrix_product(
        self, name: str, source: str, matrix: str, heads: int, over_pixels: bool
    ) -> str:
        """For each head, sums over the channels of both maps, or over the pixels of `matrix`."""
        channels, *size = self.shapes[source]
        terms, pixels = channels // heads, prod(self.shapes[matrix][1:])
        limits.check("keys or channels in a head", max(terms, pixels), limits.SIDE)
        shape = self.shapes[matrix][0] if over_pixels else heads * pixels, size[0], size[1]
        fields = {"weights": _each(1, shape), "bias": _each(0, shape), "over_pixels": over_pixels}
        output = self._in_heads(ops.MatrixProduct, name, [source, matrix], shape, heads, **fields)
        self._macs[output] = terms * prod(shape)
        return output

    def softmax(self, name: str, source: str, heads: int) -> str:
        return self._in_heads(ops.Softmax, name, [source], self.shapes[source], heads)

    def channel_max(self, name: str, source: str, groups: int) -> str:
        shape = groups, *self.shapes[source][1:]
        output = self._in_heads(ops.ChannelMax, name, [source], shape, groups, bias=_each(0, shape))
        return self._within(source, output)

    def concat(self, name: str, sources: Sequence[str]) -> str:
        shapes = [self.shapes[source] for source in sources]
        if len({shape[1:] for shape in shapes}) > 1:
            sizes = ", ".join(map(str, shapes))
            raise Error(f"{name!r} cannot join maps of different sizes: {sizes}")
        if len(sources) == 1:
            return sources[0]
        shape = (sum(shape[0] for shape in shapes), *shapes[0][1:])
        return self._add(ops.Concat, name, sources, shape)

    def gather(self, name: str, source: str, channels: ArrayLike) -> str:
        chosen = np.asarray(channels, np.int32)
        if np.array_equal(chosen, np.arange(self.shapes[source][0])):
            return source
        shape = (len(chosen), *self.shapes[source][1:])
        return self._add(ops.Gather, name, [source], shape, channels=chosen)

    def upsample(self, name: str, source: str, factor: Pair) -> str:
        if factor == (1, 1):
            return source
        channels, rows, columns = self.shapes[source]
        shape = channels, rows * factor[0], columns * factor[1]
        return self._add(ops.Upsample, name, [source], shape, factor=factor)

    def computed(self, tensor: str) -> str:
        """`tensor` as the result of an operator, which an output has to be."""
        return self.pointwise("copy", tensor) if tensor == self.input else tensor

    def finish(self, outputs: Iterable[str]) -> Network:
        """The network of what `outputs` depend on, with all folded that can be."""
        results = tuple(dict.fromkeys(outputs))
        needed, operators = set(results), []
        for operator in reversed(self.producers.values()):
            if operator.output in needed:
                needed.update(operator.inputs)
                operators.append(operator)
        macs = sum(self._macs.get(tensor, 0) for tensor in needed)
        network = fold(
            Network(self.shapes, tuple(operators[::-1]), self.input, results, macs, self.scales)
        )
        limits.check(
            "values in all maps", sum(map(prod, network.shapes.values())), limits.ALL_VALUES
        )
        for operator in network.operators:
            _check_finite(operator)
        return network

    def _add(
        self,
        kind: type[ops.Operator],
        name: str,
        inputs: Sequence[str],
        shape: Shape,
        **fields: Any,
    ) -> str:
        limits.check_map(shape)
        output = f"{name}#{len(self.shapes)}" if name in self.shapes else name
        self.shapes[output] = shape
        layer = name.partition("#")[0]
        self.producers[output] = kind(name=layer, inputs=tuple(inputs), output=output, **fields)
        return output

    def _in_heads(
        self,
        kind: type[ops.Operator],
        name: str,
        inputs: Sequence[str],
        shape: Shape,
        heads: int,
        **fields: Any,
    ) -> str:
        limits.check("heads or groups of channels", heads, limits.HEADS)
        for operand in inputs:
            self._within(operand, operand)
        return self._add(kind, name, inputs, shape, groups=heads, **fields)

    def _filter(
        self,
        kind: type[ops.Filter],
        name: str,
        source: str,
        shape: Shape,
        weights: Floats,
        bias: ArrayLike,
        window: Window,
        groups: int,
        **more: Any,
    ) -> str:
        channels = self.shapes[source][0]
        if (
            groups < 1
            or shape[0] % groups
            or weights.shape[1:] != (channels / groups, *window.kernel)
        ):
            raise Error(
                f"weights of {weights.shape} in {groups} groups do not fit {channels} channels"
            )
        self._weights += weights.size
        limits.check("weights", self._weights, limits.WEIGHTS)
        fields = {"weights": weights, "bias": _each(bias, shape), "groups": groups}
        return self._add(kind, name, [source], shape, **fields, **window.placement, **more)

    def _copy(
        self,
        name: str,
        source: str,
        window: Window,
        scale: ArrayLike,
        offset: ArrayLike,
        **more: Any,
    ) -> str:
        shape = (self.shapes[source][0], *window.size(self.shapes[source]))
        weights = _each(scale, shape).reshape(-1, 1, 1, 1)
        return self._filter(
            ops.Conv, name, source, shape, weights, offset, window, shape[0], **more
        )

    def _resampled(self, name: str, source: str, rows: Taps, columns: Taps) -> str:
        shape = self.shapes[source][0], len(rows), len(columns)
        self._weights += shape[0] * prod(len(taps.runs) * taps.width for taps in (rows, columns))
        limits.check("weights", self._weights, limits.WEIGHTS)
        taps, bias = (rows, columns), _each(0, shape)
        output = self._add(ops.Resample, name, [source], shape, taps=taps, bias=bias)
        overshoots = min(rows.weights.min(), columns.weights.min()) < 0
        return output if overshoots else self._within(source, output)

    def _within(self, source: str, output: str) -> str:
        """`output` stays in the range of `source`, so a scale prescribed for that serves it too."""
        if fixed := self._scale_of(source):
            self.scales[output] = fixed
        return output

    def _pooled(self, source: str, window: Window) -> Shape:
        channels, *size = self.shapes[source]
        result = window.size(self.shapes[source])
        limits.check("taps of a pool", channels * prod(result + window.kernel), limits.POOL_TAPS)
        if not all(window.taps_within(a, result[a], 0, size[a]).all() for a in (0, 1)):
            raise Error("a pooling window lies wholly in the padding")
        return channels, *result

    def _fits(self, tensor: str, fixed: FixedScale) -> bool:
        """Whether the tensor has that scale, or only moves values that lie within its range."""
        if self.scales.get(tensor) == fixed:
            return True
        (low, high), bounds = fixed.bounds, self._inherited_bounds(tensor)
        return bool(bounds and low - fixed.scale <= bounds[0] and bounds[1] <= high + fixed.scale)

    def _scale_of(self, tensor: str) -> FixedScale | None:
        """The tensor's fixed scale, or one that spans those of its sources."""
        if tensor in self.scales or not (bounds := self._inherited_bounds(tensor)):
            return self.scales.get(tensor)
        step = (bounds[1] - bounds[0]) / 255
        return FixedScale(step, round(-128 - bounds[0] / step))

    def _inherited_bounds(self, tensor: str) -> tuple[float, float] | None:
        """The range of a tensor that only moves values whose scales are fixed."""
        pending = [tensor]
        found: list[float] = []
        seen: set[str] = set()
        while pending:
            operator = self.producers.get(pending.pop())
            if not isinstance(operator, ops.ROUTING):
                return None
            for source in set(operator.inputs) - seen:
                seen.add(source)
                if source in self.scales:
                    found += self.scales[source].bounds
                else:
                    pending.append(source)
        return min(found), max(found)


def _is_cheap_in_one_pass(rows: Taps, columns: Taps) -> bool:
    parts = len(rows.runs) * len(columns.runs)
    return parts <= JOINT_PARTS and rows.width * columns.width <= JOINT_TAPS


def _each(values: ArrayLike, shape: Shape) -> Floats:
    return np.broadcast_to(np.asarray(values, np.float32), shape[:1])


def _check_finite(operator: ops.Operator) -> None:
    arrays = [value for value in vars(operator).values() if isinstance(value, np.ndarray)]
    if isinstance(operator, ops.Activated):
        arrays.append(np.asarray(operator.activation.slope))
    if not all(np.isfinite(array).all() for array in arrays):
        raise Error(f"the parameters of {operator.name!r} hold NaN or infinity")
