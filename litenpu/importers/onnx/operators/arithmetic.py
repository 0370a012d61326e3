"""Element-wise operators of two or more operands."""

from functools import reduce

import numpy as np

from litenpu.importers import activations
from litenpu.importers.onnx.context import BEFORE_WEIGHTS, PER_CHANNEL, Step
from litenpu.importers.onnx.operators.broadcasting import ALIGNED, added, broadcast, multiplied
from litenpu.importers.onnx.operators.reductions import as_variance
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.functions import ARGUMENT, RECIPROCAL, Function

ONE_VALUE = Need("one constant for all channels, or functions of one map")

Operand = View | np.ndarray


@lowers("Add Sub Sum Mean", PER_CHANNEL, ALIGNED, BEFORE_WEIGHTS)
def addition(step: Step) -> View:
    """The sum of two maps; a constant is folded into the bias."""
    sign = -1.0 if step.node.kind == "Sub" else 1.0

    def add(first: Operand, second: Operand) -> Operand:
        if not isinstance(first, View):
            if not isinstance(second, View):
                return first + second
            second = broadcast(step, second, first.shape)
            return step.pointwise(second, sign, step.per_channel(second, first))
        if not isinstance(second, View):
            first = broadcast(step, first, second.shape)
            return step.pointwise(first, 1.0, sign * step.per_channel(first, second))
        merged = _as_function(step, "Sub" if sign < 0 else "Add", first, second)
        return merged or as_variance(step) or added(step, first, second, sign)

    operands = _operands(step)
    total = _variable(reduce(add, operands))
    return step.pointwise(total, 1 / len(operands)) if step.node.kind == "Mean" else total


@lowers("Mul", PER_CHANNEL, ALIGNED, BEFORE_WEIGHTS)
def product(step: Step) -> View:
    """A gate, a product of maps, or an activation such as SiLU; a constant joins the weights."""
    first, second = sorted(_operands(step), key=lambda operand: not isinstance(operand, View))
    first = _variable(first)
    if not isinstance(second, View):
        first = broadcast(step, first, second.shape)
        return step.pointwise(first, step.per_channel(first, second))
    return _as_function(step, "Mul", first, second) or multiplied(step, first, second)


@lowers("Div", PER_CHANNEL, ONE_VALUE, ALIGNED, BEFORE_WEIGHTS)
def quotient(step: Step) -> View:
    """A product with the divisor's reciprocal, or an activation."""
    first, second = _operands(step)
    if isinstance(first, View) and not isinstance(second, View):
        return step.pointwise(first, 1 / step.per_channel(first, second))
    if not (isinstance(first, View) and isinstance(second, View)):
        return _tabulated(step, first, second)
    if merged := _as_function(step, "Div", first, second):
        return merged
    BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node))
    return multiplied(step, first, step.part("reciprocal").apply(second, RECIPROCAL))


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
