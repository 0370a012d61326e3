"""Estimates from the weights how much each channel matters, whatever its units."""

import numpy as np

from litenpu.ir.float_graph import ROUTING, Add, Filter, MatrixProduct, Network
from litenpu.quantiser.channels import Channels
from litenpu.quantiser.encoding import Doubles


def influences(network: Network, channels: Channels) -> Doubles:
    """By channel number, the noise at the outputs for noise of 1 in that channel.

    Activations and gates count as passing all, so only the ratios within a tensor mean much.
    """
    power = np.zeros(channels.count)
    for tensor in network.outputs:
        power[channels[tensor]] = 1
    for operator in reversed(network.operators):
        if isinstance(operator, ROUTING):
            continue
        after = power[channels[operator.output]]
        if isinstance(operator, Filter):
            grouped = operator.weights.reshape(operator.groups, -1, *operator.weights.shape[1:])
            after = after.reshape(operator.groups, -1)
            before = np.einsum("goiyx,goiyx,go->gi", grouped, grouped, after).reshape(1, -1)
        elif isinstance(operator, Add):
            before = np.square(operator.weights, dtype=np.float64) * after
        elif isinstance(operator, MatrixProduct):
            after = np.square(operator.weights, dtype=np.float64) * after
            before = np.full((2, 1), after.mean())
        else:
            before = np.tile(after, (len(operator.inputs), 1))
        for tensor, share in zip(operator.inputs, before, strict=True):
            np.add.at(power, channels[tensor], share)
    return np.sqrt(power)
