"""The Verilog equals the reference, under random stalls, clock ratios and power-up state."""

import numpy as np
import pytest

from support.random_graphs import random_graph, random_layer


def run_cases(bench, make, count, **options):
    for case in range(count):
        rng = np.random.default_rng([case, bench.config.macs])
        try:
            bench.assert_exact(make(rng), rng, **options)
        except Exception as error:
            error.add_note(f"case {case} on {bench.config.name}")
            raise


@pytest.mark.parametrize(
    ("bench", "count"),
    [("small", 300), ("odd", 60), ("unpacked", 60), ("xc7z100", 40)],
    indirect=["bench"],
)
def test_layers(bench, count, scale):
    run_cases(bench, random_layer, count * scale)


@pytest.mark.parametrize(
    ("bench", "count"),
    [("small", 100), ("odd", 10), ("unpacked", 15), ("xc7z100", 15)],
    indirect=["bench"],
)
def test_graphs(bench, count, scale):
    run_cases(bench, random_graph, count * scale)


def test_graphs_a_command_at_a_time(bench, scale):
    run_cases(bench, random_graph, 20 * scale, step=True)
