"""A link that damages, drops or repeats bytes gives an error or the right answer, never another."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from litenpu.device.link import CRC_BYTES
from litenpu.errors import Error
from litenpu.sequencer import Sequencer
from litenpu.sim.simulator import Simulator
from support.links import wired
from support.socs import SYSTEMS, assert_exact, noise, tiny_program

AT = 0x300000
DATA = np.random.default_rng(0).bytes(2048)
FAULTS = {
    "flip": lambda byte, bit: [byte ^ 1 << bit],
    "drop": lambda byte, bit: [],
    "repeat": lambda byte, bit: [byte, byte],
}


def once(kind, direction, index, bit=0):
    place = direction, index
    return lambda *at: FAULTS[kind](at[2], bit) if at[:2] == place else [at[2]]


@pytest.mark.parametrize("name", ["small", "one-clock-l2"])
def test_a_checked_transfer_crosses_the_link_once(name):
    data = DATA * 4
    with Simulator(SYSTEMS[name]) as soc:
        link = wired(soc)
        link.write(AT, data)
        assert soc.machine.read(AT, len(data)) == data
        assert link.read(AT + 1, len(data) - 2) == data[1:-1]
    assert link.bus.dram_words_read == len(data) // 4 + 9  # And a word of each written burst.


def test_a_crc_reaches_the_last_word_of_a_long_range_and_of_the_dram(soc, monkeypatch):
    monkeypatch.setattr("litenpu.device.link.CRC_BYTES", CRC_BYTES // 256)
    link, at = wired(soc), soc.machine.map.memory.size - len(DATA)
    soc.write(at, DATA)
    assert link.holds(at, DATA)
    soc.write(at + len(DATA) - 1, bytes([DATA[-1] ^ 0x80]))
    assert not link.holds(at, DATA)


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("direction", ["down", "up"])
def test_one_bad_byte_in_a_transfer_is_an_error(soc, kind, direction):
    link = wired(soc, once(kind, direction, 700))
    with pytest.raises(Error, match="the link is"):
        if direction == "down":
            link.write(AT, DATA)
        else:
            soc.write(AT, DATA)
            link.read(AT, len(DATA))


def test_a_link_that_always_mangles_high_bytes_is_an_error(soc):
    soc.write(AT, DATA)
    link = wired(soc, lambda direction, _, byte: [min(byte, 0xC3) if direction == "up" else byte])
    with pytest.raises(Error, match="the link is bad"):
        link.read(AT, len(DATA))


def test_registers_are_checked_both_ways(soc):
    with pytest.raises(Error, match="cycle_limit does not read back"):
        wired(soc, once("flip", "down", 8)).set("cycle_limit", 1000)
    assert wired(soc, once("flip", "up", 3)).get("pixels") == 2
    noisy = wired(soc, lambda direction, index, byte: [byte ^ index * (direction == "up") % 256])
    with pytest.raises(Error, match="another value"):
        noisy.get("pixels")


@pytest.mark.parametrize("bit", [0, 1], ids=["no start", "a step"])
def test_a_lost_or_changed_start_never_gives_the_last_frames_outputs(soc, bit):
    program, link = tiny_program(), wired(soc)
    sequencer = Sequencer(link, program)
    sequencer.run(noise(program, 0))

    def change(address, words):
        if address == link.map.register("npu_control"):
            link.bus.spoil = once("flip", "down", link.bus.carried["down"] + 9, bit)

    link.bus.before_write = change
    with pytest.raises(Error, match="control does not read back"):
        sequencer.run(noise(program, 1))


@pytest.mark.parametrize("kind", FAULTS)
def test_a_bad_byte_anywhere_in_a_frame_never_gives_a_wrong_answer(kind, impatient, scale):
    """The program is resident, so the faults fall on the input, the registers and the results."""
    program, rng = tiny_program(), np.random.default_rng(list(FAULTS).index(kind))
    outcomes, carried = Counter(), {}
    for case in range(1 + 6 * scale):
        direction = ["up", "down"][case % 2]
        fault = case and once(kind, direction, rng.integers(carried[direction]), rng.integers(8))
        with Simulator(SYSTEMS["small"]) as soc:
            sequencer = Sequencer(soc.link(), program)
            good = sequencer.run(noise(program, 0))  # Old outputs that could pass for new ones.
            sequencer.link, frame = wired(soc, fault), None
            with suppress(Error):
                frame = sequencer.run(noise(program, 1))
        carried = carried or sequencer.link.bus.carried
        outcomes[bool(frame)] += 1
        if frame:
            assert_exact(program, noise(program, 1), frame)
            assert frame.counters["array_cycles"] == good.counters["array_cycles"]
            assert frame.cycles == pytest.approx(good.cycles, abs=100)
    assert outcomes[True] and outcomes[False]
