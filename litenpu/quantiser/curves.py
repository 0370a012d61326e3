"""Fits the segments of a `Curve` to an activation's function."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from litenpu.ir.curve import (
    BASE_BITS,
    FRACTION_BITS,
    GUARD_BITS,
    OUTPUT_SHIFTS,
    REACH,
    RISE_BITS,
    SEGMENTS,
    Curve,
)
from litenpu.ir.float_graph import Activation
from litenpu.quantiser.encoding import STEPS, Doubles, Encoding

WIDEST = 2**15
"""The requantiser may saturate an argument beyond this."""
WIDTH = 1 << FRACTION_BITS
ARGUMENTS = np.arange(-REACH, REACH).reshape(SEGMENTS, WIDTH)
TAILS = np.outer([-1, 1], np.geomspace(REACH - WIDTH, WIDEST, 32))
"""Arguments from the first and the last segment outwards."""
ENDS = [0, -1]
STANDARD_STEPS = 2.0 ** np.arange(-14, 1)
SETTLED = 8
"""An end counts as flat, or as the argument itself, within this many units of the result."""
LARGEST_BASE, LARGEST_RISE = 2 ** (BASE_BITS - 1) - 1, 2 ** (RISE_BITS - 1) - 1
LARGEST_SCALE = 2.0 ** (GUARD_BITS + OUTPUT_SHIFTS[-1])
"""Of an output step, in units of the result."""
TINY = 1e-30

Real = Callable[[Doubles], Doubles]


@dataclass(frozen=True, eq=False)
class Segments:
    """A curve in real numbers, whose argument counts in `step`s."""

    step: float
    base: Doubles
    rise: Doubles
    through: NDArray[np.bool_]
    finest: float
    """The least unit of the result in which the segments can be written."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """Of the function, and of zero."""

    def __call__(self, x: Doubles) -> Doubles:
        u = np.rint(x / self.step)
        index, fraction = np.divmod(u.clip(-REACH, REACH - 1).astype(int) + REACH, WIDTH)
        line = self.base[index] + self.rise[index] * fraction / WIDTH
        return np.where(
            self.through[index], u * self.step, np.rint(line / self.finest) * self.finest
        )

    def scales(self, wanted: Doubles) -> Doubles:
        """The next output scales that shifts can give."""
        unit = self._unit(wanted)
        ratios = np.clip(wanted / unit, 1, LARGEST_SCALE)
        return unit * _power_of_two(ratios)

    def curve(self, output: Encoding) -> Curve:
        """For an `output` whose scales came from `scales`."""
        unit = self._unit(output.scale)
        rise = np.rint(self.rise / unit).clip(-LARGEST_RISE, LARGEST_RISE)
        # Keeps the middle of the segment where it was.
        base = np.rint((self.base + self.rise / 2) / unit - rise / 2)
        return Curve(
            base=base.clip(-LARGEST_BASE, LARGEST_BASE).astype(np.int32),
            rise=rise.astype(np.int32),
            through=self.through.astype(np.uint8),
            shift=(np.rint(np.log2(output.scale / unit)) - GUARD_BITS).astype(np.int8),
            zero_point=output.store(0),
            low=np.zeros(len(output.scale), np.uint8),
        )

    def _unit(self, scales: Doubles) -> float:
        """Unless the argument passes through, the unit is free, and suits the widest channel."""
        if self.through.any():
            return self.finest
        widest = scales.max()
        return widest * _power_of_two(max(self.finest / widest, 1 / LARGEST_SCALE)).item()


def fit(
    activation: Activation, seen: Doubles, expected: Doubles, results: Doubles
) -> Segments | None:
    """The segments for a layer, or None if a table of 256 entries would serve it better.

    Each array is a lowest and a highest value: of the arguments that calibration saw, of those
    to be expected, and of the results to be stored.
    """

    def function(x: Doubles) -> Doubles:
        assert activation.function
        values = activation.function(x.clip(activation.low, activation.high))
        return np.nan_to_num(values).astype(np.float64)

    if not (np.ptp(seen) and np.ptp(results)):
        return None
    x = np.linspace(seen[0], seen[1], 2001)
    exact = function(x).clip(*results)

    def error(values: Doubles) -> float:
        return float(np.sqrt(np.mean((values.clip(*results) - exact) ** 2)))

    entry = np.ptp(seen) / STEPS
    rounding = np.ptp(results) / STEPS / np.sqrt(12)
    table = np.hypot(error(function(seen[0] + np.rint((x - seen[0]) / entry) * entry)), rounding)
    gain = slope_gain(activation)
    standard = _standard(function, expected) if gain == 1 else None
    if standard and error(standard(x)) <= table / 2:
        return standard
    step = _power_of_two(np.abs(expected).max() * max(1 / REACH, gain / WIDEST)).item()
    margin = np.ptp(results) * np.array([-1, 1])
    own = _lines(lambda x: function(x).clip(*(results + margin)), step, seen)
    best = min(filter(None, (standard, own)), key=lambda segments: error(segments(x)))
    return best if error(best(x)) <= table else None


def slope_gain(activation: Activation) -> float:
    """By how much a slope shortens what the requantiser can give on one side of zero."""
    slopes = np.abs(np.append(activation.slope, 1))
    return float(slopes.max() / slopes[slopes > 0].min())


def _standard(function: Real, expected: Doubles) -> Segments | None:
    """For a function that ends flat or as its argument: segments that span just its bend.

    They are the same for all layers whose arguments the requantiser can give. That saves loading
    the table again, and lets neighbouring layers run together.
    """
    tails = STANDARD_STEPS[:, None, None] * TAILS
    values = function(tails)
    spread, off_line = np.ptp(values, axis=2), np.abs(values - tails).max(axis=2)
    for step, flat, line, limits in zip(
        STANDARD_STEPS, spread, off_line, values[..., -1], strict=True
    ):
        through, miss = line < flat, np.minimum(line, flat).max()
        # No unit that matters here is larger, and this test is cheaper than a fit.
        if miss > SETTLED * max(step, np.abs(limits[~through]).max(initial=0) / LARGEST_RISE):
            continue
        if (np.abs(expected[through]) > WIDEST * step).any():
            continue
        segments = _lines(function, step, step * ARGUMENTS.flat[ENDS])
        unit = step / 2**GUARD_BITS if through.any() else segments.finest
        if miss > SETTLED * unit or segments.finest > unit:
            continue
        segments.through[ENDS], segments.rise[ENDS] = through, 0
        segments.base[ENDS] = np.where(through, 0, limits)
        bend = np.append(function(step * ARGUMENTS), [0, *limits])
        low, high = np.where(through, [-np.inf, np.inf], [bend.min(), bend.max()])
        return replace(segments, finest=unit, bounds=(float(low), float(high)))
    return None


def _lines(function: Real, step: float, needed: Doubles) -> Segments:
    """The line of least squared error for each segment. Those that are not `needed` may be cut."""
    x = step * ARGUMENTS.astype(np.float64)
    rise, base = np.polyfit(np.arange(WIDTH) / WIDTH, function(x).T, 1)
    used = (x[:, -1] + step >= needed[0]) & (x[:, 0] <= needed[1])
    finest = max(np.abs(base[used]).max() / LARGEST_BASE, np.abs(rise[used]).max() / LARGEST_RISE)
    return Segments(step, base, rise, np.zeros(SEGMENTS, bool), max(finest, TINY))


def _power_of_two(least: ArrayLike) -> Doubles:
    """The next one, forgiving the rounding of a float32."""
    return 2.0 ** np.ceil(np.log2(least) - 1e-6)
