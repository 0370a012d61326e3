"""Faults that users of other accelerators' compilers have met, each with its right result."""

import numpy as np
import onnx
import pytest

from litenpu import Error, importers
from support.onnx_models import Net, assert_same, checked, expected, in_int8


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def only(outputs):
    (values,) = outputs.values()
    return values


def test_a_max_pool_does_not_pad_with_zero(tmp_path):
    net = Net(1, 3, 5, 5)
    net.MaxPool("x", kernel_shape=[2, 2], strides=[2, 2], pads=[0, 0, 1, 1])
    path, x = net.save(tmp_path), -10 - ramp(*net.shape)
    found = in_int8(path, x)
    assert only(found).shape == (1, 3, 3, 3) and (only(found) < 0).all()
    assert_same(found, expected(path, x), 1 / 255)


@pytest.mark.parametrize("counted", [0, 1])
def test_an_average_has_its_divisor_at_the_border(counted, tmp_path):
    net = Net(1, 1, 5, 5)
    net.AveragePool("x", kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=counted)
    found = only(in_int8(net.save(tmp_path), ramp(*net.shape)))
    assert found[0, 0, -1, -1] == pytest.approx(84 / (9 if counted else 4), abs=0.15)
    assert found[0, 0, 2, 2] == pytest.approx(12, abs=0.15)


def test_a_depthwise_layer_reads_its_own_channel(tmp_path):
    net = Net(1, 2, 3, 3)
    net.Conv("x", np.ones((2, 1, 3, 3)), group=2)
    x = np.repeat([1.0, 5.0], 9).reshape(net.shape)
    assert only(in_int8(net.save(tmp_path), x)).ravel() == pytest.approx([9, 45], abs=0.1)


@pytest.mark.parametrize("zero_point", [-128, 37])
def test_padding_is_a_real_zero(zero_point, tmp_path):
    net = Net(1, 5, 4, 4)
    sums = net.Conv(net.stored("x", 1, zero_point), net.weights(3, 5, 3, 3), pads=[1] * 4)
    net.stored(sums, 0.5, 11)
    assert not only(in_int8(net.save(tmp_path), np.zeros(net.shape), [])).any()


@pytest.mark.parametrize("value", [-128, 127])
def test_sums_are_wide_enough(value, tmp_path):
    net = Net(1, 512, 3, 3)
    x = net.stored("x")
    sums = net.stored(net.Conv(x, np.ones((1, 512, 3, 3))), 512 * 9)
    path = net.save(tmp_path, sums, net.stored(net.GlobalAveragePool(x)))
    total, mean = in_int8(path, np.full(net.shape, value), []).values()
    assert total.item() == pytest.approx(value * 512 * 9, rel=1e-5)
    assert mean == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("slope", [0.01, 0.1, 0.2])
def test_a_leaky_slope_is_the_models_own(slope, groups, tmp_path):
    net = Net(1, 2, 16, 16)
    weights = np.eye(2)[..., None, None] if groups == 1 else np.ones((2, 1, 1, 1))
    step = 0.6
    net.stored(
        net.LeakyRelu(net.Conv(net.stored("x"), weights, group=groups), alpha=slope), step, -85
    )
    x = np.tile(ramp(16, 16) - 128, (1, 2, 1, 1))
    assert abs(only(in_int8(net.save(tmp_path), x, [])) - np.maximum(x, slope * x)).max() < step


@pytest.mark.parametrize("spelling", ["Gemm", "MatMul"])
def test_flattening_keeps_the_models_order(spelling, tmp_path):
    net = Net(1, 3, 2, 4)
    same = net.Conv("x", np.eye(3)[..., None, None])
    if spelling == "Gemm":
        net.Gemm(net.Flatten(same), np.eye(24), np.ones(24))
    else:
        net.Add(net.MatMul(net.Reshape(same, [1, -1]), np.eye(24)), np.ones(24))
    path = net.save(tmp_path)
    assert len(checked(path).network.operators) == 2
    assert only(in_int8(path, ramp(*net.shape))).round().tolist() == [list(range(1, 25))]


@pytest.mark.parametrize("epsilon", [1e-5, 1e-3])
def test_a_batch_norm_has_its_own_epsilon(epsilon, tmp_path):
    net = Net(1, 3, 4, 4)
    variance, ones, zeros = np.array([0, 1e-6, 1]), np.ones(3), np.zeros(3)
    same = net.Conv("x", np.eye(3)[..., None, None])
    net.BatchNormalization(same, ones, zeros, zeros, variance, epsilon=epsilon)
    path, x = net.save(tmp_path), net.samples(1)[0]
    (conv,) = checked(path).network.operators
    assert conv.weights.sum(axis=(1, 2, 3)) == pytest.approx((variance + epsilon) ** -0.5)
    assert_same(in_int8(path, x), expected(path, x), 0.02)


@pytest.mark.parametrize(("rows", "kernel", "pad"), [(1, 2, 0), (3, 4, 0), (1, 4, 1)])
def test_an_average_over_more_than_its_padded_map_is_refused(tmp_path, rows, kernel, pad):
    net = Net(1, 2, rows, 6)
    window = {"kernel_shape": [kernel] * 2, "strides": [2, 2], "pads": [pad] * 4}
    net.conv(net.AveragePool("x", count_include_pad=1, **window), 2, 2)
    with pytest.raises(Error, match=r"AveragePool.*does not fit"):
        importers.load(net.save(tmp_path))


@pytest.mark.parametrize("fill", [0.0, 1.5])
@pytest.mark.parametrize(("top", "bottom"), [(-5, 2), (-4, 3), (6, -5)])
def test_a_pad_may_crop_every_row(tmp_path, top, bottom, fill):
    net = Net(1, 2, 4, 4)
    net.conv(net.Pad(net.conv("x", 2, 2), [0, 0, top, 0, 0, 0, bottom, 0], fill), 2, 2, 3)
    path, (x,) = net.save(tmp_path), net.samples(1)
    (found,) = in_int8(path, x).values()
    weights, bias = (onnx.numpy_helper.to_array(each) for each in net.constants[-2:])
    only_fill = Net(1, 2, 4 + top + bottom, 4)
    only_fill.Conv("x", weights, bias, pads=[1] * 4)
    (wanted,) = expected(only_fill.save(tmp_path), np.full(only_fill.shape, fill, "f")).values()
    np.testing.assert_allclose(found, wanted, atol=0.05)
