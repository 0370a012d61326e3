"""Sums and products of two views, either of which may be repeated to fit the other."""

import numpy as np

from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import BEFORE_WEIGHTS, Step
from litenpu.importers.onnx.rules import RULES, Need, Trailing
from litenpu.importers.onnx.views import View

ALIGNED = Need("maps whose pixels correspond")


def added(step: Step, first: View, second: View, weight: float) -> View:
    """first + weight × second, which have equally many axes."""
    whole = _whole(step, first, second)
    aligned = [_aligned(step, view, whole) for view in (first, second)]
    return View(step.builder.add(step.name, aligned[0], aligned[1], weight), whole.index)


def multiplied(step: Step, first: View, second: View) -> View:
    """first × second, which have equally many axes."""
    builder, whole = step.builder, _whole(step, first, second)
    other = first if whole is second else second
    chosen = views.per_channel(builder, whole, other.index)
    if chosen is None:
        BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node) or not _decodes(step))
        factor = _aligned(step, other, whole)
    else:
        factor = ALIGNED.given(
            views.realise(builder, step.name, other.tensor, chosen[:, None, None])
        )
    return View(builder.multiply(step.name, whole.tensor, factor), whole.index)


def _decodes(step: Step) -> bool:
    """Whether all operands come through nodes that are the host's, as a detector's scores do."""

    def through_host(name: str) -> bool:
        while (node := step.graph.producers.get(name)) and node not in step.lowering.required:
            if RULES[node.kind].trailing is Trailing.HOST:
                return True
            name = step.graph.variables(node)[0]
        return False

    return all(map(through_host, step.graph.variables(step.node)))


def _whole(step: Step, first: View, second: View) -> View:
    """The operand that is not broadcast; if both are, the first, written out."""
    shape = np.broadcast_shapes(first.index.shape, second.index.shape)
    whole = next((view for view in (first, second) if view.index.shape == shape), None)
    return whole or broadcast(step, first, shape)


def broadcast(step: Step, view: View, other: tuple[int, ...]) -> View:
    """The view, repeated along the axes in which an operand of the shape `other` is larger."""
    shape = np.broadcast_shapes(view.index.shape, other)
    if shape == view.index.shape:
        return view
    BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node))
    loose = View(view.tensor, np.broadcast_to(view.index, shape))
    return ALIGNED.given(views.settled(step.builder, step.part("repeated").name, loose))


def _aligned(step: Step, view: View, whole: View) -> str:
    """The map of `view`, laid out as that of `whole`."""
    if view is whole or (
        step.builder.shapes[view.tensor] == step.builder.shapes[whole.tensor]
        and np.array_equal(view.index, whole.index)
    ):
        return view.tensor
    wanted = views.spread(step.builder, whole, view.index)
    return ALIGNED.given(views.realise(step.builder, step.name, view.tensor, wanted))
