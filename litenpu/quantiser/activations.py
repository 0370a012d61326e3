"""The way from a layer's sums to its stored outputs: multipliers, saturation and the table."""

from dataclasses import dataclass

import numpy as np

from litenpu.ir.curve import Curve
from litenpu.ir.float_graph import Activation, Floats
from litenpu.ir.functions import Function
from litenpu.ir.int8_graph import Requantisation
from litenpu.ir.numbers import (
    MULTIPLIER_BITS,
    POST_SHIFT,
    PRE_SHIFT,
    SHIFT_BITS,
    SHIFT_STEP,
    Int8,
    Int32,
)
from litenpu.quantiser.curves import Segments
from litenpu.quantiser.encoding import HIGHEST, LOWEST, Doubles, Encoding, covering

INT8 = (LOWEST, HIGHEST)
STORED = np.arange(LOWEST, HIGHEST + 1)
LARGEST_MULTIPLIER = 2 ** (MULTIPLIER_BITS - 1) - 1
FLAT = 0.25
"""A function's end is flat where it stays within this many output steps."""


@dataclass(frozen=True, eq=False)
class Finish:
    """Sums take `slope`, are rounded to `target`, and then pass through `table` or `curve`."""

    slope: float | Floats
    target: Encoding
    table: Int8 | None = None
    curve: Curve | None = None

    @property
    def offset(self) -> Doubles:
        """What the bias must add for the part of the target's zero point that no int8 holds."""
        return -self.target.real(self.target.store(0))

    def requantisation(self, bias: Int32, step: Doubles) -> Requantisation:
        """For sums whose unit is `step`."""
        positive = step / self.target.scale * 2 ** (POST_SHIFT - PRE_SHIFT)
        both = np.array([positive, positive * self.slope])
        gains = 2.0 ** (SHIFT_STEP * np.arange(1, 2**SHIFT_BITS))
        shift = (np.abs(both).max(axis=0) * gains[:, None] <= LARGEST_MULTIPLIER).sum(axis=0)
        # Only where one step of an input crosses the whole output range many times is this cut.
        both = np.rint(both * 2.0 ** (SHIFT_STEP * shift))
        positive, negative = both.clip(-LARGEST_MULTIPLIER, LARGEST_MULTIPLIER).astype(np.int32)
        zero_point = np.full(len(step), self.target.store(0))
        return Requantisation(
            bias, shift.astype(np.uint8), positive, negative, zero_point, self.table, self.curve
        )


def clip_limits(activation: Activation, output: Encoding) -> tuple[int, int]:
    """The stored limits that a clip imposes. Saturation alone does the work if they are INT8."""
    low = output.store(activation.low).max() if np.any(activation.slope) else LOWEST
    return int(low), int(output.store(activation.high).min())


def clipped(activation: Activation, output: Encoding, floor: int) -> Finish:
    """An activation without a function, whose stored results are at least `floor`."""
    low, high = clip_limits(activation, output)
    limits = max(low, floor), high
    table = None if limits == INT8 else STORED.clip(*limits).astype(np.int8)
    return Finish(activation.slope, output, table)


def curved(activation: Activation, segments: Segments, output: Encoding) -> Finish:
    argument = Encoding(np.array([segments.step]), np.zeros(1))
    return Finish(activation.slope, argument, curve=segments.curve(output))


def tabulated(activation: Activation, argument: Encoding, output: Encoding, floor: int) -> Finish:
    """An activation with a function. All channels of `output` are encoded alike."""
    assert activation.function
    arguments = argument.real(STORED).clip(activation.low, activation.high)
    results = _stored(activation.function, arguments, output)
    return Finish(activation.slope, argument, np.rint(results).clip(floor).astype(np.int8))


def argument_encoding(function: Function, expected: Doubles, output: Encoding) -> Encoding:
    """Spends the table's entries on that part of the range `expected` where the result changes."""
    arguments = np.linspace(expected.min(), expected.max(), 1 << 14)
    results = _stored(function, arguments, output)
    leaves_start = np.abs(results - results[0]) > FLAT
    leaves_end = np.abs(results - results[-1]) > FLAT
    low = min(arguments[max(leaves_start.argmax() - 1, 0)], 0)
    high = max(arguments[::-1][max(leaves_end[::-1].argmax() - 1, 0)], 0)
    return covering(np.array([low]), np.array([high])) if low < high else covering(*expected)


def _stored(function: Function, arguments: Doubles, output: Encoding) -> Doubles:
    """Unrounded stored results. Outside its domain a function counts as zero."""
    results = np.nan_to_num(function(arguments)).astype(np.float64)
    return output[:1].position(results).clip(LOWEST, HIGHEST)
