"""Operators that only move values."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from litenpu.importers.builder import Window
from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import MAP, Step
from litenpu.importers.onnx.operators.windows import pair
from litenpu.importers.onnx.rules import CONSTANT, STATIC, Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.model_io import CHANNELS_FIRST, CHANNELS_LAST

REGULAR = Need("whole channels, and evenly spaced or evenly repeated pixels")
SAME_SIZE = Need("maps of one height and width, and no constant")
NEAREST = Need("`nearest` mode")
CONSTANT_MODE = Need("`constant` mode")


@lowers("Identity Flatten Reshape Squeeze Unsqueeze", integers=True)
def reshape(step: Step) -> View:
    """Nothing."""
    return replace(step.view(), index=step.view().index.reshape(step.shape))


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
    """A choice of channels, a crop or a subsampling."""
    view = step.view()
    CONSTANT.check(step.graph.variables(step.node) == step.node.inputs[:1])
    # Run on the positions in place of the values, the node itself says where each one goes.
    results = step.graph.run(step.node, {step.node.inputs[0]: view.index})
    STATIC.check([x.shape for x in results] == list(map(step.graph.shape, step.node.outputs)))
    return [_settled(step, View(view.tensor, index)) for index in results]


@lowers("Resize Upsample", NEAREST, REGULAR)
def resize(step: Step) -> list[View]:
    """An upsampling or subsampling by whole factors."""
    NEAREST.check(step.attribute("mode", "nearest") == "nearest")
    REGULAR.check(step.attribute("coordinate_transformation_mode") != "tf_crop_and_resize")
    return selection(step)


@lowers("Expand Tile", REGULAR)
def repetition(step: Step) -> list[View]:
    """An upsampling, or a repetition of channels."""
    return selection(step)


@lowers("SpaceToDepth", REGULAR)
def space_to_depth(step: Step) -> View:
    """A strided convolution."""
    index = step.view().index.astype(np.float64)  # ONNX Runtime has it for floats only.
    moved = step.graph.run(step.node, {step.node.inputs[0]: index})[0]
    return _settled(step, View(step.view().tensor, moved.astype(np.int32)))


@lowers("Pad", CONSTANT_MODE, MAP)
def pad(step: Step) -> View:
    """The padding of the next convolution or pool, or a copy."""
    view, builder = step.view(), step.builder
    rank = view.index.ndim
    pads = np.zeros((2, rank), int)
    pads[:, step.constant(3, range(rank))] = step.constant(1, attribute="pads").reshape(2, -1)
    if not pads.any():
        return view
    CONSTANT_MODE.check(step.attribute("mode", "constant") == "constant")
    MAP.check(rank in (3, 4) and len(view.index) == 1 and not pads[:, 0].any())
    fill = step.constant(2, 0.0, "value").item()
    axes = CHANNELS_FIRST
    if not (source := views.arranged(builder, step.name, view, axes)):
        axes = CHANNELS_LAST
        source = MAP.given(views.arranged(builder, step.name, view, axes))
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


def _settled(step: Step, loose: View) -> View:
    REGULAR.check(loose.index.size)
    return REGULAR.given(views.settled(step.builder, step.name, loose))
