"""Each operator in int8 against float. Errors are in steps of the output."""

import numpy as np
import pytest

from litenpu.errors import Error
from litenpu.ir import float_graph as ops
from litenpu.ir.float_graph import RELU, Activation, FixedScale
from litenpu.ir.functions import SIGMOID
from litenpu.ir.numbers import WEIGHT_LIMIT
from litenpu.ir.reference import convolve, evaluate
from litenpu.quantiser import calibrate, quantise
from support.sketch import Sketch, calibrated, error_in_steps

EVERY_BYTE = np.arange(-128, 128).astype(np.int8).reshape(1, 16, 16)


@pytest.mark.parametrize("slope", [0.0, 0.01, 0.1, 0.2, -0.5, np.float32([0.03, 1.5])])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_slope_is_exact_for_every_input(slope, groups):
    sketch = Sketch((2, 16, 16))
    weights = np.eye(2)[:, :, None, None] if groups == 1 else np.ones((2, 1, 1, 1))
    sketch.conv(2, groups=groups, weights=weights, activation=Activation(slope))
    network = sketch.network(scales={"x": FixedScale(0.1, 100)})
    stored = EVERY_BYTE.repeat(2, 0)
    graph = quantise(network, calibrate(network, [(stored - np.float32(100)) * 0.1]))
    assert graph.operators[0].requantisation.table is None
    assert error_in_steps(network, graph, stored) < 0.6


@pytest.mark.parametrize(
    ("activation", "tabled"),
    [(Activation(0.0, high=0.6), False), (Activation(low=-0.3, high=0.7), True)],
)
def test_a_clip_holds_beside_a_wider_tensor(activation, tabled):
    """The padded convolution makes both parts of the concatenation share a zero point."""
    sketch = Sketch((3, 6, 6))
    clipped = sketch.conv(4, activation=activation)
    sketch.put(ops.Concat, (8, 6, 6), clipped, sketch.conv(4, source="x"))
    network = sketch.network(clipped, sketch.conv(2, 3))
    graph, error = calibrated(network, sketch.samples())
    assert (graph.operators[0].requantisation.table is not None) == tabled
    assert len(set(graph.operators[-1].pad_value)) == 1
    assert error < 3


@pytest.mark.parametrize("zero_point", [-128, 37])
@pytest.mark.parametrize("groups", [1, 6])
def test_padding_is_the_zero_point(zero_point, groups):
    sketch = Sketch((6, 5, 5))
    name = sketch.conv(6, 3, groups=groups)
    scales = {"x": FixedScale(0.1, zero_point), name: FixedScale(0.02, -9)}
    graph = quantise(sketch.network(scales=scales), None)
    assert (evaluate(graph, np.full((6, 5, 5), zero_point, np.int8))[name] == -9).all()


@pytest.mark.parametrize(("groups", "outside"), [(1, [7.0] * 6), (6, [-9, 0, 1, 2, 3, 9])])
def test_a_pad_value_beyond_the_calibrated_range(groups, outside):
    sketch = Sketch((6, 5, 5))
    sketch.conv(6, 3, groups=groups, pad_value=np.float32(outside))
    graph, error = calibrated(sketch.network(), sketch.samples())
    assert groups > 1 or len(set(graph.operators[0].pad_value)) == 1
    assert error < 2


@pytest.mark.parametrize(("divisors", "parts"), [([3] * 5, 1), ([2, 3, 3, 3, 2], 9)])
def test_an_average_has_its_divisor_at_the_border(divisors, parts):
    sketch = Sketch((1, 5, 5))
    both = (np.int32(divisors),) * 2
    sketch.put(ops.AveragePool, (1, 5, 5), kernel=(3, 3), padding=(1, 1), divisors=both)
    graph, error = calibrated(sketch.network(), [np.arange(25, dtype=np.float32).reshape(1, 5, 5)])
    assert len(graph.operators) == parts
    assert error < 0.6


@pytest.mark.parametrize("side", [7, 600])
@pytest.mark.parametrize("value", [-128, 127])
def test_a_global_average_of_extremes_is_exact(side, value):
    sketch = Sketch((1, side, side))
    divisors = (np.int32([side]),) * 2
    name = sketch.put(ops.AveragePool, (1, 1, 1), kernel=(side, side), divisors=divisors)
    graph = quantise(sketch.network(scales=dict.fromkeys(("x", name), FixedScale(0.5, -77))), None)
    assert evaluate(graph, np.full((1, side, side), value, np.int8))[name].item() == value


