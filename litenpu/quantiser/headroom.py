"""Estimates, from calibration, the range that each channel needs for inputs not yet seen.

A channel's own extremes are the finest choice, and right for early layers, where every photo
excites every channel. A late channel may answer to a class that no sample showed. So each tensor
gets the widening that would have done best on each sample, had that sample been left out.
"""

from itertools import product

import numpy as np

from litenpu.errors import Error
from litenpu.ir.float_graph import Shape
from litenpu.quantiser.encoding import STEPS, Doubles
from litenpu.quantiser.statistics import Statistics

POOLINGS = (1.0, 0.8, 0.6, 0.45, 0.3, 0.15)
"""How far a channel's reach may move towards its tensor's, on a logarithmic scale."""
MARGINS = ((2.0, 1.25), (1.5, 1.12), (1.2, 1.06), (1.0, 1.0))
"""Factors on a channel's reach, and on its tensor's, which bounds it."""
NARROWEST = 1 / 64
"""A channel that calibration never woke counts as having reached this share of its tensor."""
CLIP_WEIGHT = 8.0
"""A clipped peak counts this many times, since it seldom comes alone and often matters most."""
CROWDED_CLIP_WEIGHT = 1.0
"""The same where most values crowd into a few steps, so that their rounding errors add up too."""
TIE = 1.001
SIGNS = np.array([[-1.0], [1.0]])


def expected_ranges(
    statistics: Statistics | None,
    tensor: str,
    shape: Shape,
    chosen: np.ndarray | slice = slice(None),
    influence: Doubles | None = None,
    origins: Doubles | float = 0.0,
    crowded: bool = False,
) -> Doubles:
    """The lowest and the highest value of the `chosen` channels, less their `origins`.

    Without their `influence`, they all get the same range.
    """
    if statistics is None:
        raise Error(
            f"the model gives no scale for {tensor!r}, so it needs sample inputs to calibrate on "
            "(--calibrate)"
        )
    summary = statistics.of(tensor, shape)[chosen]
    reach, second = (
        (rows.astype(np.float64) - SIGNS * origins).clip(0)
        for rows in (summary.reach, summary.second_reach)
    )
    if not reach.any():
        return SIGNS + reach
    poolings = POOLINGS[:1] if influence is None else POOLINGS

    trials = _widened(second, influence, poolings)
    rounding = statistics.samples * shape[1] * shape[2] * (trials.sum(axis=1) / STEPS) ** 2 / 12
    clipping = ((reach - trials).clip(0) ** 2).sum(axis=1)
    # Readers tend to weigh a narrow channel more.
    floor = NARROWEST * _pooled(reach, influence).max(axis=0)
    importance = 1 / np.maximum(reach.sum(axis=0), floor)
    losses = (rounding + (CROWDED_CLIP_WEIGHT if crowded else CLIP_WEIGHT) * clipping) @ importance
    # A single sample makes all trials equal, and the first is the most cautious.
    best = (losses <= losses.min() * TIE).argmax()
    return SIGNS * _widened(reach, influence, poolings)[best]


def _pooled(reach: Doubles, influence: Doubles | None) -> Doubles:
    """How far each channel might go: as far as its tensor did, unless it would then move the
    outputs more than any channel did. That keeps a channel in small units fine."""
    tensor = reach.max(axis=1, keepdims=True)
    if influence is None or not (reach * influence).any():
        return tensor
    with np.errstate(divide="ignore", over="ignore"):
        return np.minimum(tensor, (reach * influence).max() / influence)


def _widened(reach: Doubles, influence: Doubles | None, poolings: tuple[float, ...]) -> Doubles:
    """`reach` under each pooling and margin, the widest first."""
    tensor = _pooled(reach, influence)
    share = np.divide(reach, tensor, out=np.ones_like(reach), where=tensor > 0).clip(NARROWEST)
    return np.array(
        [
            tensor * np.minimum(margin * share ** (1 - pooling), bound)
            for pooling, (margin, bound) in product(poolings, MARGINS)
        ]
    )
