"""Darknet's `.weights` file: a version, a count of images seen, then floats without labels."""

import struct
from math import prod
from pathlib import Path

import numpy as np

from litenpu.errors import Error
from litenpu.importers import limits
from litenpu.ir.float_graph import Floats

_VERSION = struct.Struct("<3i")
_FLOAT = np.dtype("<f4")


class Weights:
    """Hands out a file's values in turn. Past its end, and without a file, it hands out ones, so
    that the size which the network needs is known by the time of `check_size`."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._data = limits.read_model(path) if path else b""
        major, minor, _ = _VERSION.unpack_from(self._data.ljust(_VERSION.size, b"\0"))
        if not (0 <= major < 1000 and 0 <= minor < 1000):
            raise Error(f"{path} is not a Darknet weights file: its version reads {major}.{minor}")
        self._offset = _VERSION.size + (8 if major * 10 + minor >= 2 else 4)

    def take(self, *shape: int) -> Floats:
        count, start = prod(shape), self._offset
        limits.check("weights", count, limits.WEIGHTS)
        self._offset += count * _FLOAT.itemsize
        if self._offset > len(self._data):
            return np.broadcast_to(np.float32(1), shape)
        return np.frombuffer(self._data, _FLOAT, count, start).reshape(shape)

    def check_size(self) -> None:
        if self._path and self._offset != len(self._data):
            raise Error(
                f"{self._path} has {len(self._data)} bytes, but the network needs {self._offset}"
            )
