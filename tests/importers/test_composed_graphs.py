"""Random graphs around resizing, pixel shuffles, products and LayerNorm, against ONNX Runtime."""

import numpy as np
import pytest

from support.composed_models import ComposedNet
from support.onnx_models import checked, expected, in_int8, quantised


@pytest.mark.parametrize("seed", range(72))
def test_a_graph_agrees_with_onnx_runtime(seed, tmp_path):
    net = ComposedNet(seed)
    outputs, samples = net.grow(net.upto(4)), net.samples(8)
    path = net.save(tmp_path, *outputs)
    checked(path, samples[0])
    if seed >= 54:
        path = quantised(net.model(*outputs), samples, tmp_path)
    found = in_int8(path, samples[0], samples)
    for name, wanted in expected(path, samples[0]).items():
        assert np.linalg.norm(found[name] - wanted) <= 0.1 * np.linalg.norm(wanted)
