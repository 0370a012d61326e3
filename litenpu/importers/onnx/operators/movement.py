"""Operators that only move values."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from litenpu.errors import Error
from litenpu.importers.builder import Window
from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import MAP, Step
from litenpu.importers.onnx.operators.windows import pair
from litenpu.importers.onnx.rules import CONSTANT, STATIC, Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.model_io import CHANNELS_LAST

REGULAR = Need("whole channels, rows and columns")
SAME_SIZE = Need("maps of one height and width, and no constant")


@lowers("Identity Flatten Reshape Squeeze Unsqueeze", integers=True)
def reshape(step: Step) -> View:
    """Nothing, unless it completes a DepthToSpace."""
    view = replace(step.view(), index=step.view().index.reshape(step.shape))
    # At once, since Concat and the reductions take a view's map as they find it.
    completes = step.view().index.ndim > view.index.ndim == 4
    return (completes and views.unfolded(step.builder, step.name, view)) or view


@lowers("Transpose", integers=True)
def transpose(step: Step) -> View:
    """Nothing, or a shuffle of channels."""
    return replace(step.view(), index=step.view().index.transpose(step.attribute("perm")))


@lowers("Concat", SAME_SIZE, trailing=Trailing.HOST)
def concat(step: Step) -> View:
    """The maps' channels in turn."""
    SAME_SIZE.check(step.graph.variables(step.node) == step.node.inputs)
    parts = [step.view(position) for position in range(len(step.node.inputs))]
    SAME_SIZE.check(len({step.builder.shapes[part.tensor][1:] for part in parts}) == 1)
    starts = accumulate((part.index.size for part in parts), initial=0)
    indices = [part.index + start for part, start in zip(parts, starts, strict=False)]
    tensor = step.builder.concat(step.name, [part.tensor for part in parts])
    return View(tensor, np.concatenate(indices, step.attribute("axis")))


@lowers("Split Slice Gather GatherND", REGULAR, trailing=Trailing.HOST)
def selection(step: Step) -> list[View]:
    """A choice of channels, rows and columns."""
    view = step.view()
    CONSTANT.check(step.graph.variables(step.node) == step.node.inputs[:1])
    # Run on the positions in place of the values, the node itself says where each one goes.
    results = step.graph.run(step.node, {step.node.inputs[0]: view.index})
    STATIC.check([x.shape for x in results] == list(map(step.graph.shape, step.node.outputs)))
    return [_settled(step, View(view.tensor, index)) for index in results]


@lowers("Expand Tile", REGULAR)
def repetition(step: Step) -> list[View]:
    """An upsampling, or a repetition of channels, rows and columns."""
    return selection(step)


@lowers("SpaceToDepth DepthToSpace", REGULAR)
def blocks(step: Step) -> View:
    """A strided convolution, or a transposed one."""
    index = step.view().index.astype(np.float64)  # ONNX Runtime has them for floats only.
    moved = step.graph.run(step.node, {step.node.inputs[0]: index})[0]
    view = View(step.view().tensor, moved.astype(np.int32))
    return views.unfolded(step.builder, step.name, view) or _settled(step, view)


@lowers("Pad", MAP, REGULAR)
def pad(step: Step) -> View:
    """A constant is the padding of the next convolution or pool; other modes are a copy."""
    view, builder = step.view(), step.builder
    rank = view.index.ndim
    pads = np.zeros((2, rank), int)
    pads[:, step.constant(3, range(rank))] = step.constant(1, attribute="pads").reshape(2, -1)
    if not pads.any():
        return view
    if step.attribute("mode", "constant") != "constant":
        return _extended(step, pads)
    source, axes = step.map_and_axes()
    MAP.check(not pads[:, 0].any())
    fill = step.constant(2, 0.0, "value").item()
    if axes == CHANNELS_LAST:
        pads[:, 1:] = np.roll(pads[:, 1:], 1, axis=1)
    before, after = (pair(side[2:].tolist(), 0) for side in pads)
    tensor = builder.reframe(step.name, source, Window(before=before, after=after), fill)
    if pads[:, 1].any():
        count = builder.shapes[tensor][0]
        channels = np.arange(-pads[0, 1], count + pads[1, 1])
        real = (channels >= 0) & (channels < count)
        tensor = builder.gather(step.name, tensor, channels * real)
        tensor = builder.pointwise(step.name, tensor, real, np.where(real, 0, fill))
    return step.result(tensor, axes)


def _extended(step: Step, pads: np.ndarray) -> View:
    """The input, cropped where `pads` are negative, and padded with its own values."""
    view, mode = step.view(), step.attribute("mode")
    if mode not in ("reflect", "edge", "wrap"):
        raise Error(f"its mode is {mode!r}")
    starts, surplus = np.maximum(-pads, 0)
    kept = view.index[tuple(map(slice, starts, np.maximum(view.index.shape - surplus, 0)))]
    REGULAR.check(kept.size)
    return _settled(step, View(view.tensor, np.pad(kept, np.maximum(pads, 0).T, mode)))


def _settled(step: Step, loose: View) -> View:
    REGULAR.check(loose.index.size)
    return REGULAR.given(views.settled(step.builder, step.name, loose))
