"""Chooses the layers whose function becomes a curve. The others' functions become tables."""

import numpy as np

from litenpu.ir.float_eval import argument_of
from litenpu.ir.float_graph import Activated, Network
from litenpu.quantiser.channels import Channels
from litenpu.quantiser.constraints import gate_channels, tied_scales
from litenpu.quantiser.curves import Segments, fit
from litenpu.quantiser.encoding import Doubles
from litenpu.quantiser.headroom import SIGNS, expected_ranges
from litenpu.quantiser.ranges import prescribed_ranges
from litenpu.quantiser.statistics import Statistics


def choose_curves(
    network: Network, channels: Channels, statistics: Statistics | None, ranges: Doubles
) -> dict[str, Segments]:
    """By tensor. A curve's scales are powers of two, so it cannot give those that are imposed."""
    imposed = np.isfinite(prescribed_ranges(network, channels)[0]) | tied_scales(network, channels)
    gates = gate_channels(network, channels)
    curves = {}
    for operator in network.operators:
        if not (isinstance(operator, Activated) and operator.activation.function and statistics):
            continue
        name, activation = operator.output, operator.activation
        numbers, shape = channels[name], network.shapes[name]
        if activation.function_scale or imposed[numbers].any():
            continue
        seen = SIGNS[:, 0] * statistics.of(argument_of(name), shape).reach.max(axis=1)
        expected = expected_ranges(statistics, argument_of(name), shape)[:, 0]
        results = np.array([ranges[0, numbers].min(), ranges[1, numbers].max()])
        segments = fit(activation, seen, expected, results)
        # Only a table can keep a gate from −128, which is no weight.
        if segments and (segments.bounds[0] == 0 or not gates[numbers].any()):
            curves[name] = segments
    return curves
