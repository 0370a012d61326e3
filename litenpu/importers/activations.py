"""The algebra of activations: what one after another amounts to."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from litenpu.ir.float_graph import Activation, FixedScale, Floats
from litenpu.ir.functions import ARGUMENT, Function


def uniform(values: ArrayLike) -> float | None:
    """The value that all channels share, if they do."""
    flat = np.ravel(values)
    return float(flat[0]) if (flat == flat[0]).all() else None


def is_linear(activation: Activation) -> bool:
    shape = uniform(activation.slope), activation.low, activation.high
    return not activation.function and shape == (1, -np.inf, np.inf)


def is_rising(activation: Activation) -> bool:
    return not activation.function and bool(np.all(activation.slope >= 0))


def clip(low: float, high: float) -> Activation:
    if not low <= 0 <= high:
        return Activation(function=_clipped(ARGUMENT, low, high))
    return Activation(slope=0.0, high=high) if low == 0 else Activation(low=low, high=high)


def as_function(
    activation: Activation, scale: ArrayLike = 1.0, offset: ArrayLike = 0.0
) -> Function | None:
    """activation(scale × x + offset) as one function of x, if all channels share one."""
    factor, term, slope = uniform(scale), uniform(offset), uniform(activation.slope)
    if factor is None or term is None or slope is None:
        return None
    value = ARGUMENT
    if factor != 1:
        value = Function("Mul", (value, factor))
    if term != 0:
        value = Function("Add", (value, term))
    if slope != 1:
        value = Function("LeakyRelu", (value,), (("alpha", slope),))
    value = _clipped(value, activation.low, activation.high)
    return activation.function.of(value) if activation.function else value


def compose(first: Activation, second: Activation, between: FixedScale | None) -> Activation | None:
    """`second` after `first`, which has no function. `between` is the scale of what passes."""
    if is_linear(first) and not between:
        return second
    slope = uniform(second.slope)
    if slope is None or slope < 0 or not is_rising(first):
        return None
    return Activation(
        slope=first.slope * slope,
        low=max(first.low * slope if slope else -np.inf, second.low),
        high=min(first.high, second.high),
        function=second.function,
        function_scale=second.function_scale or (between if second.function else None),
    )


def scaled(activation: Activation, scale: Floats) -> Activation | None:
    """The activation that gives scale × activation(x) for scale × x."""
    factor = uniform(scale)
    if activation.function or (scale <= 0).any() or (activation.clips and factor is None):
        return None
    return replace(
        activation, low=activation.low * (factor or 1), high=activation.high * (factor or 1)
    )


def _clipped(value: Function, low: float, high: float) -> Function:
    if low != -np.inf:
        value = Function("Max", (value, low))
    return value if high == np.inf else Function("Min", (value, high))
