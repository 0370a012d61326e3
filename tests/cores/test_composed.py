"""The operators that the compiler composes from others, from an ONNX file to the Verilog."""

import pytest

import litenpu
from support.composed_models import ComposedNet


@pytest.mark.parametrize("first", range(len(ComposedNet.KINDS)), ids=ComposedNet.KINDS)
def test_exact(bench, first, scale, tmp_path):
    for seed in range(first, 3 * scale * len(ComposedNet.KINDS), len(ComposedNet.KINDS)):
        net = ComposedNet(seed)
        path, samples = net.save(tmp_path, *net.grow(1)), net.samples()
        program = litenpu.compile(path, samples, bench.config)
        values = program.quantise(program.interface.input.to_map(samples[0]))
        bench.assert_exact(program.graph, net.rng, values=values)
