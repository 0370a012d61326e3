"""The signal-to-noise ratio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass
class Noise:
    """Adds up how far values lie from the expected ones."""

    signal: float = 0.0
    noise: float = 0.0

    def add(self, expected: ArrayLike, found: ArrayLike) -> None:
        self.signal += float(np.square(expected, dtype=np.float64).sum())
        self.noise += float(np.square(np.subtract(found, expected), dtype=np.float64).sum())

    @property
    def decibels(self) -> float:
        """The signal-to-noise ratio, within ±150 dB: float32 tells no more."""
        if not self.noise:
            return 150.0
        floor = max(self.signal, self.noise, 1e-100) * 1e-15
        return float(10 * np.log10(max(self.signal, floor) / max(self.noise, floor)))
