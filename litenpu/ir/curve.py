"""The wide activation: a piecewise-linear function, with an output scale for each channel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from litenpu.ir.numbers import Int8, Int32

SEGMENTS = 64
FRACTION_BITS = 6
"""A segment spans 2^this values of the argument."""
REACH = SEGMENTS << FRACTION_BITS - 1
"""The segments cover the arguments from −REACH to REACH − 1."""
GUARD_BITS = 2
"""Results are finer than arguments by this many bits."""
BASE_BITS = 16
RISE_BITS = 10
OUTPUT_SHIFTS = range(-GUARD_BITS, 16 - GUARD_BITS)
LOW_BITS = 4
"""What a low channel adds. More would round the weights that read it to nothing."""


@dataclass(frozen=True, eq=False)
class Curve:
    """Turns the wide value u of a `Requantisation` into int8.

    `base`, `rise` and `through` have an entry for each segment, and the others for each channel.

        n, fraction = divmod(clip(u, −REACH, REACH − 1) + REACH, 2^FRACTION_BITS)
        f = (u << GUARD_BITS if through[n] else base[n]) + (rise[n] × fraction >> FRACTION_BITS)
        h = (f << 1) >> (GUARD_BITS + shift)                     (in halves of an output step)
        result = saturate(((h + 1) >> 1) + zero_point) to int8

    So beyond the segments the function is flat, or u itself if its last segment is `through`, as
    SiLU's is. A `low` channel instead gives the lowest LOW_BITS bits of h >> 1, as a signed number.
    That is what rounding took from a twin channel whose shift is LOW_BITS more.
    """

    base: Int32
    """Signed BASE_BITS."""
    rise: Int32
    """Signed RISE_BITS."""
    through: NDArray[np.uint8]
    """0 or 1, as is `low`."""
    shift: Int8
    zero_point: Int8
    low: NDArray[np.uint8]

    def function(self, u: NDArray[np.integer]) -> Int32:
        """f, which all channels share."""
        u = u.astype(np.int32)
        place = u.clip(-REACH, REACH - 1) + REACH
        segment, fraction = place >> FRACTION_BITS, place & (1 << FRACTION_BITS) - 1
        start = np.where(self.through[segment], u << GUARD_BITS, self.base[segment])
        return start + (self.rise[segment] * fraction >> FRACTION_BITS)

    def __call__(self, u: NDArray[np.integer]) -> Int8:
        """For values shaped (channels, height, width)."""
        column = np.s_[:, None, None]
        halves = self.function(u) << 1 >> GUARD_BITS + self.shift[column]
        result = ((halves + 1 >> 1) + self.zero_point[column]).clip(-128, 127)
        low, sign = self.low.astype(bool), 1 << LOW_BITS - 1
        result[low] = ((halves[low] >> 1) + sign & 2 * sign - 1) - sign
        return result.astype(np.int8)
