"""Scales each channel to reach 1 before it is squared, and lets the readers' weights undo that.

A layer's channels share one curve, and one that is a hundredth of the widest would have a square
below that curve's resolution. LayerNorm's inputs are as uneven as that.
"""

from dataclasses import replace
from typing import TypeGuard

import numpy as np

from litenpu.ir.float_eval import argument_of
from litenpu.ir.float_graph import Add, Conv, Floats, Network, Operator, per_weight
from litenpu.quantiser.expansion.measures import is_power, magnitudes
from litenpu.quantiser.statistics import Statistics

PROBES = np.outer([-1, 1], np.geomspace(1e-4, 1e6, 16)).ravel()


def with_even_squares(network: Network, statistics: Statistics) -> Network:
    fixed = {*network.outputs, *network.scales}
    fixed.update(name for op in network.operators if not _only_weighs(op) for name in op.inputs)
    units: dict[str, Floats] = {}
    operators = []
    for operator in network.operators:
        if _only_weighs(operator) and (unit := units.get(operator.inputs[0])) is not None:
            weights = operator.weights * per_weight(operator, unit)
            operator = replace(operator, weights=weights, weight_scale=None)
        if operator.output not in fixed and _squares(operator):
            summary = statistics.of(argument_of(operator.output), network.shapes[operator.output])
            reach = magnitudes(summary).astype(np.float32)
            units[operator.output] = reach**2
            operator = _divided(operator, reach)
        operators.append(operator)
    return replace(network, operators=tuple(operators))


def _only_weighs(operator: Operator) -> TypeGuard[Conv]:
    return isinstance(operator, Conv) and operator.pad_value is None


def _squares(operator: Operator) -> TypeGuard[Conv | Add]:
    if not isinstance(operator, Conv | Add) or operator.activation.clips:
        return False
    function = operator.activation.function
    return function is not None and is_power(function, 2, PROBES)


def _divided(operator: Conv | Add, divisors: Floats) -> Operator:
    bias = operator.bias / divisors
    if isinstance(operator, Add):
        return replace(operator, weights=operator.weights / divisors, bias=bias)
    weights = operator.weights / divisors[:, None, None, None]
    return replace(operator, weights=weights, bias=bias, weight_scale=None)
