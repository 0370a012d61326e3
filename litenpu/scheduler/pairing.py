"""With a `clock_ratio` of 2, the array makes two vectors at once from the same inputs.

They are usually one pixel of two planes. A plane without a partner can pair its own columns: the
kernel is widened to cover the windows of two pixels, and each has zeros where only the other reads.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from litenpu.commands import PAIR_TAPS, Opcode
from litenpu.config import Config
from litenpu.ir.limits import MAX_STEP
from litenpu.ir.numbers import Int8
from litenpu.scheduler import cost, lanes
from litenpu.scheduler.layers import Pairs, Pass


def together(config: Config, one: Pass) -> int:
    """How many of a pass's planes the array can take at once."""
    same_inputs = not (one.depthwise or one.source_step)
    long_enough = one.taps >= PAIR_TAPS
    room = _has_room(config, one.plane_bytes)
    return config.clock_ratio if same_inputs and long_enough and room else 1


def batch_step(config: Config, passes: list[Pass]) -> int:
    """What a layer's channel batches should be multiples of. A batch must suit every pass."""
    if not all(_has_room(config, one.plane_bytes) for one in passes):
        return 1
    return max(together(config, one) for one in passes)


def _has_room(config: Config, plane_bytes: int) -> bool:
    """The next pair's weights must load while the array works on these."""
    return 4 * plane_bytes <= config.weight_bytes


def runs(config: Config, one: Pass, pitches: tuple[int, int]) -> list[Pass]:
    """A pass as commands: one for its pairs of planes, and one for the planes that are left."""
    count = len(one.planes) // 2 * 2 if together(config, one) == 2 else 0
    found = [replace(one.of_planes(one.planes[:count]), pairs=Pairs.PLANES)] if count else []
    if count < len(one.planes):
        rest = one.of_planes(one.planes[count:]) if count else one
        found.append(_columns_if_faster(config, rest, pitches))
    return found


def demand(config: Config, run: Pass, pitches: tuple[int, int]) -> cost.Demand:
    groups = lanes.arrange(config, run, *pitches).groups
    return cost.convolution(config, run.taps, run.pool, groups, run.steps, bool(run.pairs))


def _columns_if_faster(config: Config, one: Pass, pitches: tuple[int, int]) -> Pass:
    x = one.x
    shift, misaligned = divmod(x.stride, x.dilation)
    if config.clock_ratio == 1 or one.maximum or misaligned or shift >= x.kernel:
        return one
    if x.size % 2 or 2 * x.stride > MAX_STEP:
        return one
    wide = replace(
        x, size=x.size // 2, kernel=x.kernel + shift, stride=2 * x.stride, step=2 * x.step
    )
    paired = replace(one, x=wide, pairs=Pairs.COLUMNS)
    words = one.weights.shape[1] * paired.taps
    half_bytes = len(one.planes) * (words * config.channels**2 + one.parameters[0].size)
    if paired.taps < PAIR_TAPS or not _has_room(config, 2 * half_bytes):
        return one
    loading = cost.transfer(config, Opcode.LOAD_WEIGHTS, 2 * half_bytes // config.beat_bytes)
    saved = demand(config, one, pitches).cycles - demand(config, paired, pitches).cycles
    return paired if saved > loading.memory else one


def contents(config: Config, run: Pass) -> tuple[NDArray[np.uint8], Int8]:
    """Its parameters and weights. The words of a pair alternate, as one of twice the vectors."""
    if run.pairs is Pairs.NONE:
        return run.parameters, run.weights
    if run.pairs is Pairs.PLANES:
        return run.parameters, np.concatenate([run.weights[::2], run.weights[1::2]], axis=-2)
    # A depthwise tap's one vector is the first diagonal of a word.
    size, shift = config.channels, run.x.stride // 2 // run.x.dilation
    vectors = run.weights.shape[-2]
    weights = np.zeros((*run.weights.shape[:2], *run.loops, 2 * size, size), np.int8)
    weights[..., :-shift, :vectors, :] = run.weights
    weights[..., shift:, size : size + vectors, :] = run.weights
    return np.repeat(run.parameters, 2, axis=0), weights
