"""Finds the channels that lie far from zero, such as a pressure of 101,325 ± 300.

Their ranges are measured from their mean, the *origin*, so that no steps are spent on the way
from zero. All other channels have the origin 0.
"""

from math import prod

import numpy as np

from litenpu.ir.float_graph import Activated, Gate, Network, Operator
from litenpu.quantiser.channels import Channels
from litenpu.quantiser.constraints import tied_to_zero
from litenpu.quantiser.encoding import Doubles
from litenpu.quantiser.statistics import Statistics

FEW_VALUES = 16
"""Fewer values than this may lie close together by chance, so they must lie much further out."""


def choose_origins(network: Network, channels: Channels, statistics: Statistics | None) -> Doubles:
    """By channel number.

    Only the input and its linear functions may leave zero. Elsewhere, a narrow range might not
    hold what another valid input gives.
    """
    origins = np.zeros(channels.count)
    if statistics is None or network.scales:  # Pixels and quantised files have their zero points.
        return origins
    linear = {network.input}
    for operator in network.operators:
        if linear.issuperset(operator.inputs) and _is_linear(operator):
            linear.add(operator.output)
    for tensor in linear & channels.sources.keys():
        shape = network.shapes[tensor]
        summary = statistics.of(tensor, shape)
        distance, spread = -summary.reach.min(axis=0), summary.reach.sum(axis=0)
        doubt = 1 + (FEW_VALUES / (statistics.samples * prod(shape[1:]))) ** 3
        far = (distance > spread * doubt) & spread.any()
        origins[channels[tensor]] = np.where(far, summary.mean, 0)
    origins[tied_to_zero(network, channels)] = 0
    return origins * origins[channels[network.input]].any()


def _is_linear(operator: Operator) -> bool:
    if not isinstance(operator, Activated):
        return True
    activation = operator.activation
    bends = activation.function or activation.clips or np.any(activation.slope != 1)
    return not (bends or isinstance(operator, Gate))
