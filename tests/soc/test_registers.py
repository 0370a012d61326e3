import re
from pathlib import Path

import pytest

from litenpu.commands import Convolve, Opcode
from litenpu.registers import Fault
from litenpu.sequencer import ABORT, BUSY, DONE, START, STEP
from litenpu.sim.simulator import Simulator
from litenpu.soc.manual import reference
from support.socs import SMALL, SYSTEMS, finish, start_step

IGNORED = 4
ENDLESS = Convolve(kernel_width=60000, kernel_height=60000)


@pytest.fixture(scope="module")
def soc():
    with Simulator(SYSTEMS["small"]) as simulator:
        yield simulator


def test_the_page_is_up_to_date():
    page = Path(__file__).parents[2] / "docs/registers.md"
    assert page.read_text() == reference(), "python -m litenpu.soc.manual > docs/registers.md"


def test_the_page_gives_the_offsets_of_a_built_soc(soc):
    built = {n[4:]: at for n, at in soc.machine.map.registers.items() if n.startswith("npu_")}
    listed = re.findall(r"(?m)^\| (0x\w+)[^|]*\| `(\w+)`", reference().split("## The camera")[0])
    assert len(listed) == len(built) - 31
    for offset, name in listed:
        assert built[name] - built["control"] == int(offset, 16), name


def test_registers_keep_the_offsets_that_programs_know(soc):
    built = soc.machine.map.registers
    known = {"format_version": 0x58, "beat_vectors": 0x70, "command0": 0x74, "ev_enable": 0xFC}
    assert {name: built[f"npu_{name}"] - built["npu_control"] for name in known} == known


def test_the_command_words_read_back_until_a_reset():
    with Simulator(SYSTEMS["small"]) as soc:
        link, names = soc.link(), [f"command{n}" for n in range(32)]
        values = [0x9E3779B1 * (n + 1) % 2**32 for n in range(32)]
        link.set("command0", *values)
        assert [link.get(name) for name in names] == values
        soc.type("reboot")
        link.set("command0", Opcode.CONV)
        assert [link.get(name) for name in names] == [Opcode.CONV, *[0] * 31]
        link.set("cycle_limit", 200)  # The words from before would loop for far longer.
        link.set("control", START | STEP)
        assert finish(link) is Fault.NONE


def test_a_second_start_is_flagged_and_an_abort_ends_the_run(soc):
    link = soc.link()
    link.set("ev_pending", 1)
    start_step(link, ENDLESS, SMALL)
    assert link.get("status") == BUSY
    link.set("control", START)
    assert (link.get("status"), link.get("ev_pending")) == (BUSY | IGNORED, 0)
    link.set("control", ABORT)
    assert finish(link) is Fault.ABORTED
    assert link.get("ev_pending") == 1

    start_step(link, Convolve(), SMALL)
    assert finish(link) is Fault.NONE
    assert link.get("status") == DONE


def test_a_reboot_in_mid_run_leaves_a_working_accelerator(soc):
    start_step(soc.link(), ENDLESS, SMALL)
    assert "Initializing SDRAM" in soc.type("reboot")
    assert soc.link().get("status") == 0
    assert soc.type("npu_selftest").split() == ["PASS"]
