"""Maxima and averages under a sliding window."""

from dataclasses import replace

from litenpu.importers.onnx.context import MAP, Step
from litenpu.importers.onnx.operators import windows
from litenpu.importers.onnx.rules import Trailing, lowers
from litenpu.importers.onnx.views import View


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
