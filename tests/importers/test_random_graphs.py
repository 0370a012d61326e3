import numpy as np
import pytest

from support.onnx_models import checked, expected, in_int8, quantised
from support.random_models import RandomNet


def assert_close(path, samples):
    found = in_int8(path, samples[0], samples)
    for name, wanted in expected(path, samples[0]).items():
        assert np.linalg.norm(found[name] - wanted) <= 0.1 * np.linalg.norm(wanted)


@pytest.mark.parametrize("seed", range(100))
def test_a_random_graph_agrees_with_onnx_runtime(seed, tmp_path):
    net = RandomNet(seed)
    path = net.save(tmp_path, *net.grow(2 + seed % 8))
    samples = net.samples()
    checked(path, samples[0])
    assert_close(path, samples)


@pytest.mark.parametrize("seed", range(200, 240))
def test_a_quantised_random_graph_agrees_with_onnx_runtime(seed, tmp_path):
    net = RandomNet(seed)
    model, samples = net.model(*net.grow(1 + seed % 6)), net.samples()
    assert_close(quantised(model, samples, tmp_path, net.pick("QInt8", "QUInt8")), samples)
