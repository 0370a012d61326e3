"""How the rows, or the columns, of a resampled map are made from those of its source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from litenpu.ir.limits import MAX_STEP
from litenpu.ir.numbers import Int32

NEGLIGIBLE = 1e-6
"""Weights that differ by less are equal."""


class Run(NamedTuple):
    """Output `origin + step × n`, for n below `size`, is `kernel` laid at `first + stride × n`."""

    origin: int
    step: int
    size: int
    first: int
    stride: int
    kernel: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Taps:
    """output[n] = Σ weights[n, k] × input[first[n] + k]. Weights beyond the input are 0."""

    first: Int32
    weights: NDArray[np.float32]

    @classmethod
    def at(cls, positions: ArrayLike) -> "Taps":
        """Each output is a copy of the input at one of `positions`."""
        first = np.asarray(positions, np.int32)
        return cls(first, np.ones((len(first), 1), np.float32))

    @classmethod
    def mixing(cls, positions: NDArray[np.integer], weights: NDArray[np.floating]) -> "Taps":
        """Both have a row for each output. A row may name a position more than once."""
        outputs, terms = np.nonzero(np.abs(weights) > NEGLIGIBLE)
        read = positions[outputs, terms]
        first = np.full(len(positions), read.max(), np.int32)
        np.minimum.at(first, outputs, read)
        offsets = read - first[outputs]
        merged = np.zeros((len(first), offsets.max() + 1))
        np.add.at(merged, (outputs, offsets), weights[outputs, terms])
        return cls(first, merged.astype(np.float32))

    def __len__(self) -> int:
        return len(self.first)

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def keeps(self, length: int) -> bool:
        """Whether an input of that length passes unchanged."""
        return self.width == 1 and np.array_equal(self.first, range(length))

    @cached_property
    def runs(self) -> list[Run]:
        """As few as one step between outputs allows. Each output lies in one of them."""
        steps = range(1, min(len(self) // 2, MAX_STEP) + 1)
        step = max(steps, key=lambda step: self._links(step)[0].sum(), default=1)
        return list(self._runs(step))

    def _links(self, step: int) -> tuple[NDArray[np.bool_], int]:
        """For each output, whether it continues the run of that `step` before; and the stride."""
        advance = self.first[step:] - self.first[:-step]
        same = (np.abs(self.weights[step:] - self.weights[:-step]) < NEGLIGIBLE).all(axis=1)
        possible = same & (advance > 0) & (advance <= MAX_STEP)
        stride = int(np.bincount(advance[possible], minlength=2)[1:].argmax()) + 1
        return np.concatenate([np.zeros(step, bool), possible & (advance == stride)]), stride

    def _runs(self, step: int) -> Iterator[Run]:
        linked, stride = self._links(step)
        for origin in np.flatnonzero(~linked).tolist():
            size = 1 + int(np.append(linked[origin + step :: step], False).argmin())
            apart, advance = (step, stride) if size > 1 else (1, 1)
            kernel = np.trim_zeros(self.weights[origin], "b")
            yield Run(origin, apart, size, int(self.first[origin]), advance, kernel)
