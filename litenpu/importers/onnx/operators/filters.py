"""Operators with weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from litenpu.importers.builder import Window
from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import BEFORE_WEIGHTS, MAP, PER_CHANNEL, Step
from litenpu.importers.onnx.operators import windows
from litenpu.importers.onnx.operators.attention import ATTENTION, product_of_maps
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.float_graph import Floats, swap_channels
from litenpu.ir.model_io import CHANNELS_LAST
from litenpu.ir.numbers import WEIGHT_LIMIT

MATRIX = Need("a constant matrix as the second input, or MatMul of two maps")
ROWS = Need("one row, or rows that are the pixels of a map")


@lowers("Conv", MAP, trailing=Trailing.ACCELERATOR)
def conv(step: Step) -> View:
    """A convolution with any kernel, stride, dilation, groups and padding."""
    source = step.map()
    weights, scale = _weights(step, _planar)
    window = windows.sliding_window(step, weights.shape[2:], source)
    bias, groups = step.constant(2, 0.0), step.attribute("group", 1)
    return step.result(
        step.builder.conv(step.name, source, weights, bias, window, groups, weight_scale=scale)
    )


@lowers("ConvTranspose", MAP, trailing=Trailing.ACCELERATOR)
def conv_transpose(step: Step) -> View:
    """A convolution for each phase of the stride."""
    source, groups = step.map(), step.attribute("group", 1)
    weights, scale = _weights(step, lambda values: swap_channels(_planar(values), groups))
    window = windows.declared_window(step, weights.shape[2:])
    size, result = step.builder.shapes[source][1:], windows.pair(step.shape[2:], 1)
    surplus = [(size[a] - 1) * window.stride[a] + window.reach(a) - result[a] for a in (0, 1)]
    if windows.is_same(step) or step.attribute("output_shape"):
        extra = windows.pair(step.attribute("output_padding", []), 0)
        window = windows.shared_out(step, window, [surplus[0] + extra[0], surplus[1] + extra[1]])
    window = replace(window, after=(surplus[0] - window.before[0], surplus[1] - window.before[1]))
    return step.result(
        step.builder.conv_transpose(
            step.name, source, weights, step.constant(2, 0.0), window, groups, weight_scale=scale
        )
    )


@lowers(
    "Gemm MatMul",
    MATRIX,
    ROWS,
    PER_CHANNEL,
    ATTENTION,
    BEFORE_WEIGHTS,
    trailing=Trailing.ACCELERATOR,
)
def matrix_product(step: Step) -> View:
    """A convolution whose kernel covers the map, or a 1×1 one, whose weights may be a map."""
    if step.node.kind == "MatMul" and len(step.graph.variables(step.node)) == 2:
        return product_of_maps(step)
    matrix = step.operand(1)
    MATRIX.check(isinstance(matrix, np.ndarray) and matrix.ndim == 2)
    view, builder = step.view(), step.builder
    index = view.index.swapaxes(-1, -2) if step.attribute("transA") else view.index
    rows, source = index.reshape(-1, index.shape[-1]), view.tensor
    shape = builder.shapes[source]
    if len(rows) == 1:
        window, order = builder.covering(source), np.argsort(rows[0])
    else:
        pixels = View(source, rows)
        ROWS.check(rows.shape[1] == shape[0])
        source = ROWS.given(views.arranged(builder, step.name, pixels, CHANNELS_LAST, shape))
        window, order = Window(), np.arange(shape[0])

    def as_kernel(values: Floats) -> Floats:
        by_output = values if step.attribute("transB") else values.T
        in_order = (np.diff(order) > 0).all()  # As a rule, and a copy of a large layer is dear.
        ordered = np.ascontiguousarray(by_output if in_order else by_output[:, order])
        return ordered.reshape(len(ordered), shape[0], *window.kernel)

    weights, scale = _weights(step, as_kernel)
    sums = builder.conv(step.name, source, weights, 0, window, weight_scale=scale)
    result = step.result(sums, CHANNELS_LAST)
    bias = step.per_channel(result, step.constant(2, 0.0) * step.attribute("beta", 1.0))
    return step.pointwise(result, step.attribute("alpha", 1.0), bias)


def _planar(weights: Floats) -> Floats:
    return weights[:, :, None, :] if weights.ndim == 3 else weights


def _weights(step: Step, arrange: Callable[[Floats], Floats]) -> tuple[Floats, Floats | None]:
    """The weights, and the file's scale for each output channel if the accelerator can keep it."""
    weights = arrange(step.constant(1))
    if (steps := step.graph.steps.get(step.node.inputs[1])) is None:
        return weights, None
    steps = arrange(steps).reshape(len(weights), -1)
    scale = steps[:, 0].copy()
    kept = (scale == steps.T).all() and (scale > 0).all()
    in_range = (abs(weights).max(axis=(1, 2, 3)) < scale * (WEIGHT_LIMIT + 0.5)).all()
    return weights, scale if kept and in_range else None
