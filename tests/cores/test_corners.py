"""Graphs at the edges of the scheduler and of the commands' fields."""

import numpy as np
import pytest

from litenpu.commands import Opcode
from litenpu.ir.int8_graph import Gather, Part, Upsample
from litenpu.ir.limits import MAX_REACH, MAX_SIDE
from support.corners import builder, exact, plain


@pytest.mark.parametrize("shape", [(3, 2, MAX_SIDE), (5, MAX_SIDE, 1), (70_000, 1, 1)])
def test_the_widest_the_tallest_and_a_deep_map(bench, shape):
    net = builder(*shape)
    kernel = tuple(min(3, length) for length in shape[1:])
    exact(bench, net, plain(net, "input", 2, kernel, padding=(kernel[0] // 2, kernel[1] // 2)))


@pytest.mark.parametrize("padding", [0, MAX_REACH // 2 - 4, MAX_REACH - 8])
def test_the_longest_reach(bench, padding):
    net = builder(8, 6, 3)
    window = {"dilation": (MAX_REACH // 2 - 4, 255), "padding": (padding, 255)}
    exact(bench, net, plain(net, "input", 8, (3, 2), **window))


def test_output_that_is_named_between_two_layers_that_run_together(bench):
    net = builder(3, 190, 150)
    early = plain(net, "input", 16, size=(10, 8), stride=(19, 19))
    large = plain(net, "input", 8)
    view = net.add_operator(Gather, [early], (8, 10, 8), channels=np.arange(8, dtype=np.int32))
    last = plain(net, large, 8, (3, 3), (95, 75), groups=8, stride=(2, 2))
    assert exact(bench, net, view, last).scratch_bytes == 0


def test_output_that_is_named_after_a_sum_has_replaced_it(bench):
    net = builder(8, 5, 5)
    terms = [plain(net, "input", 8) for _ in range(2)]
    total = net.add(*terms)
    first = np.arange(3, dtype=np.int32)
    views = [net.add_operator(Gather, [term], (3, 5, 5), channels=first) for term in terms]
    exact(bench, net, *views, plain(net, total, 8))


def test_parts_of_an_image_with_their_own_padding(bench):
    net = builder(3, 4, 4)
    for column in range(2):
        part = Part((0, column), (1, 2), (4, 4))
        plain(net, "input", 5, (3, 3), (4, 8), padding=(1, 1), part=part, output="whole")
    exact(bench, net, "whole")


def test_pool_whose_stride_is_too_long_to_fuse(bench):
    net = builder(8, 2, 900)
    strided = plain(net, "input", 8, size=(2, 450), stride=(1, 2))
    exact(bench, net, net.max_pool(strided, (2, 2), (1, 3), stride=(2, 200)))


@pytest.mark.parametrize("bench", ["odd"], indirect=True)
def test_pool_after_a_sum_that_must_be_split(bench):
    """A shuffle scatters the inputs of a depthwise convolution over all the planes."""
    net = builder(40, 4, 2)
    order = net.rng.permutation(40).astype(np.int32)
    shuffled = net.add_operator(Gather, ["input"], (40, 4, 2), channels=order)
    pads = np.zeros(40, np.int8)
    doubled = plain(net, shuffled, 80, (2, 2), (2, 1), groups=40, pad_value=pads)
    plan = exact(bench, net, net.max_pool(doubled, (2, 1), (1, 1), stride=(2, 1)))
    assert any(one.suspend for one in plan.decoded() if one.opcode == Opcode.CONV)


@pytest.mark.parametrize("bench", ["odd"], indirect=True)
def test_stride_so_long_that_a_groups_pixels_do_not_fit(bench):
    net = builder(5, 3, 900)
    exact(bench, net, net.max_pool("input", (3, 2), (1, 7), stride=(1, 132)))


def test_gate_loads_a_map_that_is_in_memory_only_once(bench):
    net = builder(8, 200, 160)
    plan = exact(bench, net, net.gate("input"))
    loads = [one for one in plan.decoded() if one.opcode == Opcode.LOAD_MAP and one.layer == 1]
    assert sum(one.rows * one.width for one in loads) == 200 * 160


def test_a_pixel_spread_over_a_map(bench):
    net = builder(9, 1, 2)
    plan = exact(bench, net, net.add_operator(Upsample, ["input"], (9, 33, 65), factor=(33, 33)))
    assert plan.length < 4 * 33


@pytest.mark.parametrize("bench", ["small", "unpacked"], indirect=True)
def test_the_shortest_planes_keep_their_own_parameters(bench):
    """As many as can be are in the pipeline at once."""
    net = builder(8, 1, 2)
    exact(bench, net, plain(net, "input", 200))
