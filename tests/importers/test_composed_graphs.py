"""Graphs around resizing, pixel shuffles, products and LayerNorm, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest

from support.composed_models import ComposedNet
from support.onnx_models import checked, expected, in_int8, quantised


def assert_close(path, samples):
    found = in_int8(path, samples[0], samples)
    for name, wanted in expected(path, samples[0]).items():
        assert np.linalg.norm(found[name] - wanted) <= 0.1 * np.linalg.norm(wanted)


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
def test_an_export_of_pytorch_needs_no_host(exporter):
    path = Path(__file__).with_name("exports") / f"composed-{exporter}.onnx"
    interface = checked(path).interface
    assert not interface.tail
    assert_close(
        path, list(np.random.default_rng(0).random((4, *interface.input.shape), np.float32))
    )


@pytest.mark.parametrize("seed", range(72))
def test_a_random_graph_agrees_with_onnx_runtime(seed, tmp_path):
    net = ComposedNet(seed)
    outputs, samples = net.grow(net.upto(4)), net.samples(8)
    path = net.save(tmp_path, *outputs)
    checked(path, samples[0])
    if seed >= 54:
        path = quantised(net.model(*outputs), samples, tmp_path)
    assert_close(path, samples)
