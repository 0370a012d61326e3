"""The largest models that are imported. They are checked before anything large is allocated."""

import stat
from math import prod
from pathlib import Path

from litenpu.errors import Error
from litenpu.ir.limits import MAX_REACH, MAX_SIDE, MAX_STEP
from litenpu.util.files import explained

WEIGHTS = 150_000_000
FILE_BYTES = 4 * WEIGHTS + 2**24
TEXT_BYTES = 2**22
NODES = 20_000
CHANNELS = 2**20
SIDE = MAX_SIDE
MAP_VALUES = 2**26
ALL_VALUES = 2**29
"""Values of all maps together."""
ONNX_VALUES = 2 * ALL_VALUES
"""Values of all tensors of an ONNX graph, before folding."""
POOL_TAPS = 2**32
FUNCTION_DEPTH = 64
"""Longer chains of element-wise operators are spread over several tables."""
STEP = MAX_STEP
HEADS = 64
"""Of attention, a softmax or a maximum over channels. Each takes layers of its own."""


def check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise Error(f"too large: {count:,} {what}, and the limit is {limit:,}")


def check_map(shape: tuple[int, ...], side: int = MAX_SIDE) -> None:
    size = "×".join(map(str, shape))
    if min(shape) < 1:
        raise Error(f"a map of {size} is empty")
    check(f"channels in a map of {size}", shape[0], CHANNELS)
    check(f"pixels along a map of {size}", max(shape[1:]), side)
    check(f"values in a map of {size}", prod(shape), MAP_VALUES)


def check_padded(rows: int, columns: int) -> None:
    """A plane with the padding that a window reads, which may take it past `MAX_SIDE`."""
    check_map((1, rows, columns), MAX_REACH)


def read_model(path: Path, limit: int = FILE_BYTES) -> bytes:
    with explained("read", path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Error(f"cannot read {path}: it is not a file")
        check(f"bytes in {path}", status.st_size, limit)
        return path.read_bytes()
