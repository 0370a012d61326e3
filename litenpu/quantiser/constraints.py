"""Turns ranges into encodings that the operators can work with."""

from collections.abc import Iterator, Set

import numpy as np

from litenpu.config import PIXEL_BYTES
from litenpu.errors import Error
from litenpu.ir.float_graph import Activated, Conv, ConvTranspose, Gate, Network, overhang
from litenpu.quantiser.activations import INT8, clip_limits
from litenpu.quantiser.channels import Channels, Partition
from litenpu.quantiser.curves import Segments
from litenpu.quantiser.encoding import Doubles, Encoding, covering, widen, zero_for
from litenpu.quantiser.windows import convolutions


def choose_encodings(
    network: Network,
    channels: Channels,
    ranges: Doubles,
    origins: Doubles,
    curves: dict[str, Segments],
    wide: Set[str],
) -> Encoding:
    """The finest encodings, by channel number, that cover `origins` + `ranges` under these rules.

    - A table serves all channels of a layer, so they share their encoding.
    - The scales of one of the `curves` differ by powers of two.
    - A dense convolution has one stored pad value, so the channels that it pads share their zero
      point, and their scale too unless it pads with zero.
    - The twins of `wide` maps are padded with 0, so that is then their zero point.
    - A gate serves as weights, so its zero point is 0. The channels that it scales share theirs,
      since the accelerator cannot subtract every mixture of zero points.
    """
    ranges = ranges.copy()
    for tensor, segments in curves.items():
        ranges[:, channels[tensor]] = ranges[:, channels[tensor]].clip(*segments.bounds)
    same_scale, same_zero = Partition(channels.count), Partition(channels.count)
    for conv in _padded(network):
        numbers, outside = channels[conv.inputs[0]], conv.outside
        widen(ranges, numbers, np.tile(outside - origins[numbers], (2, 1)))
        if _has_one_pad_value(conv):
            same_zero.join(numbers)
            if outside.any():
                same_scale.join(numbers)
    for operator in network.operators:
        if isinstance(operator, Gate):
            same_zero.join(channels[operator.inputs[0]])

    centred = gate_channels(network, channels)
    twinned = np.zeros(channels.count, bool)
    for tensor in wide:
        twinned[channels[tensor]] = True
    for conv in _padded(network):
        numbers = channels[conv.inputs[0]]
        centred[numbers] |= twinned[numbers].all() and not conv.outside.any()
    activated = (op for op in network.operators if isinstance(op, Activated))
    untabled = {op.output: op.activation for op in activated if op.output not in curves}
    while True:  # One layer's table can widen channels of another, whose clip then needs one too.
        low = same_scale.combine(np.minimum, ranges[0])
        high = same_scale.combine(np.maximum, ranges[1])
        below, above = (same_zero.combine(np.add, side) for side in (low, high))
        zero = zero_for(below, np.where(below < above, above, 1))
        zero[same_zero.combine(np.logical_or, centred)] = 0
        # A channel that nothing reads has no range, and any scale serves.
        encodings = covering(low, np.where(low < high, high, 1), zero)
        tabled = [
            tensor
            for tensor, activation in untabled.items()
            if activation.function or clip_limits(activation, encodings[channels[tensor]]) != INT8
        ]
        if not tabled:
            break
        for tensor in tabled:
            del untabled[tensor]
            same_scale.join(channels[tensor])
            same_zero.join(channels[tensor])
    scale = encodings.scale
    for tensor, segments in curves.items():
        scale[channels[tensor]] = segments.scales(scale[channels[tensor]])
    return Encoding(scale, zero - np.rint(origins / scale))


def tied_scales(network: Network, channels: Channels) -> np.ndarray:
    """Whether a pad value ties each channel number's scale to those of others."""
    tied = np.zeros(channels.count, bool)
    for conv in _padded(network):
        tied[channels[conv.inputs[0]]] |= _has_one_pad_value(conv) and conv.outside.any()
    return tied


def tied_to_zero(network: Network, channels: Channels) -> np.ndarray:
    """Whether each channel number needs a zero point that is an int8.

    Those of the outputs do, as the firmware reads them, and those that the rules above join.
    """
    gated = (name for op in network.operators if isinstance(op, Gate) for name in op.inputs)
    padded = (conv.inputs[0] for conv in _padded(network) if _has_one_pad_value(conv))
    tied = np.zeros(channels.count, bool)
    for tensor in (*network.outputs, *gated, *padded):
        tied[channels[tensor]] = True
    return tied


def gate_channels(network: Network, channels: Channels) -> np.ndarray:
    """Whether each channel number serves as a gate."""
    gates = np.zeros(channels.count, bool)
    for operator in network.operators:
        if isinstance(operator, Gate):
            gates[channels[operator.inputs[1]]] = True
            if gates[channels[network.input]].any():
                raise Error(f"{operator.name}: the model's input itself cannot serve as a gate")
    return gates


def _has_one_pad_value(conv: Conv) -> bool:
    return conv.weights.shape[1] > 1 and len(conv.outside) > PIXEL_BYTES


def _padded(network: Network) -> Iterator[Conv]:
    for operator in network.operators:
        if isinstance(operator, Conv | ConvTranspose):
            for conv, part in convolutions(operator, network.shapes[operator.output]):
                if overhang(conv, network.shapes[conv.inputs[0]][1:], part.size).max() > 0:
                    yield conv
