"""Maxima and averages over pixels."""

from dataclasses import replace
from math import prod

import numpy as np

from litenpu.importers.builder import Window
from litenpu.importers.onnx.context import MAP, Step
from litenpu.importers.onnx.operators import windows
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View

OVER_PIXELS = Need("axes that are a map's rows, columns or both")


@lowers("MaxPool AveragePool", MAP, trailing=Trailing.ACCELERATOR)
def pool(step: Step) -> View:
    """A pool with any window and padding, `ceil_mode` and `count_include_pad`."""
    source = step.map()
    declared = windows.sliding_window(step, step.attribute("kernel_shape"), source)
    totals = windows.padding_needed(step, declared, source)
    window = replace(
        declared, after=(totals[0] - declared.before[0], totals[1] - declared.before[1])
    )
    if step.node.kind == "MaxPool":
        return step.result(step.builder.max_pool(step.name, source, window))
    counted = declared if step.attribute("count_include_pad") else None
    if counted and not step.attribute("ceil_mode"):
        # ONNX does not say what a window that overhangs the padded map is divided by.
        counted.size(step.builder.shapes[source])
    return step.result(step.builder.average_pool(step.name, source, window, counted))


@lowers("GlobalAveragePool GlobalMaxPool", OVER_PIXELS, trailing=Trailing.ACCELERATOR)
def global_pool(step: Step) -> View:
    """A pool whose window covers the map."""
    return _reduce(step, list(range(2, step.view().index.ndim)))


@lowers("ReduceMean ReduceMax ReduceSum", OVER_PIXELS, trailing=Trailing.ACCELERATOR)
def reduction(step: Step) -> View:
    """A pool whose window covers the map, a row or a column."""
    axes = step.constant(1, [], "axes").tolist()
    everything = [] if step.attribute("noop_with_empty_axes") else range(step.view().index.ndim)
    return _reduce(step, axes or list(everything))


def _reduce(step: Step, axes: list[int]) -> View:
    view, builder = step.view(), step.builder
    count = prod(view.index.shape[axis] for axis in axes)
    groups = np.moveaxis(view.index, axes, range(-len(axes), 0)).reshape(-1, count)
    if count == 1:
        return View(view.tensor, groups.reshape(step.shape))
    shape = builder.shapes[view.tensor]
    places = np.unravel_index(groups, shape)
    varies = [bool((place != place[:, :1]).any()) for place in places]
    window = Window((shape[1] if varies[1] else 1, shape[2] if varies[2] else 1))
    OVER_PIXELS.check(not varies[0] and count == prod(window.kernel))
    if "Max" in step.node.kind:
        tensor = builder.max_pool(step.name, view.tensor, window)
    else:
        tensor = builder.average_pool(step.name, view.tensor, window)
    if step.node.kind == "ReduceSum":
        tensor = builder.pointwise(step.name, tensor, count)
    index = np.ravel_multi_index([p[:, 0] for p in places], builder.shapes[tensor], mode="clip")
    return View(tensor, index.astype(np.int32).reshape(step.shape))
