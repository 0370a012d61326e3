"""Lets a network read RGB pixels as they lie in memory, whatever its own input is."""

from dataclasses import replace

import numpy as np

from litenpu.ir.float_graph import ROUTING, Conv, Filter, FixedScale, Gate, Network, Operator
from litenpu.quantiser.encoding import HIGHEST, LOWEST, Encoding, covering
from litenpu.quantiser.statistics import Statistics
from litenpu.vision.preprocessing import Preprocessing


def read_pixels(
    network: Network, statistics: Statistics | None, preprocessing: Preprocessing
) -> tuple[Network, Statistics | None, Encoding]:
    """The network and its statistics for an input in RGB order, and that input's encoding.

    The mean and the scale are just that encoding, so they cost nothing. The order goes into the
    first layers' weights. Only where those cannot take it does a 1×1 convolution come first.
    """
    source = network.input
    count = network.shapes[source][0]
    mean, scale = np.array(preprocessing.per_channel(count), np.float64)
    encoding = Encoding(scale, mean + LOWEST)
    swapped = preprocessing.order == "bgr" and count == 3
    order = np.arange(count)[::-1] if swapped else np.arange(count)
    summaries = dict(statistics.tensors) if statistics else {}
    summary = summaries.get(source)
    if summary:
        summaries[source] = summary[order]

    limits = encoding.real([[LOWEST], [HIGHEST]])
    common = covering(np.array([limits.min(initial=0)]), np.array([limits.max(initial=0)]))
    fixed = FixedScale(common.scale.item(), int(common.zero.item()))
    network = replace(network, scales=network.scales | {source: fixed})

    readers = [operator for operator in network.operators if source in operator.inputs]
    if all(_reads_pixels(reader, encoding, swapped) for reader in readers):
        changed = {reader: _swap(reader) for reader in readers if swapped}
        network = replace(network, operators=tuple(changed.get(op, op) for op in network.operators))
    else:
        copy = f"{source}/normalised"
        network = _with_copy(network, copy, np.eye(count, dtype=np.float32)[order])
        if summary:
            summaries[copy] = summary
    return network, statistics and replace(statistics, tensors=summaries), encoding[order]


def _reads_pixels(reader: Operator, encoding: Encoding, swapped: bool) -> bool:
    dense = isinstance(reader, Filter) and reader.groups == 1
    outside = encoding.position(reader.outside if isinstance(reader, Conv) else 0)
    pad_is_a_pixel = bool((np.abs(outside - outside.clip(LOWEST, HIGHEST)) < 0.5).all())
    return pad_is_a_pixel and (dense or not (swapped or isinstance(reader, (*ROUTING, Gate))))


def _swap(reader: Operator) -> Operator:
    assert isinstance(reader, Filter)
    if isinstance(reader, Conv):
        reader = replace(reader, pad_value=reader.outside[::-1])
    return replace(reader, weights=reader.weights[:, ::-1])


def _with_copy(network: Network, copy: str, matrix: np.ndarray) -> Network:
    source = network.input
    first = Conv(
        name=copy,
        inputs=(source,),
        output=copy,
        weights=matrix[:, :, None, None],
        bias=np.zeros(len(matrix), np.float32),
    )
    rest = (
        replace(op, inputs=tuple(copy if name == source else name for name in op.inputs))
        for op in network.operators
    )
    return replace(
        network,
        operators=(first, *rest),
        shapes=network.shapes | {copy: network.shapes[source]},
        scales=network.scales | {copy: network.scales[source]},
    )
