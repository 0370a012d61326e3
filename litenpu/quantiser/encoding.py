"""How the real values of a tensor's channels are stored in eight bits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from litenpu.ir.numbers import Int8

Doubles = NDArray[np.float64]

LOWEST, HIGHEST = -128, 127
STEPS = HIGHEST - LOWEST


@dataclass(frozen=True, eq=False)
class Encoding:
    """real = (stored − zero) × scale, for each channel. Only an image's `zero` has a fraction.

    `zero` is no int8 where a channel's range does not hold the real 0.
    """

    scale: Doubles
    zero: Doubles

    def __getitem__(self, channels: NDArray[np.integer] | slice) -> "Encoding":
        return Encoding(self.scale[channels], self.zero[channels])

    def position(self, real: ArrayLike) -> Doubles:
        """The stored value before rounding and saturation. Channels run along the last axis."""
        return np.asarray(real) / self.scale + self.zero

    def store(self, real: ArrayLike) -> Int8:
        return np.rint(self.position(real)).clip(LOWEST, HIGHEST).astype(np.int8)

    def real(self, stored: ArrayLike) -> Doubles:
        return (np.asarray(stored) - self.zero) * self.scale


def widen(ranges: Doubles, numbers: NDArray[np.intp], needed: Doubles) -> None:
    """Makes the `ranges` of some channels hold `needed`. A channel may be named more than once.

    Both are a row of lowest and a row of highest values.
    """
    np.minimum.at(ranges[0], numbers, needed[0])
    np.maximum.at(ranges[1], numbers, needed[1])


def zero_for(low: Doubles, high: Doubles) -> Doubles:
    """Shares the steps between the two signs. Rounding favours the shorter side, which would
    otherwise stretch the scale."""
    below = np.round(STEPS * -low / (high - low), 3)
    return LOWEST + np.where(below < STEPS / 2, np.ceil(below), np.floor(below))


def covering(low: Doubles, high: Doubles, zero: Doubles | None = None) -> Encoding:
    """The finest encoding of each range, where low ≤ 0 ≤ high and low < high."""
    zero = zero_for(low, high) if zero is None else zero
    scale = np.maximum(high / np.maximum(HIGHEST - zero, 1), -low / np.maximum(zero - LOWEST, 1))
    return Encoding(scale.astype(np.float32).astype(np.float64), zero)
