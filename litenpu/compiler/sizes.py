"""Input sizes that a model's strides do not divide."""

from collections.abc import Callable

from litenpu.errors import Error
from litenpu.ir.model import Model
from litenpu.ir.numbers import Pair
from litenpu.util.integers import round_up

STRIDES = (128, 64, 32, 16, 8, 4, 2)


def at_size(load: Callable[[Pair | None], Model], size: Pair | None) -> Model:
    """If the model fails at `size` alone, the refusal names the nearest sizes that work."""
    try:
        return load(size)
    except Error as error:
        if not size or not (nearest := _nearest(load, size)):
            raise
        sizes = " and ".join(f"{width}x{height}" for height, width in nearest)
        raise Error(f"{error}. The nearest sizes that work: {sizes}") from error


def _nearest(load: Callable[[Pair], Model], size: Pair) -> list[Pair]:
    verdicts = {size: False}

    def works(tried: Pair) -> bool:
        if tried not in verdicts:
            try:
                verdicts[tried] = bool(load(tried))
            except Error:
                verdicts[tried] = False
        return verdicts[tried]

    nearest = {}
    for rounded in (_round_down, round_up):
        for stride in STRIDES:  # Each finer stride comes nearer, until one fails.
            tried = rounded(size[0], stride), rounded(size[1], stride)
            if not min(tried):
                continue
            if not works(tried):
                break
            nearest[rounded] = tried
    return list(nearest.values())


def _round_down(side: int, stride: int) -> int:
    return side - side % stride