@pytest.mark.parametrize("seed", range(25))
def test_a_transposed_convolution_is_its_phases(seed):
    rng = np.random.default_rng(seed)
    kernel, stride, dilation = rng.integers(1, 5, (3, 2))
    full = 3 * stride + (kernel - 1) * dilation + 1
    padding, groups = rng.integers(0, 2, 2), int(rng.choice([1, 2, 6]))
    sketch = Sketch((6, 4, 4), seed)
    sketch.put(
        ops.ConvTranspose,
        (6, *(full - 2 * padding + rng.integers(0, stride))),
        weights=rng.normal(size=(6, 6 // groups, *kernel)),
        bias=rng.normal(size=6),
        groups=groups,
        stride=tuple(stride.tolist()),
        dilation=tuple(dilation.tolist()),
        padding=tuple(padding.tolist()),
    )
    assert calibrated(sketch.network(), sketch.samples())[1] < 2


@pytest.mark.parametrize("ratio", [1, 1.37, -0.31, 0.013, 400])
def test_an_add_matches_the_ratio_of_its_scales(ratio):
    sketch = Sketch((4, 8, 8))
    shuffled = sketch.put(ops.Gather, (4, 8, 8), channels=np.int32([1, 2, 3, 0]))
    sketch.put(ops.Add, (4, 8, 8), "x", shuffled, weights=[[1] * 4, [ratio] * 4], bias=0.5)
    assert calibrated(sketch.network(), sketch.samples())[1] < 1


def test_an_add_finds_an_exact_pair_of_weights():
    sketch = Sketch((1, 2, 2))
    name = sketch.put(ops.Add, (1, 2, 2), "x", "x", weights=[[1], [-31 / 97]])
    graph = quantise(sketch.network(scales=dict.fromkeys(("x", name), FixedScale(1, 0))), None)
    assert graph.operators[0].weights.ravel().tolist() == [97, -31]


@pytest.mark.parametrize("activation", [Activation(function=SIGMOID), RELU, ops.LINEAR])
def test_a_gate_stays_a_valid_weight(activation):
    sketch = Sketch((4, 3, 3))
    weights = sketch.rng.normal(size=(4, 4, 3, 3)) / 6
    gate = sketch.put(ops.Conv, (4, 1, 1), weights=weights, activation=activation)
    sketch.put(ops.Gate, (4, 3, 3), "x", gate, bias=0.25)
    graph, error = calibrated(sketch.network(), sketch.samples())
    assert error < 3
    lowest = np.where(weights[0] > 0, -128, 127).astype(np.int8)
    assert evaluate(graph, lowest)[gate].min() >= -WEIGHT_LIMIT


@pytest.mark.parametrize(("weight", "bias"), [(1e-12, 5.0), (0.0, -3.0), (0.0, 0.0), (1e9, 1e-9)])
def test_no_bias_overflows_a_sum(weight, bias):
    sketch = Sketch((512, 3, 3))
    sketch.put(ops.Conv, (1, 1, 1), weights=np.full((1, 512, 3, 3), weight), bias=bias)
    samples = [np.full((512, 3, 3), value, np.float32) for value in (-1, 1)]
    graph, error = calibrated(sketch.network(), samples)
    (conv,) = graph.operators
    worst = convolve(conv, np.full((512, 3, 3), -128, np.int8), (1, 1)).item()
    assert abs(worst) + abs(conv.requantisation.bias.item()) < 2**31
    assert error < 1


def test_a_sum_too_long_for_32_bits_is_refused():
    sketch = Sketch((1, 1500, 1500))
    divisors = (np.int32([1500]),) * 2
    name = sketch.put(ops.AveragePool, (1, 1, 1), kernel=(1500, 1500), divisors=divisors)
    with pytest.raises(Error, match="averagepool0: a sum of 2,250,000 terms could overflow"):
        quantise(sketch.network(scales=dict.fromkeys(("x", name), FixedScale(1, 0))), None)
