"""Weights, channel parameters and activation tables, as the accelerator's buffers hold them."""

import numpy as np
from numpy.typing import NDArray

from litenpu.commands import ChannelParameters, Record, Segment, layout, parameter_words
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
    names = ("bias", "positive", "negative", "shift", "zero_point")
    by_channel = {name: getattr(requantisation, name) for name in names}
    if curve := requantisation.curve:
        by_channel["curve_shift"], by_channel["low"] = curve.shift, curve.low
        by_channel["curve_zero_point"] = np.where(curve.low, 0, curve.zero_point)
    values = {name: spread(config, one, slots, planes) for name, one in by_channel.items()}
    packed = _records(ChannelParameters, values | {"pad": pad}).view(np.uint8).reshape(planes, -1)
    spare = parameter_words(config) * config.channels**2 - packed.shape[1]
    return np.pad(packed, ((0, 0), (0, spare)))


def table(requantisation: Requantisation) -> Int8 | None:
    """The activation table's bytes, if it is used: a table's entries, or a curve's segments."""
    if not (curve := requantisation.curve):
        return requantisation.table
    values = {name: getattr(curve, name) for name in layout(Segment)}
    return _records(Segment, values).view(np.int8).ravel()


def _records(record: type[Record], values: dict[str, NDArray]) -> NDArray[np.uint32]:
    """[..., word], from arrays of one shape. The fields that are not given are zero."""
    shape = next(iter(values.values())).shape
    words = np.zeros((*shape, record.WORDS), "<u4")
    for name, one in values.items():
        field = layout(record)[name]
        word, low_bit = divmod(field.offset, 32)
        stored = one.astype(np.int64) % (1 << field.bits)
        words[..., word] |= (stored << low_bit).astype("<u4")
    return words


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
