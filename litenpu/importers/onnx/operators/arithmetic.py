"""Element-wise operators of two or more operands."""

from functools import reduce

import numpy as np

from litenpu.importers import activations
from litenpu.importers.onnx import views
from litenpu.importers.onnx.context import PER_CHANNEL, Step
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.functions import ARGUMENT, Function

ALIGNED = Need("maps whose pixels correspond")
GATE = Need("a constant factor, a gate with one value for each channel, or functions of one map")
ONE_VALUE = Need("one constant for all channels, or functions of one map")

Operand = View | np.ndarray


@lowers("Add Sub Sum Mean", PER_CHANNEL, ALIGNED)
def addition(step: Step) -> View:
    """The sum of two maps; a constant is folded into the bias."""
    sign = -1.0 if step.node.kind == "Sub" else 1.0

    def add(first: Operand, second: Operand) -> Operand:
        if not isinstance(first, View):
            if not isinstance(second, View):
                return first + second
            return step.pointwise(second, sign, step.per_channel(second, first))
        if not isinstance(second, View):
            return step.pointwise(first, 1.0, sign * step.per_channel(first, second))
        if merged := _as_function(step, "Sub" if sign < 0 else "Add", first, second):
            return merged
        whole = ALIGNED.given(_whole(step, first, second))
        aligned = [ALIGNED.given(_aligned(step, view, whole)) for view in (first, second)]
        return View(step.builder.add(step.name, aligned[0], aligned[1], sign), whole.index)

    operands = _operands(step)
    total = _variable(reduce(add, operands))
    return step.pointwise(total, 1 / len(operands)) if step.node.kind == "Mean" else total


@lowers("Mul", PER_CHANNEL, GATE)
def product(step: Step) -> View:
    """A gate, or the activation table as for SiLU; a constant is folded into the weights."""
    first, second = sorted(_operands(step), key=lambda operand: not isinstance(operand, View))
    first = _variable(first)
    if not isinstance(second, View):
        return step.pointwise(first, step.per_channel(first, second))
    if merged := _as_function(step, "Mul", first, second):
        return merged
    whole = GATE.given(_whole(step, first, second))
    gate = second if whole is first else first
    chosen = GATE.given(views.per_channel(step.builder, whole, gate.index))
    values = GATE.given(views.realise(step.builder, step.name, gate.tensor, chosen[:, None, None]))
    return View(step.builder.gate(step.name, whole.tensor, values), whole.index)


@lowers("Div", PER_CHANNEL, ONE_VALUE)
def quotient(step: Step) -> View:
    """A constant divisor is folded into the weights; otherwise the activation table."""
    first, second = _operands(step)
    if isinstance(first, View) and not isinstance(second, View):
        return step.pointwise(first, 1 / step.per_channel(first, second))
    return _tabulated(step, first, second)


@lowers("Max Min", PER_CHANNEL, ONE_VALUE)
def extreme(step: Step) -> View:
    """A clip, or the activation table."""

    def choose(first: Operand, second: Operand) -> View:
        if isinstance(first, View) == isinstance(second, View):
            return _tabulated(step, first, second)
        view, bound = (first, second) if isinstance(first, View) else (second, first)
        limit = _number(step, _variable(view), np.asarray(bound))
        bounds = (limit, np.inf) if step.node.kind == "Max" else (-np.inf, limit)
        return step.pointwise(_variable(view), activation=activations.clip(*bounds))

    return _variable(reduce(choose, _operands(step)))


@lowers("Pow", PER_CHANNEL, ONE_VALUE, trailing=Trailing.HOST)
def power(step: Step) -> View:
    """The activation table."""
    return _tabulated(step, *_operands(step))


def _operands(step: Step) -> list[Operand]:
    """The inputs, each with as many axes as the output."""

    def widened(values: np.ndarray) -> np.ndarray:
        return values.reshape((1,) * (len(step.shape) - values.ndim) + values.shape)

    operands = [step.operand(position) for position in range(len(step.node.inputs))]
    for position, name in enumerate(step.node.inputs):
        # Broadcasting does what an Expand spells out, if another operand has the whole shape.
        producer = step.graph.producers.get(name)
        others = (x for n, x in enumerate(operands) if n != position and isinstance(x, View))
        if (
            producer
            and producer.kind == "Expand"
            and any(x.index.shape == step.shape for x in others)
        ):
            operands[position] = step.lowering.views[producer.inputs[0]]
    return [View(x.tensor, widened(x.index)) if isinstance(x, View) else x for x in operands]


def _variable(operand: Operand) -> View:
    assert isinstance(operand, View)  # A node of constants alone has been computed already.
    return operand


def _number(step: Step, view: View, values: np.ndarray) -> float:
    return ONE_VALUE.given(activations.uniform(step.per_channel(view, values)))


def _tabulated(step: Step, first: Operand, second: Operand) -> View:
    if isinstance(first, View) and isinstance(second, View):
        return ONE_VALUE.given(_as_function(step, step.node.kind, first, second))
    view = ONE_VALUE.given(next((x for x in (first, second) if isinstance(x, View)), None))
    operands = (
        ARGUMENT if isinstance(x, View) else _number(step, view, x) for x in (first, second)
    )
    return step.apply(view, Function(step.node.kind, tuple(operands)))


def _as_function(step: Step, kind: str, first: View, second: View) -> View | None:
    """Operands that are both functions of one map make another function of it."""
    common = step.lowering.common_source(first.tensor, second.tensor)
    if not common or not np.array_equal(first.index, second.index):
        return None
    source, left, right = common
    return step.apply(View(source, first.index), Function(kind, (left, right)))


def _whole(step: Step, first: View, second: View) -> View | None:
    """The operand that is not broadcast."""
    shape = np.broadcast_shapes(first.index.shape, second.index.shape)
    return next((view for view in (first, second) if view.index.shape == shape), None)


def _aligned(step: Step, view: View, whole: View) -> str | None:
    """The map of `view`, laid out as that of `whole`."""
    if view is whole or (
        step.builder.shapes[view.tensor] == step.builder.shapes[whole.tensor]
        and np.array_equal(view.index, whole.index)
    ):
        return view.tensor
    wanted = views.spread(step.builder, whole, view.index)
    return views.realise(step.builder, step.name, view.tensor, wanted)
