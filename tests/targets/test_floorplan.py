from itertools import count, pairwise

import pytest

import litenpu
from litenpu.targets.lattice.floorplan import Site, place

ROW = [Site("RAM", x, 0, "A") for x in range(12)]


def chain(blocks):
    """A port, then blocks in a row, joined by a gate and by more and more registers."""
    cells, bits = {}, count(2)

    def cell(name, kind, **connections):
        cells[name] = {"type": kind, "attributes": {}, "connections": connections}

    clock, port = [next(bits)], [next(bits)]
    bus = port
    for number in range(blocks):
        for stage in range(number):
            cell(f"ff{number}.{stage}", "TRELLIS_FF", DI=bus, Q=(bus := [next(bits)]), CLK=clock)
        cell(f"lut{number}", "LUT4", A=bus, B=["0"], Z=(bus := [next(bits)]))
        cell(f"ram{number}", "RAM", D=bus, Q=(bus := [next(bits)]))
    cell("stray", "LUT4", A=[next(bits)], Z=[next(bits)])
    return {"ports": {"in": {"bits": port}}, "cells": dict(sorted(cells.items(), reverse=True))}


def columns(module, blocks):
    sites = [module["cells"][f"ram{n}"]["attributes"]["BEL"] for n in range(blocks)]
    return [int(site.removeprefix("X").removesuffix("/Y0/A")) for site in sites]


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_lie_side_by_side_from_the_pins_on(seed):
    place(module := chain(8), ROW, (12, 0), seed)
    assert columns(module, 8) == list(range(11, 3, -1))


def test_a_full_chip_gives_each_block_its_own_site():
    place(module := chain(12), ROW, (-1, 0), 1)
    assert all(left < right for left, right in pairwise(columns(module, 12)))


def test_too_many_blocks_are_refused():
    with pytest.raises(litenpu.Error, match="needs 13 of RAM, and the chip has 12"):
        place(chain(13), ROW, (0, 0), 1)
