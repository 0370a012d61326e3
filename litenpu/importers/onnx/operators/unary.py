"""Operators that work on each value by itself."""

import numpy as np

from litenpu.importers import activations
from litenpu.importers.onnx.context import PER_CHANNEL, Step
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.float_graph import Activation
from litenpu.ir.functions import ARGUMENT, Function

INFERENCE = Need("inference mode")


@lowers("Relu LeakyRelu")
def rectifier(step: Step) -> View:
    """A slope, applied before the sum is rounded."""
    slope = 0.0 if step.node.kind == "Relu" else step.attribute("alpha", 0.01)
    return step.pointwise(step.view(), activation=Activation(slope=slope))


@lowers("PRelu", PER_CHANNEL)
def parametric_rectifier(step: Step) -> View:
    """A slope for each channel."""
    slope = step.per_channel(step.view(), step.constant(1))
    return step.pointwise(step.view(), activation=Activation(slope=slope))


@lowers("Clip")
def clip(step: Step) -> View:
    """The saturation of the output's range."""
    bounds = step.constant(1, -np.inf, "min").item(), step.constant(2, np.inf, "max").item()
    low, high = (x * np.inf if abs(x) >= np.finfo(np.float32).max else x for x in bounds)
    return step.pointwise(step.view(), activation=activations.clip(low, high))


@lowers("Abs Celu Elu Gelu HardSigmoid HardSwish Mish Selu Softplus Softsign Tanh")
def activation(step: Step) -> View:
    """The activation table."""
    return step.apply(
        step.view(), Function(step.node.kind, (ARGUMENT,), tuple(step.node.attributes.items()))
    )


@lowers("Swish")
def swish(step: Step) -> View:
    """The activation table."""
    gate = Function("Sigmoid", (Function("Mul", (ARGUMENT, step.attribute("alpha", 1.0))),))
    return step.apply(step.view(), Function("Mul", (ARGUMENT, gate)))


@lowers(
    "Sigmoid Atan Ceil Cos Erf Exp Floor Log Reciprocal Round Sign Sin Sqrt ThresholdedRelu",
    trailing=Trailing.HOST,
)
def function(step: Step) -> View:
    """The activation table."""
    return activation(step)


@lowers("Neg")
def negation(step: Step) -> View:
    """Folded into the weights."""
    return step.pointwise(step.view(), -1.0)


@lowers("BatchNormalization", INFERENCE, PER_CHANNEL)
def batch_norm(step: Step) -> View:
    """Folded into the weights."""
    INFERENCE.check(not step.attribute("training_mode") and len(step.node.outputs) == 1)
    view = step.view()
    terms = [step.constant(position) for position in (1, 2, 3, 4)]
    spatial = (1,) * (view.index.ndim - 1 - terms[0].ndim)
    terms = [step.per_channel(view, term.reshape(term.shape + spatial)) for term in terms]
    epsilon = step.attribute("epsilon", 1e-5)
    return View(step.builder.batch_norm(step.name, view.tensor, terms, epsilon), view.index)


@lowers("Dropout", INFERENCE)
def dropout(step: Step) -> View:
    """Nothing."""
    INFERENCE.check(not step.constant(2, False))
    return step.view()
