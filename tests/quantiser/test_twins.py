"""Maps with 12 bits, for each kind of writer and reader."""

import pytest

from litenpu.ir.float_graph import LINEAR, RELU, Activation
from litenpu.ir.functions import SILU
from support.twinned import READERS, WRITERS, decibels, twinned


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("writer", WRITERS)
def test_twins_keep_what_a_spike_would_drown(writer, reader):
    sketch, wide = twinned(writer, reader)
    assert decibels(sketch, {wide}, wide) > decibels(sketch, set(), wide) + 5


@pytest.mark.parametrize("activation", [LINEAR, RELU, Activation(0.1), Activation(function=SILU)])
def test_twins_follow_any_activation(activation):
    sketch, wide = twinned("dense", "pointwise", activation)
    assert decibels(sketch, {wide}, wide) > decibels(sketch, set(), wide) + 5
