"""A first layer's convolution, restated on the vectors that `cores.dma.image_fold` makes."""

from dataclasses import replace

import numpy as np

from litenpu import packing
from litenpu.config import PIXEL_BYTES, Config
from litenpu.ir.numbers import Int8
from litenpu.scheduler.layers import Axis
from litenpu.util.integers import ceil_div


def span(config: Config) -> int:
    """Pixels in a vector."""
    return config.channels // PIXEL_BYTES


def folded_width(config: Config, pixels: int, step: int) -> int:
    """Vectors that hold at least one of a row's pixels."""
    return (pixels + span(config) - 2) // step + 1


def best_step(config: Config, axes: list[Axis]) -> int:
    """Advancing two pixels a vector halves the map, if that costs no taps."""
    if span(config) < 2 or any(x.stride % 2 for x in axes):
        return 1
    return min((2, 1), key=lambda step: sum(fold_axis(config, x, step).kernel for x in axes))


def fold_axis(config: Config, x: Axis, step: int) -> Axis:
    """Pool columns that do not start on a vector share their taps, and differ in their weights."""
    pixels = span(config)
    aligned = x.pool_step % step == 0
    first = (pixels - 1 - x.padding) // step
    lead = -x.padding - (first * step - pixels + 1)
    window = replace(x, pool=1).window if aligned else x.window
    return replace(
        x,
        kernel=ceil_div(lead + window, pixels),
        stride=x.stride // step,
        dilation=pixels // step,
        padding=-first,
        pool_step=x.pool_step // step if aligned else 0,
    )


def fold_weights(config: Config, weights: Int8, x: Axis, step: int) -> Int8:
    """[output slot, channel, row, column] as `Pass.weights` for `fold_axis`."""
    pixels, folded = span(config), fold_axis(config, x, step)
    outputs, channels, height, _ = weights.shape
    lead = -x.padding - (-folded.padding * step - pixels + 1)
    variants = []
    for column in range(x.pool if x.pool_step % step else 1):
        line = np.zeros((outputs, height, folded.kernel * pixels, PIXEL_BYTES), np.int8)
        taps = lead + column * x.pool_step + np.arange(x.kernel) * x.dilation
        line[:, :, taps, :channels] = weights.transpose(0, 2, 3, 1)
        vectors = line.reshape(outputs, height, folded.kernel, config.channels)
        variants.append(packing.dense(config, vectors.transpose(0, 3, 1, 2)))
    return np.concatenate(variants, axis=1)
