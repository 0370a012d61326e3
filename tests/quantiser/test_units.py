"""Arrays keep their precision whatever their units, and wherever their channels go."""

from itertools import permutations

import numpy as np
import pytest

import litenpu
from litenpu.quantiser.noise import Noise
from support.onnx_models import Net, expected

WEATHER = np.array([[101325, 20, 50], [300, 5, 10]])
SIX_SENSORS = np.array([[101325, 0, -4e-3, 3.3, 0, 1e6], [300, 1e-6, 1e-4, 0.01, 5e4, 1e3]])


def decibels(path, calibration, samples):
    """Of the saved program, on other samples than it was calibrated on."""
    litenpu.compile(path, calibration).save(saved := path.with_suffix(".npu"))
    noise = Noise()
    with litenpu.Session(litenpu.load(saved), "reference") as session:
        for x in samples:
            for name, wanted in expected(path, x).items():
                noise.add(wanted, session.run(x).outputs[name])
    return noise.decibels


def sensor_network(net, form, mean, spread):
    count = len(mean)

    def normalised(x, chosen=slice(None)):
        return net.Div(net.Sub(x, mean[chosen]), spread[chosen])

    match form:
        case "pointwise" | "padded":
            return net.conv(normalised("x"), count, 8, 3 if form == "padded" else 1)
        case "depthwise":
            return net.conv(net.conv(normalised("x"), count, count, 3, group=count), count, 8)
        case "pooled":
            pooled = net.MaxPool(net.AveragePool("x", kernel_shape=[2, 2]), kernel_shape=[2, 2])
            return net.conv(normalised(pooled), count, 8, 3)
        case "sliced":
            return net.conv(normalised(net.Slice("x", [0], [2], [1]), slice(2)), 2, 8, 3)
        case "residual":
            x = normalised("x")
            return net.conv(net.Add(x, net.Tanh(net.conv(x, count, count, 3))), count, 8)
        case "summed":
            neighbours = net.Slice("x", [1], [12], [3]), net.Slice("x", [0], [11], [3])
            return net.conv(normalised(net.Mul(net.Add(*neighbours), 0.5)), count, 8, 3)


@pytest.mark.parametrize("units", [WEATHER, SIX_SENSORS], ids=["weather", "six"])
@pytest.mark.parametrize(
    ("form", "count"),
    [
        ("pointwise", 8),
        ("padded", 8),
        ("padded", 1),
        ("depthwise", 8),
        ("pooled", 8),
        ("sliced", 8),
        ("residual", 8),
        ("summed", 8),
    ],
)
def test_maps_in_their_own_units(units, form, count, tmp_path):
    mean, spread = units[..., None, None].astype(np.float32)
    net = Net(1, len(mean), 12, 12)
    net.conv(net.Relu(sensor_network(net, form, mean, spread)), 8, 4)
    samples = [x * spread + mean for x in net.samples(count + 4)]
    assert decibels(net.save(tmp_path), samples[4:], samples[:4]) > 25


@pytest.mark.parametrize("stuck", [False, True])
def test_a_vector_in_its_own_units(stuck, tmp_path):
    mean, spread = SIX_SENSORS.astype(np.float32)
    net = Net(1, 6)
    hidden = net.Gemm(net.Div(net.Sub("x", mean), spread), net.weights(16, 6), transB=1)
    net.Gemm(net.Relu(hidden), net.weights(4, 16), transB=1)
    samples = [x * spread * np.float32([not stuck, *[1] * 5]) + mean for x in net.samples(70)]
    assert decibels(net.save(tmp_path), samples[20:], samples[:20]) > 25


def test_inner_channels_a_million_times_apart(tmp_path):
    net, gains = Net(1, 8, 12, 12), np.geomspace(1e-3, 1e3, 8)[:, None, None]
    uneven = net.Relu(net.Mul(net.conv("x", 8, 8, 3), gains))
    net.Conv(uneven, net.weights(4, 8, 1, 1) / gains)
    assert decibels(net.save(tmp_path), net.samples(8), net.samples()) > 30


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_map_joined_with_its_own_pools(order, tmp_path):
    net = Net(1, 3, 16, 16)
    x = net.conv("x", 3, 8, 3)
    parts = [x, *(net.MaxPool(x, kernel_shape=[k, k], pads=[k // 2] * 4) for k in (5, 9))]
    net.conv(net.Concat(*(parts[index] for index in order), axis=1), 24, 8)
    assert decibels(net.save(tmp_path), net.samples(8), net.samples()) > 35
