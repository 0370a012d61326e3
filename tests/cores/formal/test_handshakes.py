"""Each core beside its rules. Queues, commands and addresses are cut short, for the solver."""

from pathlib import Path

import pytest
from migen import Record, Signal
from migen.genlib.cdc import MultiReg

from litenpu.commands import INDEX_BITS, Command, Unit
from litenpu.config import Config
from litenpu.cores.control import command_fetch, command_queue
from litenpu.cores.control.ports import SETTINGS, Ports
from litenpu.cores.dma import memory_port
from litenpu.cores.lib import block
from litenpu.cores.lib.crossing import Side, StreamCrossing
from support import formal

CONFIG = Config(pixels=2, channels=4, banks=3, bank_depth=64, weight_depth=32, beat_vectors=2)
ADDRESS_BITS = 4
CONSTANTS = {
    "ADDRESS_BITS": ADDRESS_BITS,
    "INDEX_BITS": INDEX_BITS,
    "INDEX_OFFSET": command_fetch.INDEX_OFFSET,
}


@pytest.fixture
def check(tmp_path):
    def run(core, rules, steps, ports, **options):
        rules = Path(__file__).with_name(f"{rules}.sv")
        formal.check(tmp_path, core, dict(block.leaves(ports)), rules, steps, **CONSTANTS | options)

    return run


@pytest.fixture
def shrink(monkeypatch):
    def change(module, **constants):
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)
        return constants

    for module in ("control.ports", "dma.memory_port", "control.command_fetch"):
        monkeypatch.setattr(f"litenpu.cores.{module}.address_bits", lambda _: ADDRESS_BITS)
    return change


def fields(record):
    return {name: getattr(record, name) for name, *_ in record.layout}


def stream(endpoint):
    return {"valid": endpoint.valid, "ready": endpoint.ready} | fields(endpoint.payload)


def test_clock_crossing(check):
    width, depth = 3, 2
    core = StreamCrossing(width, depth, Side("sys", 0), Side("npu", 0))
    specials = core.queue.pushed._fragment.specials
    (synchroniser,) = (one for one in specials if isinstance(one, MultiReg))
    ports = {"push": core.push, "data": core.data, "gray": synchroniser.i}
    ports |= {"valid": core.source.valid, "ready": core.source.ready, "head": core.source.data}
    check(core, "crossing", 32, ports, WIDTH=width, DEPTH=depth)


def test_memory_port(check, shrink):
    constants = shrink(memory_port, READS_IN_FLIGHT=2)
    outside, settings, running = Ports(CONFIG), Record(SETTINGS), Signal()
    core = memory_port.MemoryPort(CONFIG, outside, settings, running, Signal(INDEX_BITS))
    ports = fields(settings) | {"running": running, "written": outside.written}
    ports |= {n: stream(getattr(outside, n)) for n in ("read_address", "read_data", "write")}
    ports |= {n: stream(getattr(core, n)) for n in ("fetch_address", "fetch_data", "load", "store")}
    ports |= {"load_answered": core.load_valid, "quiet": core.quiet}
    ports |= {"read_outside": core.reads.outside, "write_outside": core.writes.outside}
    check(core, "memory_port", 12, ports, steady=fields(settings), **constants)


def test_command_fetch(check, shrink):
    constants = shrink(command_fetch, COMMAND_BYTES=16, WORDS=2, QUEUE_COMMANDS=2, COUNT_BITS=2)
    constants["BEATS"] = 16 // CONFIG.beat_bytes
    settings, command, finished = Record(SETTINGS), Signal(64), [Signal(2) for _ in Unit]
    core = command_fetch.CommandFetch(CONFIG, settings, command, finished)
    ports = fields(settings) | {"command": command, "finished": finished}
    ports |= {"address": stream(core.address), "data": stream(core.data)}
    ports |= {n: getattr(core, n) for n in ("word", "push", "unknown", "complete", "idle")}
    check(core, "command_fetch", 20, ports, steady=fields(settings), **constants)


def test_command_queue(check, shrink):
    constants = shrink(command_queue, WORDS=8)
    inputs = {"readable": Signal(), "head": Signal(command_queue.WORD_BITS)}
    inputs["finished"] = [Signal(2) for _ in Unit]
    core = command_queue.CommandQueue(CONFIG, Command, **inputs)
    command = core.command
    ports = {n: getattr(core, n) for n in ("pop", "start", "done")}
    ports |= {"busy": core.progress.busy, "waits": core.progress.waits}
    ports["after"] = [command.after_loads, command.after_computes, command.after_stores]
    check(core, "command_queue", 28, inputs | ports | {"index": core.index}, **constants)
