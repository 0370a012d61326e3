"""Products of maps, gates for each pixel and LayerNormalization."""

import numpy as np
import pytest

from litenpu import importers
from support.blocks import between_convs, snr_on_accelerator
from support.onnx_models import Net, checked, kinds

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]
SCALE, OFFSET = np.linspace(0.5, 1.5, 12), np.linspace(-0.3, 0.2, 12)


def gate(net, x, channels=1):
    return net.Sigmoid(net.conv(x, 12, channels, 3))


def along(net, x, axis):
    return net.Sigmoid(net.conv(net.ReduceMean(x, [axis]), 12, 12))


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x: net.Mul(x, net.conv(x, 12, 12, 3)),
        lambda net, x: net.Mul(net.Relu(x), gate(net, x, 12)),
        lambda net, x: net.Mul(gate(net, x), x),
        lambda net, x: net.Mul(x, net.Sigmoid(net.conv(net.ReduceMean(x, [1]), 1, 1, 7))),
        lambda net, x: net.Mul(net.Mul(x, along(net, x, 2)), along(net, x, 3)),
        lambda net, x: net.Mul(x, net.Mul(along(net, x, 2), along(net, x, 3))),
        lambda net, x: net.Mul(*net.Split(net.conv(x, 12, 24), axis=1, num_outputs=2, outputs=2)),
        lambda net, x: net.Div(x, net.Add(gate(net, x), 0.5)),
    ],
)
def test_a_product_of_maps(build, tmp_path):
    assert snr_on_accelerator(between_convs(build), tmp_path) > 25


def test_operands_of_any_size_are_balanced(tmp_path):
    gains = np.geomspace(0.1, 10, 12)[:, None, None]

    def build(net, x):
        return net.Mul(net.Mul(x, 1000 * gains), net.Div(net.conv(x, 12, 12), 1000 * gains))

    assert snr_on_accelerator(between_convs(build), tmp_path) > 25


def test_a_quantised_product_needs_no_calibration(tmp_path):
    net = Net(1, 12, 7, 10)
    x = net.stored("x", 0.03)
    factor = net.stored(net.Sigmoid(net.stored(net.conv(x, 12, 1), 0.04)), 1 / 255, -128)
    net.stored(net.Mul(x, factor), 0.03)
    assert snr_on_accelerator(net, tmp_path, calibrated=False) > 25


def test_a_last_gate_is_on_the_accelerator_and_a_product_of_scores_is_not(tmp_path):
    net = Net(1, 12, 7, 10)
    x = net.conv("x", 12, 12)
    gated, scores = net.Mul(x, gate(net, x)), net.Mul(gate(net, x, 4), gate(net, x))
    assert "Product" in kinds(checked(net.save(tmp_path, gated)))
    assert kinds(checked(net.save(tmp_path, scores))) == ["Conv"] * 3


def test_a_last_normalisation_of_an_embedding_stays_on_the_host(tmp_path):
    net = Net(1, 12, 1, 1)
    x = net.conv("x", 12, 12)
    net.Div(x, net.Sqrt(net.ReduceSum(net.Mul(x, x), [1])))
    assert importers.load(net.save(tmp_path)).interface.tail


def operator(net, x):
    return net.Transpose(
        net.LayerNormalization(net.Transpose(x, perm=LAST), SCALE, OFFSET), perm=FIRST
    )


def spelled(net, x, axis=1):
    centred = net.Sub(x, net.ReduceMean(x, [axis]))
    variance = net.ReduceMean(net.Pow(centred, 2.0), [axis])
    return net.Div(centred, net.Sqrt(net.Add(variance, 1e-6)))


def spelled_last(net, x):
    normal = spelled(net, net.Transpose(x, perm=LAST), -1)
    return net.Transpose(net.Add(net.Mul(normal, SCALE), OFFSET), perm=FIRST)


def on_tokens(net, x):
    tokens = net.Transpose(net.Reshape(x, [1, 12, 70]), perm=[0, 2, 1])
    normal = net.LayerNormalization(tokens, SCALE, OFFSET)
    return net.Reshape(net.Transpose(normal, perm=[0, 2, 1]), [1, 12, 7, 10])


def as_keras(net, x):
    mean = net.ReduceMean(x, [1])
    centred = net.Sub(x, mean)
    variance = net.ReduceMean(net.Mul(centred, centred), [1])
    factor = net.Mul(net.Reciprocal(net.Sqrt(net.Add(variance, 1e-3))), SCALE[:, None, None])
    return net.Add(net.Mul(x, factor), net.Sub(OFFSET[:, None, None], net.Mul(mean, factor)))


def by_moments(net, x):
    mean = net.ReduceMean(x, [1])
    variance = net.Sub(net.ReduceMean(net.Mul(x, x), [1]), net.Mul(mean, mean))
    return net.Div(net.Sub(x, mean), net.Sqrt(net.Add(net.Relu(variance), 1e-6)))


def pooled(net, x):
    return operator(net, net.GlobalMaxPool(x))


@pytest.mark.parametrize(
    "build", [operator, spelled, spelled_last, on_tokens, as_keras, by_moments, pooled]
)
def test_layer_norm_over_channels(build, tmp_path):
    assert snr_on_accelerator(between_convs(build), tmp_path) > 25


@pytest.mark.parametrize("faintest", [0.1, 0.0])
def test_layer_norm_of_pixels_that_differ_widely(faintest, tmp_path):
    """A blank pixel's factor is 1/√epsilon, which must not set the range of the others'."""
    net = Net(1, 12, 7, 10)
    operator(net, "x")
    strengths = np.geomspace(0.1, 1, 70, dtype=np.float32).reshape(7, 10)
    strengths[0, 0] = faintest
    samples = [sample * strengths for sample in net.samples()]
    assert snr_on_accelerator(net, tmp_path, samples) > 19


def test_layer_norm_of_channels_that_differ_widely(tmp_path):
    """One pixel of one channel dwarfs all the rest, as in trained ConvNeXts."""
    net = Net(1, 48, 7, 10)
    net.LayerNormalization(net.Transpose("x", perm=LAST), np.ones(48))
    samples = net.samples()
    for sample in samples:
        sample[0, 5, 3, 3] = 150
    assert snr_on_accelerator(net, tmp_path, samples) > 15
