"""With the accelerator's clock never stopped, as on a board."""

from contextlib import closing
from dataclasses import replace

import pytest

from litenpu.device.backend import Mode
from litenpu.sim.backend import SimBackend
from support.socs import SYSTEMS, assert_exact, noise, tiny_program

IDLE_CYCLES = 50_000
"""Long enough for any counter of up to 16 bits that runs on to wrap round."""


@pytest.mark.parametrize("name", ["small", "doubled"])
def test_frames_are_exact_and_the_counters_stand_still_between_them(name):
    system = replace(SYSTEMS[name], stops_idle_clock=False)
    program = tiny_program(system.config)
    with closing(SimBackend(program, system=system)) as backend:
        machine, link = backend.simulator.machine, backend.simulator.link()
        for seed, mode in enumerate([Mode.QUEUE, Mode.STEP, Mode.QUEUE]):
            values = noise(program, seed)
            frame = backend.run(values, mode)
            assert_exact(program, values, frame)
            status = link.get("status"), link.get("cycles")
            machine.run(IDLE_CYCLES)
            assert (link.get("status"), link.get("cycles")) == status
        assert status[1] == frame.cycles
        ratio = system.npu_clk_freq / system.sys_clk_freq
        assert machine.npu_cycles == pytest.approx(ratio * machine.cycles, abs=2)
