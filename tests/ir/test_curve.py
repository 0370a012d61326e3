"""The wide activation's definition, on values worked out by hand."""

import numpy as np
import pytest

from litenpu.ir.curve import LOW_BITS, SEGMENTS, Curve


def curve(shift, zero_point=0, low=0):
    """100 at u = 0, rising by 50 over that segment; −7 far below, and u itself far above."""
    base, rise = np.full(SEGMENTS, -7, np.int32), np.zeros(SEGMENTS, np.int32)
    base[32], rise[32] = 100, 50
    shift, zero_point, low = np.broadcast_arrays(np.atleast_1d(shift), zero_point, low)
    through = (np.arange(SEGMENTS) > 32).astype(np.uint8)
    return Curve(base, rise, through, shift.astype("i1"), zero_point.astype("i1"), low.astype("u1"))


def test_the_function_is_interpolated_flat_or_passed_through():
    u = np.array([-100_000, -1, 0, 32, 63, 64, 100_000])
    assert curve(0).function(u).tolist() == [-7, -7, 100, 125, 149, 256, 400_000]


@pytest.mark.parametrize(
    ("shift", "zero_point", "wanted"),
    [
        (-2, 0, [-7, 100, 127]),
        (0, -128, [-128, -103, 127]),
        (1, 3, [2, 16, 127]),
        (13, 0, [0, 0, 12]),
    ],
)
def test_each_channel_has_its_scale_and_zero_point(shift, zero_point, wanted):
    assert curve(shift, zero_point)(np.array([[[-1, 0, 100_000]]])).ravel().tolist() == wanted


def test_a_low_channel_holds_what_rounding_took_from_its_twin():
    u = np.arange(64, 8000)
    high, low = curve([2 + LOW_BITS, 2], low=[0, 1])(np.stack([u, u])[:, None]).astype(int)
    np.testing.assert_array_equal((high << LOW_BITS) + low, [u >> 2])
