"""The integers of the int8 graph: their types, and the widths and shifts of requantisation."""

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
Int8 = NDArray[np.int8]
Int32 = NDArray[np.int32]

WEIGHT_LIMIT = 127
"""Weights lie within ±127, so that four packed products can share a DSP cascade."""

PRE_SHIFT = 12
SHIFT_STEP = 2
SHIFT_BITS = 4
SCALED_BITS = 25
MULTIPLIER_BITS = 18
POST_SHIFT = 24
