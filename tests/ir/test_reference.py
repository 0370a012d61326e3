"""The reference against the graph's definitions, spelled out with Python's own integers."""

import numpy as np
import pytest

from litenpu.ir.int8_graph import Conv, MaxPool, Requantisation
from litenpu.ir.reference import apply, convolve, requantise

WIRING = {"name": "layer", "inputs": ("x",), "output": "y"}


def conv(weights, pad_value, **fields):
    return Conv(
        **WIRING,
        weights=np.asarray(weights, np.int8),
        pad_value=np.asarray(pad_value, np.int8),
        requantisation=Requantisation.identity(len(weights)),
        **fields,
    )


@pytest.mark.parametrize("seed", range(20))
def test_convolution_follows_its_definition(seed):
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = rng.integers(1, 4, 3)
    kernel, stride, dilation, size = map(tuple, rng.integers(1, 4, (4, 2)))
    padding = tuple(rng.integers(-2, 4, 2))
    x = rng.integers(-128, 128, (groups * inputs, 5, 4)).astype(np.int8)
    weights = rng.integers(-127, 128, (groups * outputs, inputs, *kernel))
    outside = rng.integers(-128, 128, len(x))
    layer = conv(weights, outside, groups=groups, stride=stride, dilation=dilation, padding=padding)

    expected = np.zeros((len(weights), *size), int)
    for o, y, x_, i, ky, kx in np.ndindex(*expected.shape, inputs, *kernel):
        channel = o // outputs * inputs + i
        row = y * stride[0] + ky * dilation[0] - padding[0]
        column = x_ * stride[1] + kx * dilation[1] - padding[1]
        value = x[channel, row, column] if 0 <= row < 5 and 0 <= column < 4 else outside[channel]
        expected[o, y, x_] += weights[o, i, ky, kx] * int(value)
    assert np.array_equal(convolve(layer, x, size), expected)


def test_sums_beyond_the_precision_of_float32_are_exact():
    x = np.full((512, 3, 3), -127, np.int8)
    x[0, 0, 0] = -128
    sums = convolve(conv(np.full((1, 512, 3, 3), 127), np.zeros(512)), x, (1, 1))
    assert sums.item() == -127 * 127 * 4608 - 127


def test_depthwise_reads_its_own_channel():
    x = np.array([1, 5], np.int8)[:, None, None].repeat(3, 1).repeat(3, 2)
    layer = conv(np.ones((2, 1, 3, 3)), [0, 0], groups=2)
    assert apply(layer, [x], (1, 1)).ravel().tolist() == [9, 45]


@pytest.mark.parametrize(("side", "stride", "size"), [(5, 2, 3), (13, 1, 13)])
def test_max_pool_ignores_what_lies_outside(side, stride, size):
    x = np.random.default_rng(0).integers(-127, 0, (3, side, side)).astype(np.int8)
    y = apply(MaxPool(**WIRING, kernel=(2, 2), stride=(stride, stride)), [x], (size, size))
    assert y.shape == (3, size, size)
    assert np.array_equal(y[:, 0, 0], x[:, :2, :2].max(axis=(1, 2)))
    assert np.array_equal(y[:, -1, -1], x[:, -1, -1])


@pytest.mark.parametrize("with_table", [False, True])
def test_requantisation_follows_its_definition(with_table):
    rng = np.random.default_rng(1)

    def spread(bits, count):
        values = rng.integers(-(1 << bits), 1 << bits, count) >> rng.integers(0, bits, count)
        return values.astype(np.int32)

    count = 4000
    sums, bias, positive, negative = (spread(bits, count) for bits in (31, 31, 17, 17))
    shift = rng.integers(0, 16, count).astype(np.uint8)
    zero = spread(7, count).astype(np.int8)
    table = rng.permutation(256).astype(np.int8) if with_table else None
    found = requantise(
        sums[:, None, None], Requantisation(bias, shift, positive, negative, zero, table)
    )
    for c in range(count):
        v = (int(sums[c]) + int(bias[c]) + 2**31) % 2**32 - 2**31
        t = min(max((v << 12) >> 2 * int(shift[c]), -(2**24)), 2**24 - 1)
        p = t * int(negative[c] if t < 0 else positive[c])
        y = min(max((p + 2**23 >> 24) + int(zero[c]), -128), 127)
        assert found[c].item() == (table[y + 128] if with_table else y)
