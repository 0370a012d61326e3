"""Sums, means and maxima over a tensor's axes, and the normalisation that is made of them."""

from math import prod

import numpy as np

from litenpu.importers import limits
from litenpu.importers.builder import Window
from litenpu.importers.onnx.context import BEFORE_WEIGHTS, PER_CHANNEL, Step
from litenpu.importers.onnx.operators.broadcasting import ALIGNED, added, multiplied
from litenpu.importers.onnx.resolved import Graph
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.functions import INVERSE_ROOT, SQUARE

WHOLE_AXES = Need("axes that are a map's rows, columns or channels")


@lowers("GlobalAveragePool GlobalMaxPool", WHOLE_AXES, trailing=Trailing.ACCELERATOR)
def global_pool(step: Step) -> View:
    """A pool whose window covers the map."""
    return _reduced(step, step.view(), list(range(2, step.view().index.ndim)))


@lowers("ReduceMean ReduceMax ReduceSum", WHOLE_AXES, BEFORE_WEIGHTS, trailing=Trailing.ACCELERATOR)
def reduction(step: Step) -> View:
    """A pool over the map, a row or a column; over channels, a maximum or a 1×1 convolution."""
    view = step.view()
    result = _reduced(step, view, _axes(step))
    if step.builder.shapes[result.tensor][0] < step.builder.shapes[view.tensor][0]:
        BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node))
    if step.node.kind == "ReduceSum":
        result = step.pointwise(result, view.index.size // result.index.size)
    return View(result.tensor, result.index.reshape(step.shape))


@lowers("LayerNormalization", WHOLE_AXES, PER_CHANNEL, ALIGNED)
def layer_norm(step: Step) -> list[View]:
    """The mean and the variance by 1×1 convolutions, then a product."""
    view = step.view()
    axes = list(range(view.index.ndim)[step.attribute("axis", -1) :])
    mean = _reduced(step.part("mean"), view, axes)
    centred, variance = _spread(step, view, mean, axes)
    root = step.part("factor")
    factor = root.apply(
        root.pointwise(variance, 1.0, step.attribute("epsilon", 1e-5)), INVERSE_ROOT
    )
    normal = multiplied(step.part("normal"), centred, factor)
    scale, offset = (step.per_channel(normal, step.constant(at, 0.0)) for at in (1, 2))
    results = step.pointwise(normal, scale, offset), mean, factor
    return [result for result, name in zip(results, step.node.proto.output, strict=False) if name]


def as_variance(step: Step) -> View | None:
    """For mean(x²) − mean(x)²: mean((x − mean(x))²), since in eight bits those two would cancel."""
    graph = step.graph
    if step.node.kind != "Sub":
        return None
    means = step.node.inputs[0], _base_of_square(graph, step.node.inputs[1])
    nodes = [node for node in map(graph.producers.get, means) if node and node.kind == "ReduceMean"]
    if len(nodes) < 2 or _base_of_square(graph, nodes[0].inputs[0]) != nodes[1].inputs[0]:
        return None
    of_squares, of_values = (Step(step.lowering, node) for node in nodes)
    view, axes = of_values.view(), _axes(of_values)
    if (of_squares.shape, _axes(of_squares)) != (of_values.shape, axes):
        return None
    mean = step.lowering.views[means[1]]
    kept = View(mean.tensor, mean.index.reshape(_kept_shape(view, axes)))
    _, variance = _spread(step, view, kept, axes)
    return View(variance.tensor, variance.index.reshape(step.shape))


def _base_of_square(graph: Graph, name: str) -> str:
    """Empty if `name` is no square."""
    if (node := graph.producers.get(name)) and node.kind in ("Mul", "Pow"):
        base, other = node.inputs
        doubles = np.array_equal(graph.constants.get(other, 0), 2)
        return base if (base == other if node.kind == "Mul" else doubles) else ""
    return ""


def _spread(step: Step, view: View, mean: View, axes: list[int]) -> tuple[View, View]:
    """The distances from the mean, and the variance."""
    centred = added(step.part("centred"), view, mean, -1.0)
    squares = step.part("squares").apply(centred, SQUARE)
    return centred, _reduced(step.part("variance"), squares, axes)


def _axes(step: Step) -> list[int]:
    everything = [] if step.attribute("noop_with_empty_axes") else range(step.view().index.ndim)
    return step.constant(1, [], "axes").tolist() or list(everything)


def _kept_shape(view: View, axes: list[int]) -> list[int]:
    dims = np.array(view.index.shape, int)
    dims[axes] = 1
    return dims.tolist()


def _reduced(step: Step, view: View, axes: list[int]) -> View:
    """The mean over `axes`, or the maximum if that is the node's kind. The axes stay, of size 1."""
    builder, count = step.builder, prod(view.index.shape[axis] for axis in axes)
    groups = np.moveaxis(view.index, axes, range(-len(axes), 0)).reshape(-1, count)
    if count == 1:
        return view
    shape = builder.shapes[view.tensor]
    channels, *pixels = np.unravel_index(groups, shape)
    down, across = (bool((place != place[:, :1]).any()) for place in pixels)
    window = Window((shape[1] if down else 1, shape[2] if across else 1))
    tensor, results = view.tensor, channels[:, 0]
    largest = "Max" in step.node.kind
    if down or across:
        tensor = (builder.max_pool if largest else builder.average_pool)(step.name, tensor, window)
    if (channels != channels[:, :1]).any():
        sets, results = _channel_sets(channels, prod(window.kernel))
        if largest:
            ordered = builder.gather(f"{step.name}#sets", tensor, sets.ravel())
            tensor = builder.channel_max(step.name, ordered, len(sets))
        else:
            limits.check("weights", len(sets) * shape[0], limits.WEIGHTS)
            matrix = np.zeros((len(sets), shape[0]), np.float32)
            np.put_along_axis(matrix, sets, 1 / sets.shape[1], axis=1)
            tensor = builder.mix(step.name, tensor, matrix)
    WHOLE_AXES.check(len(groups) == prod(builder.shapes[tensor]))
    places = results, *(place[:, 0] for place in pixels)
    index = np.ravel_multi_index(places, builder.shapes[tensor], mode="clip")
    return View(tensor, index.astype(np.int32).reshape(_kept_shape(view, axes)))


def _channel_sets(channels: np.ndarray, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The sets that the rows of `channels` name, each channel `pixels` times; and each row's."""
    ordered = np.sort(channels, axis=1)
    _, examples, which = np.unique(ordered[:, 0], return_index=True, return_inverse=True)
    sets = ordered[examples, ::pixels]
    WHOLE_AXES.check(np.array_equal(ordered, sets[which].repeat(pixels, axis=1)))
    return sets, which
