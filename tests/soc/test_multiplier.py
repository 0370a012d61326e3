"""The CPU's multiplier, in the simulated SoC."""

import re
from pathlib import Path

from litenpu.sim.simulator import Simulator
from support.application import run_application
from support.socs import SYSTEMS


def signed(word):
    return word - (word >> 31 << 32)


def test_all_four_multiplications_are_right_at_the_corners(tmp_path):
    with Simulator(SYSTEMS["small"]) as soc:
        printed = run_application(soc, tmp_path, Path(__file__).with_name("multiply.c"))
    rows = [[int(word, 16) for word in row.split()] for row in re.findall("row (.*)", printed)]
    assert len(rows) == 64
    for a, b, *found in rows:
        highs = [product >> 32 for product in (signed(a) * signed(b), signed(a) * b, a * b)]
        assert found == [value % 2**32 for value in (a * b, *highs, a // b)], (a, b)
