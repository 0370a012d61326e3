"""What the rewrites ask of a map's statistics, and of an activation's function."""

import numpy as np

from litenpu.ir.functions import Function
from litenpu.quantiser.encoding import Doubles
from litenpu.quantiser.headroom import NARROWEST
from litenpu.quantiser.statistics import Summary


def magnitudes(summary: Summary) -> Doubles:
    """The largest in each channel, or a little if calibration hardly woke it."""
    largest = summary.reach.max(axis=0).astype(np.float64)
    return np.maximum(largest, NARROWEST * largest.max() or 1)


def is_power(function: Function, exponent: float, arguments: Doubles) -> bool:
    """Whether it is a multiple of that power, however the model spells it."""
    multiples = function(arguments) / arguments**exponent
    return bool(np.allclose(multiples, multiples[0], rtol=1e-3, atol=0))
