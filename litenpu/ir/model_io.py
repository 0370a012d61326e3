"""How a model's own input and outputs relate to the maps that the accelerator reads and writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from litenpu.errors import Error

Values = dict[str, NDArray[np.float32]]

CHANNELS_FIRST = (0, 1, 2)
CHANNELS_LAST = (1, 2, 0)
TAIL_FAILS = "ONNX Runtime cannot run the model's tail"


@dataclass(frozen=True)
class Port:
    """The model's tensor `name` is the map `tensor`, transposed by `axes` and given `shape`."""

    name: str
    shape: tuple[int, ...]
    tensor: str
    map_shape: tuple[int, int, int]
    axes: tuple[int, ...] = CHANNELS_FIRST

    def to_map(self, value: ArrayLike) -> NDArray[np.float32]:
        array = np.asarray(value, np.float32)
        if array.shape != self.shape and (1, *array.shape) != self.shape:
            raise Error(f"the model's {self.name!r} has the shape {self.shape}, not {array.shape}")
        transposed = array.reshape([self.map_shape[axis] for axis in self.axes])
        return transposed.transpose(np.argsort(self.axes))

    def from_map(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.ascontiguousarray(values.transpose(self.axes)).reshape(self.shape)


@dataclass(frozen=True)
class Interface:
    input: Port
    ports: tuple[Port, ...]
    """What the accelerator delivers: outputs of the model, and inputs of the tail."""
    outputs: tuple[str, ...]
    """The model's outputs, in its own order."""
    tail: bytes = b""
    """A serialised ONNX model that computes the outputs that are not ports."""
    tail_nodes: tuple[str, ...] = ()
    """The nodes of the tail, each as "name (operator)"."""

    @classmethod
    def of_maps(
        cls, shapes: Mapping[str, tuple[int, int, int]], source: str, outputs: tuple[str, ...]
    ) -> "Interface":
        """For a model whose input and outputs are the maps themselves, in a batch of one."""
        first, *rest = (Port(n, (1, *shapes[n]), n, shapes[n]) for n in (source, *outputs))
        return cls(first, tuple(rest), outputs)

    def results(self, maps: Mapping[str, NDArray[np.float32]]) -> Values:
        """The model's outputs, from the real values of the accelerator's."""
        values = {port.name: port.from_map(maps[port.tensor]) for port in self.ports}
        if self.tail:
            values |= self._tail(values)
        return {name: np.asarray(values[name], np.float32) for name in self.outputs}

    @cached_property
    def _tail(self) -> Callable[[Values], Values]:
        from litenpu.ir import ort  # Imports onnx, which programs without a tail do not need.

        with ort.well_formed(TAIL_FAILS):
            session = ort.confined_session(self.tail)
        names = [name for name in self.outputs if all(name != port.name for port in self.ports)]

        def run(values: Values) -> Values:
            with ort.well_formed(TAIL_FAILS):
                feeds = {entry.name: values[entry.name] for entry in session.get_inputs()}
                return dict(zip(names, session.run(names, feeds), strict=True))

        return run
