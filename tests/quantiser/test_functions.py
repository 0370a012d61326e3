"""Activations with a function: curves, and the tables that remain."""

import numpy as np
import pytest

from litenpu.ir.float_graph import Activation, FixedScale
from litenpu.ir.functions import ARGUMENT, MISH, SIGMOID, SILU, SQUARE, TANH, Function
from litenpu.packing import table
from litenpu.quantiser import calibrate, quantise
from support.sketch import Sketch, error_in_steps

HARD_SWISH = Function("HardSwish", (ARGUMENT,))
EVERY_BYTE = np.arange(-128, 128).astype(np.int8).reshape(1, 16, 16)


def sweep(activation, reaches, **scales):
    """A channel for each reach of the argument: its requantisation, and its error in steps."""
    sketch = Sketch((1, 16, 16))
    weights = np.reshape(reaches, (-1, 1, 1, 1)) / 128
    name = sketch.conv(len(weights), weights=weights, activation=activation)
    sketch.conv(1, weights=1 / weights.swapaxes(0, 1))
    network = sketch.network(name, scales={"x": FixedScale(1, 0), **scales})
    graph = quantise(network, calibrate(network, [EVERY_BYTE.astype(np.float32)]))
    return graph.operators[0].requantisation, error_in_steps(network, graph, EVERY_BYTE)


@pytest.mark.parametrize("reach", [0.05, 1, 6, 100])
@pytest.mark.parametrize(
    "function", [SIGMOID, TANH, SILU, MISH, HARD_SWISH, SQUARE, Function("Gelu", (ARGUMENT,))]
)
def test_a_curve_is_within_a_step_for_every_input(function, reach):
    requantisation, error = sweep(Activation(function=function), [reach / 3, reach])
    assert requantisation.curve
    assert error < 1


@pytest.mark.parametrize("reach", [129, 300, 3000])
def test_a_curve_reaches_beyond_the_usual_arguments(reach):
    assert sweep(Activation(function=SILU), [reach])[1] < 1


@pytest.mark.parametrize("slope", [0.0, 0.01, -0.5])
def test_a_slope_and_a_clip_come_before_the_curve(slope):
    assert sweep(Activation(slope, -0.7, 1.5, TANH), [100])[1] < 1.5


@pytest.mark.parametrize("function", [SILU, HARD_SWISH])
def test_layers_with_one_function_share_their_table(function):
    first, second = (sweep(Activation(function=function), [reach])[0] for reach in (5, 45))
    assert first.curve.shift != second.curve.shift
    assert np.array_equal(table(first), table(second))


def test_a_function_that_is_not_smooth_keeps_the_table():
    requantisation, _ = sweep(Activation(function=Function("Sin", (ARGUMENT,))), [90])
    assert requantisation.table is not None


def test_a_prescribed_scale_keeps_the_table_which_is_spent_where_the_function_changes():
    requantisation, error = sweep(
        Activation(function=SIGMOID), [100], conv0=FixedScale(1 / 256, -128)
    )
    assert len(set(requantisation.table)) > 100
    assert error < 2.5


def test_uneven_channels_round_silu_keep_their_precision():
    sketch, gains = Sketch((3, 16, 16)), np.geomspace(0.3, 30, 16).reshape(-1, 1, 1, 1)
    weights = sketch.rng.normal(size=(16, 3, 3, 3)) / 5
    sketch.conv(16, 3, weights=weights * gains, activation=Activation(function=SILU))
    sketch.conv(16, 3, groups=16, weights=sketch.rng.normal(size=(16, 1, 3, 3)) / gains)
    assert sketch.decibels() > 30
