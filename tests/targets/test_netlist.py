"""Synthesis keeps the behaviour: the netlist runs on Yosys's models of the Xilinx primitives."""

from dataclasses import replace

import numpy as np
import pytest

from litenpu.config import CONFIGS
from litenpu.cores.accelerator import verilog
from litenpu.sim.cache import cached
from litenpu.targets.xilinx.synthesis import SYNTHESISE
from litenpu.targets.xilinx.yosys import ACCELERATOR
from litenpu.util.tools import run_tool
from support.bench import Bench, Conditions
from support.random_graphs import Builder

SYNTHESIS = f"{SYNTHESISE} -top {ACCELERATOR} -noiopad -noclkbuf"
# Yosys has no model of the block RAM, so the two steps that map memories are left out.
SCRIPT = f"""
read_verilog core.v
{SYNTHESIS} -run :map_memory
{SYNTHESIS} -run fine:check
# Verilator 5.006 settles this model's carry vector too late, so it is written out bit by bit.
techmap -map +/xilinx/cells_sim.v t:CARRY4
opt_clean -purge
splitnets
write_verilog -noattr netlist.v
write_file -a netlist.v +/xilinx/cells_sim.v
"""


def netlist(config):
    def make(folder):
        (folder / "core.v").write_text(verilog(config))
        run_tool(["yosys", "-q", "-p", SCRIPT], folder)

    return (
        cached("netlist", [SCRIPT, verilog(config)], "Synthesising", make) / "netlist.v"
    ).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [1, 2])
def test_the_small_netlist_runs_a_network_exactly(ratio):
    config, rng = replace(CONFIGS["small"], clock_ratio=ratio), np.random.default_rng(3)
    text = netlist(config)
    assert text.count("DSP48E1 #(") == 32 + 8  # A lane and a requantiser.
    assert text.count(".OPMODE(7'h15)") == 24  # Three in four add their neighbour's cascade.

    builder = Builder(rng, (3, 9, 11))
    first = builder.conv("input", outputs=12, groups=1, same=True)
    depthwise = builder.conv(first, outputs=12, groups=12, same=True)
    last = builder.max_pool(builder.add(depthwise, first))
    graph = builder.graph(first, depthwise, last)
    bench = Bench(config, text)
    outputs = bench.assert_exact(graph, rng, Conditions(stall_percent=10, stall_cycles=3))
    bench.close()
    assert all(len(np.unique(values)) > 10 for values in outputs.values())
