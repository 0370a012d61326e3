"""The accelerator's way to DRAM, in the whole SoC, on ports wider and narrower than a beat."""

import random
import struct

import pytest

from litenpu.commands import Opcode, Region, Transfer
from litenpu.registers import Fault
from litenpu.sim.simulator import Simulator
from litenpu.soc.memory import IN_FLIGHT
from support.socs import SYSTEMS, finish, start_step

SOURCE, TARGET = 0x200000, 0x300000


@pytest.fixture(scope="module", params=["small", "xc7z100", "ulx3s", "one-clock-l2"])
def soc(request):
    with Simulator(SYSTEMS[request.param]) as simulator:
        yield simulator


def transfer(soc, opcode, address, size):
    config, link = soc.machine.system.config, soc.link()
    link.set("window_end", 2**32 - 64)
    link.set("cycle_limit", 1_000_000)
    beats, width = size // config.beat_bytes, size // config.channels
    command = Transfer(opcode=opcode, region=Region.INPUT, offset=address, beats=beats, width=width)
    start_step(link, command, config)
    return finish(link)


def copy(soc, size, source=SOURCE, target=TARGET):
    assert transfer(soc, Opcode.LOAD_MAP, source, size) is Fault.NONE
    assert transfer(soc, Opcode.STORE, target, size) is Fault.NONE


def flush(soc):
    if soc.machine.system.l2_cache_size:
        assert "not found" not in soc.type("flush_l2_cache")


def cpu_reads(soc, address, size):
    dump = soc.type(f"mem_read {soc.machine.map.memory.base + address:#x} {size}")
    rows = [line.split("  ")[1] for line in dump.splitlines() if line.startswith("0x")]
    return bytes.fromhex("".join(rows))


def test_cpu_sees_preloaded_bytes_in_order_after_the_dma_moved_them(soc):
    soc.write(SOURCE, bytes(range(64)))
    soc.write(TARGET, b"\xee" * 64)
    assert cpu_reads(soc, TARGET, 64) == b"\xee" * 64
    copy(soc, 64)
    if soc.machine.system.l2_cache_size:
        assert cpu_reads(soc, TARGET, 64) == b"\xee" * 64
    flush(soc)
    assert cpu_reads(soc, TARGET, 64) == bytes(range(64))


def test_dma_sees_bytes_that_the_cpu_wrote_in_order(soc):
    soc.write(SOURCE, bytes(64))
    for index, word in enumerate(struct.unpack("<16I", bytes(range(64)))):
        soc.type(f"mem_write {soc.machine.map.memory.base + SOURCE + 4 * index:#x} {word:#x}")
    flush(soc)
    copy(soc, 64)
    assert soc.read(TARGET, 64) == bytes(range(64))


@pytest.mark.parametrize("beats", [1, 3, IN_FLIGHT - 1, IN_FLIGHT, IN_FLIGHT + 1, 600])
def test_copies_cross_banks_and_spare_their_neighbours(soc, beats):
    beat = soc.machine.system.config.beat_bytes
    data, guard = random.Random(beats).randbytes(beats * beat), b"\xa5" * 128
    source, target = SOURCE - beat, TARGET - 3 * beat
    soc.write(source, data)
    soc.write(target - len(guard), guard + bytes(len(data)) + guard)
    copy(soc, len(data), source, target)
    assert soc.read(target - len(guard), len(data) + 2 * len(guard)) == guard + data + guard
    assert soc.link().get("write_beats") == beats


def test_addresses_past_the_dram_are_refused_and_do_not_wrap(soc):
    size = soc.machine.map.memory.size
    soc.write(TARGET, b"\x5a" * 64)
    assert transfer(soc, Opcode.STORE, size + TARGET, 64) is Fault.WRITE_OUTSIDE
    assert soc.read(TARGET, 64) == b"\x5a" * 64
    assert transfer(soc, Opcode.LOAD_MAP, size, 64) is Fault.READ_OUTSIDE
    assert transfer(soc, Opcode.LOAD_MAP, size - 64, 64) is Fault.NONE


@pytest.mark.parametrize("opcode", [Opcode.LOAD_MAP, Opcode.STORE])
def test_long_transfers_use_most_of_the_ports_bandwidth(soc, opcode):
    system = soc.machine.system
    size = 1 << 17
    assert transfer(soc, opcode, SOURCE, size) is Fault.NONE
    ratio = system.sys_clk_freq / (system.npu_clk_freq or system.sys_clk_freq)
    per_cycle = size / (soc.link().get("cycles") * ratio)
    peak = min(system.config.beat_bytes, 64 if system.dram.bits == 64 else 2)
    print(f"{per_cycle:.2f} of {peak} bytes a system cycle")
    assert 0.85 * peak < per_cycle <= peak
