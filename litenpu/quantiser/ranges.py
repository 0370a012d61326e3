"""Chooses the real values that each channel must be able to hold.

Every channel gets a range of its own, since its readers fold the scale into their weights. That
equalises channels at no cost.
"""

from collections.abc import Iterator

import numpy as np

from litenpu.errors import Error
from litenpu.heads import Head, HeadKind
from litenpu.network import Activated, FixedScale, Network
from litenpu.quantiser.channels import Channels, operands
from litenpu.quantiser.encoding import Doubles, range_of
from litenpu.quantiser.statistics import Statistics

POOLING = 0.3
"""How far a channel's range moves towards its tensor's, on a logarithmic scale. A channel that
was quiet during calibration may not stay so."""
NARROWEST = 1 / 64
"""A channel that calibration never woke counts as having reached this share of its tensor."""
SCORE_LIMIT = 8.0
"""A sigmoid is within 0.0004 of its ends beyond this."""


def observed(statistics: Statistics | None, tensor: str, channels: int) -> Doubles:
    """The lowest and the highest value of each channel in calibration, zero included."""
    if statistics is None:
        raise Error(
            f"the model gives no scale for {tensor!r}, so it needs sample inputs to calibrate on "
            "(--calibrate)"
        )
    summary = statistics.tensors.get(tensor)
    if summary is None or len(summary.mean) != channels:
        raise Error(f"the calibration statistics are of another model: they do not fit {tensor!r}")
    return np.array([np.minimum(summary.low, 0), np.maximum(summary.high, 0)], np.float64)


def whole(ranges: Doubles) -> Doubles:
    """The range, as a column, that covers all channels; −1 to 1 if they only ever held zero."""
    low, high = ranges[0].min(), ranges[1].max()
    return np.array([[low], [high]] if low < high else [[-1.0], [1.0]])


def union(first: Doubles, second: Doubles) -> Doubles:
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def sigmoid_scores(head: Head) -> Iterator[tuple[str, slice]]:
    """The output channels that are limited to SCORE_LIMIT. A softmax never levels off."""
    for scores, count in head.score_channels():
        if head.kind is not HeadKind.YOLOV2 or count == 1:
            yield scores.tensor, slice(scores.first, scores.first + count)


def choose_ranges(
    network: Network, channels: Channels, statistics: Statistics | None, head: Head
) -> Doubles:
    """The lowest and the highest value, by channel number.

    Only what is read counts: a channel that goes through a max-pool need not hold its minimum.
    """
    prescribed = _prescribed(network.scales, channels)
    free = np.isinf(prescribed[0])

    def seen(tensors: list[str]) -> Doubles:
        ranges = np.zeros((2, channels.count))
        for tensor in tensors:
            numbers = channels[tensor]
            if free[numbers].any():
                ranges[:, numbers] = union(
                    ranges[:, numbers], observed(statistics, tensor, len(numbers))
                )
        return ranges

    read = operands(network)
    inner, outer = seen(read), seen(list(network.outputs))
    is_read, is_output, is_score = np.zeros((3, channels.count), bool)
    for tensor in read:
        is_read[channels[tensor]] = True
    for tensor in network.outputs:
        is_output[channels[tensor]] = True
    for tensor, scores in sigmoid_scores(head):
        is_score[channels[tensor][scores]] = True
    outer[:, is_score] = 0

    for source in channels.sources:
        numbers = channels[source]
        inner[:, numbers] = _pooled(inner[:, numbers])
        # An output's channels are often classes, of which calibration has seen few.
        outer[:, numbers] = whole(outer[:, numbers])
    outer[:, is_score] = [[-SCORE_LIMIT], [SCORE_LIMIT]]
    chosen = union(inner * (is_read | ~is_output), outer * is_output)
    for operator in network.operators:
        if isinstance(operator, Activated) and not (activation := operator.activation).function:
            numbers = channels[operator.output]
            floor = activation.low if np.any(activation.slope) else 0
            chosen[:, numbers] = chosen[:, numbers].clip(floor, activation.high)
    return np.where(free, chosen, prescribed)


def _pooled(ranges: Doubles) -> Doubles:
    tensor = whole(ranges)
    share = np.divide(ranges, tensor, out=np.ones_like(ranges), where=tensor != 0)
    return tensor * np.maximum(share, NARROWEST) ** (1 - POOLING)


def _prescribed(scales: dict[str, FixedScale], channels: Channels) -> Doubles:
    """The ranges of a quantised file: a source's own, else those of where its channels go."""
    ranges = np.repeat([[-np.inf], [np.inf]], channels.count, axis=1)
    sources = set(channels.sources)
    for tensor in sorted(scales, key=sources.__contains__):
        ranges[:, channels[tensor]] = range_of(scales[tensor])[:, None]
    return ranges
