"""Maps with 12 bits, from the quantiser to the Verilog."""

import pytest

from litenpu.quantiser.twins import wide_of
from support.twinned import READERS, WRITERS, quantised, twinned


@pytest.mark.parametrize("reader", READERS)
def test_exact(bench, reader):
    for writer in WRITERS:
        sketch, wide = twinned(writer, reader)
        _, graph = quantised(sketch, {wide}, wide)
        assert wide_of(wide) in graph.tensors
        bench.assert_exact(graph, sketch.rng)
