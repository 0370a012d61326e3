"""With a `clock_ratio` of 2, the array makes two output planes at once from the same inputs."""

import numpy as np

from litenpu.commands import PAIR_TAPS
from litenpu.config import Config
from litenpu.ir.numbers import Int8
from litenpu.scheduler.layers import Pass


def together(config: Config, one: Pass) -> int:
    """How many of a pass's planes the array can take at once."""
    same_inputs = not (one.depthwise or one.source_step)
    long_enough = one.taps >= PAIR_TAPS
    return config.clock_ratio if same_inputs and long_enough and _has_room(config, one) else 1


def batch_step(config: Config, passes: list[Pass]) -> int:
    """What a layer's channel batches should be multiples of. A batch must suit every pass."""
    if not all(_has_room(config, one) for one in passes):
        return 1
    return max(together(config, one) for one in passes)


def _has_room(config: Config, one: Pass) -> bool:
    """The next pair's weights must load while the array works on these."""
    return 4 * one.plane_bytes <= config.weight_bytes


def is_paired(config: Config, one: Pass) -> bool:
    return together(config, one) == 2 and len(one.planes) % 2 == 0


def runs(config: Config, one: Pass) -> list[range]:
    """A command makes either pairs or single planes."""
    end = len(one.planes) - len(one.planes) % together(config, one)
    return [run for run in (one.planes[:end], one.planes[end:]) if run]


def weights(config: Config, one: Pass) -> Int8:
    """`Pass.weights`; the words of paired planes alternate, as one word of twice the vectors."""
    if not is_paired(config, one):
        return one.weights
    return np.concatenate([one.weights[::2], one.weights[1::2]], axis=-2)
