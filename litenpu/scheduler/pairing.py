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
from litenpu.scheduler.layers import Layer, Pairs, Pass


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


def runs(config: Config, layer: Layer, one: Pass) -> list[Pass]:
    """A pass as commands: one for its pairs of planes, and one for the planes that are left."""
    count = len(one.planes) // 2 * 2 if together(config, one) == 2 else 0
    found = [replace(one.of_planes(one.planes[:count]), pairs=Pairs.PLANES)] if count else []
    if count < len(one.planes):
        rest = one.of_planes(one.planes[count:]) if count else one
        paired = _in_column_pairs(config, rest)
        found.append(paired if paired and _pays(config, layer, rest, paired) else rest)
    return found


def demand(config: Config, layer: Layer, run: Pass) -> cost.Demand:
    groups = lanes.arrange(config, run, *layer.pitches).groups
    return cost.convolution(config, run.taps, run.pool, groups, run.steps, bool(run.pairs))


def _in_column_pairs(config: Config, one: Pass) -> Pass | None:
    x = one.x
    shift, misaligned = divmod(x.stride, x.dilation)
    shares_taps = not misaligned and shift < x.kernel
    if config.clock_ratio == 1 or one.maximum or x.size % 2 or not shares_taps:
        return None
    wide = replace(
        x, size=x.size // 2, kernel=x.kernel + shift, stride=2 * x.stride, step=2 * x.step
    )
    paired = replace(one, x=wide, pairs=Pairs.COLUMNS)
    room = _has_room(config, len(one.planes) * _widened_bytes(config, paired))
    return paired if paired.taps >= PAIR_TAPS and wide.stride <= MAX_STEP and room else None


def _widened_bytes(config: Config, paired: Pass) -> int:
    """For each plane."""
    words = paired.weights.shape[1] * paired.taps
    return 2 * (words * config.channels**2 + paired.parameters[0].size)


def _pays(config: Config, layer: Layer, single: Pass, paired: Pass) -> bool:
    """Whether column pairs save more cycles than their weights take to load."""
    size = len(paired.planes) * _widened_bytes(config, paired)
    loading = cost.transfer(config, Opcode.LOAD_WEIGHTS, size // config.beat_bytes).memory
    planes, rows, _ = map(len, layer.whole)
    if _has_room(config, planes * _widened_bytes(config, paired)):
        loading *= len(paired.y.cover) / rows  # They stay for all the row batches.
    return demand(config, layer, single).cycles - demand(config, layer, paired).cycles > loading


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
