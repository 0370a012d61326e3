"""The integers of the int8 graph: their types, and the widths and shifts of requantisation."""

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
Int8 = NDArray[np.int8]
Int32 = NDArray[np.int32]

WEIGHT_LIMIT = 127
"""Weights lie within ±127, so that four packed products can share a DSP cascade."""

ACCUMULATOR_BITS = 32
"""Of a sum, with or without its bias."""
PRE_SHIFT = 12
"""A sum moves this far left first, so that one right shift can also enlarge it."""
SHIFT_STEP = 2
"""Bits that a sum moves right for each unit of a channel's shift."""
SHIFT_BITS = 4
SCALED_BITS = 25
"""Of the shifted sum. It and the multiplier are as wide as a DSP48's two ports."""
MULTIPLIER_BITS = 18
POST_SHIFT = 24
"""The product's fraction bits, which are rounded away."""
