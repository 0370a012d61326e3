"""Refuses an input that lies far outside the range that a program can store."""

import numpy as np
from numpy.typing import NDArray

from litenpu.errors import Error
from litenpu.ir import reference
from litenpu.ir.int8_graph import Concat, Gather, Graph, MaxPool, Upsample
from litenpu.ir.numbers import Int8

FAR = 1 / 2
"""No value may lie beyond the range by more than this share of the range's width."""
NEAR, STRAYS = 1 / 8, 1 / 20
"""At most the share `STRAYS` of the values may lie beyond it by more than `NEAR`."""


def check_range(graph: Graph, values: NDArray[np.float32], limits: NDArray[np.float32]) -> None:
    """`limits` are the lowest and the highest value of each channel, shaped (channels, 2, 1)."""
    low, high = limits[:, :1], limits[:, 1:]
    beyond = (values - values.clip(low, high)) / (high - low)
    worst = np.abs(beyond).max(axis=(1, 2))
    if worst.max() <= NEAR:
        return
    grades = (np.digitize(beyond, [-FAR, -NEAR, NEAR, FAR]) - 2).astype(np.int8)
    used = np.abs(_used(graph, grades))
    if used.max() < 2 and used.mean() <= STRAYS:
        return
    for channel in np.argsort(-worst):
        alone = np.zeros_like(grades)
        alone[channel] = grades[channel]
        if _used(graph, alone).any():
            raise Error(
                f"the input spans {_span(values[channel])} in channel {channel}, but the program "
                f"was calibrated for {_span(limits[channel])}; scale the input as the model "
                "expects, or calibrate on inputs like it"
            )


def _span(values: NDArray[np.float32]) -> str:
    return f"{values.min():.6g} to {values.max():.6g}"


def _used(graph: Graph, x: Int8) -> Int8:
    """The input's values that reach arithmetic or an output.

    Those that a slice or a max-pool drops were never calibrated for, and do no harm.
    """
    routed, wanted = {graph.input: x}, list(graph.outputs)
    for operator in graph.operators:
        if not isinstance(operator, Concat | Gather | MaxPool | Upsample):
            wanted += operator.inputs
        elif routed.keys() & operator.inputs:
            inputs = [
                routed.get(name, np.zeros(graph.tensors[name].shape, np.int8))
                for name in operator.inputs
            ]
            size = graph.tensors[operator.output].shape[1:]
            routed[operator.output] = reference.apply(operator, inputs, size)
    return np.concatenate([routed[name].ravel() for name in routed.keys() & wanted])
