"""Weights and channel parameters, as the weight buffer holds them."""

import numpy as np
from numpy.typing import NDArray

from litenpu.commands import ChannelParameters, layout, parameter_words
from litenpu.config import Config
from litenpu.ir.int8_graph import Requantisation
from litenpu.ir.numbers import Int8

Slots = NDArray[np.intp]
"""For each channel of a tensor, its plane × `Config.channels` + its byte in the vector."""


def spread(config: Config, values: NDArray[np.integer], slots: Slots, planes: int) -> NDArray:
    """[channel, ...] as [plane, byte, ...], with zero where no channel is."""
    placed = np.zeros((planes * config.channels, *values.shape[1:]), values.dtype)
    placed[slots] = values
    return placed.reshape(planes, config.channels, *values.shape[1:])


def parameters(
    config: Config, requantisation: Requantisation, slots: Slots, pad: Int8
) -> NDArray[np.uint8]:
    """[plane, byte]; `pad` is [plane, byte of the input's vector]."""
    planes = len(pad)
    words = np.zeros((planes, config.channels, ChannelParameters.WORDS), "<u4")
    for name, field in layout(ChannelParameters).items():
        values = (
            pad if name == "pad" else spread(config, getattr(requantisation, name), slots, planes)
        )
        word, offset = divmod(field.offset, 32)
        words[..., word] |= (values.astype(np.int64) % (1 << field.bits) << offset).astype("<u4")
    packed = words.view(np.uint8).reshape(planes, -1)
    spare = parameter_words(config) * config.channels**2 - packed.shape[1]
    return np.pad(packed, ((0, 0), (0, spare)))


def dense(config: Config, weights: Int8) -> Int8:
    """[output slot, input slot, row, column] as `Pass.weights`, by diagonals."""
    size = config.channels
    outputs, inputs, height, width = weights.shape
    blocks = weights.reshape(outputs // size, size, inputs // size, size, height, width)
    matrices = blocks.transpose(0, 2, 4, 5, 1, 3).reshape(-1, size * size)
    diagonal, output = np.indices((size, size))
    words = matrices.take(output * size + (output + diagonal) % size, axis=1)
    return words.reshape(outputs // size, 1, inputs // size, height, width, size, size)


def depthwise(config: Config, weights: Int8, slots: Slots, planes: int) -> Int8:
    """[channel, row, column] as `Pass.weights`. Equal taps share one vector."""
    if (weights == weights[:, :1, :1]).all():
        weights = weights[:, :1, :1]
    return spread(config, weights, slots, planes).transpose(0, 2, 3, 1)[:, None, None, :, :, None]
