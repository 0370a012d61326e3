"""Follows each channel through the operators that move stored values without changing them."""

import numpy as np
from numpy.typing import NDArray

from litenpu.ir.float_graph import ROUTING, Gather, Network

Numbers = NDArray[np.intp]


def operands(network: Network) -> list[str]:
    """The tensors that arithmetic reads."""
    arithmetic = (op for op in network.operators if not isinstance(op, ROUTING))
    return list(dict.fromkeys(name for operator in arithmetic for name in operator.inputs))


class Channels:
    """Numbers the channels of the *sources*: the input, and whatever arithmetic computes.

    `channels[tensor]` are the numbers of any tensor's channels. One number has one encoding.
    """

    def __init__(self, network: Network) -> None:
        self.count = 0
        self.sources: dict[str, int] = {}
        """How many channels each has."""
        self._numbers: dict[str, Numbers] = {}
        self._add_source(network.input, network.shapes[network.input][0])
        for operator in network.operators:
            if isinstance(operator, ROUTING):
                numbers = np.concatenate([self[name] for name in operator.inputs])
                chosen = operator.channels if isinstance(operator, Gather) else slice(None)
                self._numbers[operator.output] = numbers[chosen]
            else:
                self._add_source(operator.output, network.shapes[operator.output][0])
        self.source = np.repeat(np.arange(len(self.sources)), list(self.sources.values()))
        """Equal for the numbers of one source."""

    def __getitem__(self, tensor: str) -> Numbers:
        return self._numbers[tensor]

    def _add_source(self, tensor: str, channels: int) -> None:
        self.sources[tensor] = channels
        self._numbers[tensor] = self.count + np.arange(channels)
        self.count += channels


class Partition:
    """Sets of channels that must agree on something."""

    def __init__(self, count: int) -> None:
        self._set = np.arange(count)

    def join(self, channels: Numbers) -> None:
        sets = self._set[channels]
        self._set[np.isin(self._set, sets)] = sets.min()

    def combine(self, operation: np.ufunc, values: NDArray) -> NDArray:
        """For each channel, `operation` over zero and the values of its whole set."""
        combined = np.zeros_like(values)
        operation.at(combined, self._set, values)
        return combined[self._set]
