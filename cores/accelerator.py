"""The whole accelerator: joins its two clock domains."""

from functools import cache
from typing import Any

from litex.gen import LiteXModule
from litex.gen.genlib.misc import WaitTimer
from migen import ClockDomainsRenamer, If, Module, Mux, ResetInserter, Signal
from migen.genlib.cdc import MultiReg

from litenpu.commands import Unit
from litenpu.config import Config
from litenpu.cores.control.command_fetch import COUNT_BITS, QUEUE_COMMANDS, CommandFetch
from litenpu.cores.control.counters import Counter, Trace
from litenpu.cores.control.ports import INDEX_BITS, WORD_BITS, WORDS, Ports
from litenpu.cores.control.supervisor import Supervisor
from litenpu.cores.dma.load import CREDIT_BITS, DATA_LATENCY, QUEUE_BEATS
from litenpu.cores.dma.memory_port import MemoryPort
from litenpu.cores.lib import block
from litenpu.cores.lib.crossing import Crossing, Side, Tally
from litenpu.cores.lib.pipeline import Pipeline, Value, any_of
from litenpu.cores.units import Units
from litenpu.registers import TRACE_DEPTH, Fault

FLUSH_CYCLES = 127
"""Longer than any pipeline, whose valid bits have no reset."""
DEADLOCK_CYCLES = 1023
"""Longer than a finished command takes to make room for another."""


class Monitor(Pipeline):
    """Follows a run in the accelerator's clock: when to clear, the counters and the watchdogs."""

    def __init__(self, enable: Signal) -> None:
        self.enable = enable
        self.restart = self.register(enable & ~self.register(enable))
        # Late enough for the crossings to have seen the other side's cleared counts.
        self.clear = Signal(reset=1)
        stopped = self.wire(~(enable & self.register(enable)))
        self.sync += self.clear.eq(stopped)
        (self.clear_units,) = block.copies(self, stopped, 1)
        self.flush = WaitTimer(FLUSH_CYCLES)
        self.flushed = Signal()
        self.comb += self.flush.wait.eq(~enable)
        self.sync += self.flushed.eq(self.flush.done & ~enable)

    def watch(self, units: Units, fetch_idle: Signal, cycle_limit: Signal, skip: Signal) -> None:
        waits = units.queues[Unit.COMPUTE].waits
        events = {
            "cycles": self.enable,
            "array_cycles": units.engine.tap_valid,
            "load_wait": waits[Unit.LOAD],
            "store_wait": waits[Unit.STORE] & ~waits[Unit.LOAD],
        }
        # Restarting takes the first cycle, so every event is counted one later.
        self.counters = {n: Counter(self.register(e), self.restart) for n, e in events.items()}
        self.submodules += list(self.counters.values())
        cycles = self.counters["cycles"].value
        busy = [queue.busy for queue in units.queues]
        self.trace = Trace(busy, cycles, self.restart, skip)

        blocked = [self.register(any_of(queue.waits)) for queue in units.queues]
        self.stuck = WaitTimer(DEADLOCK_CYCLES)
        self.comb += self.stuck.wait.eq(self.register(fetch_idle & any_of(blocked) & ~any_of(busy)))
        limit = self.register(cycle_limit)
        expired = self.register(cycles == limit) & self.register(limit != 0)
        self.timeout, self.deadlock = Signal(), Signal()
        self.sync += [
            self.timeout.eq((self.timeout | expired & ~self.delay(self.clear, 3)) & ~self.clear),
            self.deadlock.eq(self.stuck.done),
        ]
        oldest = units.queues[0].oldest
        for stage, queue in enumerate(units.queues[1:]):
            other = queue.oldest
            for _ in range(2 * stage):  # With a reset: a shift-register LUT would be too slow.
                earlier, other = other, Signal(len(other))
                self.sync += other.eq(earlier)
            older = self.register(other < oldest)
            oldest = self.register(Mux(older, self.register(other), self.register(oldest)))
        self.oldest = Signal(INDEX_BITS, reset_less=True)
        self.sync += If(self.restart, self.oldest.eq(0)).Elif(
            self.enable & ~oldest[-1], self.oldest.eq(oldest)
        )


class Core(Pipeline):
    """Fetch, supervision and the memory window run in "sys"; the units run in "npu".

    Between them pass Gray-coded counts, single levels, and values that stand still while the other
    side uses them.
    """

    def __init__(self, config: Config) -> None:
        self.ports = ports = Ports(config)
        flushed = Signal()
        self.supervisor = supervisor = Supervisor(ports, flushed)
        settings = supervisor.settings
        self.monitor = monitor = _in_npu(Monitor(self._level(supervisor.enable, "npu")))
        self.comb += flushed.eq(self._level(monitor.flushed, "sys"))
        system = Side("sys", supervisor.clear)

        def npu() -> Side:
            return Side("npu", monitor.clear)

        finished = [Signal(COUNT_BITS) for _ in Unit]
        self.fetch = fetch = ResetInserter()(
            CommandFetch(config, settings, ports.control.command_word, finished)
        )
        self.memory = memory = MemoryPort(config, ports, settings, supervisor.running, fetch.index)
        commands = [Crossing(WORD_BITS, QUEUE_COMMANDS * WORDS, system, npu()) for _ in Unit]
        self.submodules += commands
        self.load_requests = Crossing(len(memory.load.payload), QUEUE_BEATS, npu(), system)
        self.load_data = Crossing(8 * config.beat_bytes, QUEUE_BEATS, system, npu(), DATA_LATENCY)
        self.stores = Crossing(len(memory.store.payload), QUEUE_BEATS, npu(), system)
        self.written = Tally(ports.written, CREDIT_BITS, system, npu())
        units = Units(
            config, commands, self.load_requests, self.load_data, self.stores, self.written.seen
        )
        self.units = _in_npu(ResetInserter(["sys"])(units))
        monitor.watch(
            units, self._level(fetch.idle, "npu"), settings.cycle_limit, settings.trace_skip
        )

        self.comb += [
            units.reset_sys.eq(monitor.clear_units),
            fetch.reset.eq(~supervisor.running),
            ports.status.command_index.eq(fetch.stepped),
            fetch.address.connect(memory.fetch_address),
            memory.fetch_data.connect(fetch.data),
            self.load_data.push.eq(memory.load_valid),
            self.load_data.data.eq(ports.read_data.data),
        ]
        for crossing, sink in ((self.load_requests, memory.load), (self.stores, memory.store)):
            self.comb += [
                sink.valid.eq(crossing.as_stream(sink.ready)),
                sink.payload.raw_bits().eq(crossing.head),
            ]
        for unit, crossing in zip(Unit, commands, strict=True):
            tally = Tally(units.queues[unit].done, COUNT_BITS, npu(), system)
            self.submodules += tally
            self.comb += [
                crossing.push.eq(fetch.push[unit]),
                crossing.data.eq(fetch.word),
                finished[unit].eq(tally.seen),
            ]

        aborted = Signal()
        self.sync += aborted.eq(ports.status.busy & (aborted | ports.control.abort))
        faults = {
            Fault.UNKNOWN_COMMAND: (fetch.unknown, fetch.index),
            Fault.READ_OUTSIDE: (memory.reads.outside, memory.reads.index),
            Fault.WRITE_OUTSIDE: (memory.writes.outside, memory.writes.index),
            Fault.DEADLOCK: (self._level(monitor.deadlock, "sys"), None),
            Fault.TIMEOUT: (self._level(monitor.timeout, "sys"), None),
            Fault.ABORTED: (aborted, None),
        }
        supervisor.watch(fetch.complete, memory.quiet, faults, monitor.oldest)
        self._report()

    def _report(self) -> None:
        ports, status, trace = self.ports, self.ports.status, self.monitor.trace
        restart = ports.control.start & ~status.busy
        self.read_beats = Counter(ports.read_data.valid & ports.read_data.ready, restart)
        self.write_beats = Counter(ports.written, restart)
        counters = self.monitor.counters | {
            "read_beats": self.read_beats,
            "write_beats": self.write_beats,
            "trace_length": trace.length,
        }
        self.comb += [getattr(status, name).eq(counter.value) for name, counter in counters.items()]

        writer, reader = self.block_ram(32, TRACE_DEPTH, "npu", "sys")
        self.comb += [
            writer.we.eq(trace.valid),
            writer.adr.eq(trace.address),
            writer.dat_w.eq(trace.entry),
            reader.re.eq(1),
            reader.adr.eq(ports.control.trace_index),
            status.trace_entry.eq(self.register(reader.dat_r)),
        ]

    def _level(self, level: Value, domain: str) -> Signal:
        arrived = Signal()
        self.specials += MultiReg(level, arrived, domain)
        return arrived


def _in_npu(core: Module) -> Any:
    return ClockDomainsRenamer("npu")(core)


@cache
def definition(config: Config) -> block.Definition:
    core = Core(config)
    return block.define(core, "litenpu_core", core.ports.signals())


def verilog(config: Config) -> str:
    """The modules that `Accelerator` places; the top one is `litenpu_core`."""
    return "".join(text for _, text in sorted(definition(config.gateware).sources.items()))


class Accelerator(LiteXModule):
    """The accelerator behind its `ports`, in the clock domains "sys" and "npu".

    With a `clock_ratio` of 2 there is also "dsp", which rises with every edge of "npu" and needs
    no reset. Reset the other two together. The design's sources must include `verilog(config)`.
    """

    def __init__(self, config: Config) -> None:
        self.ports = Ports(config)
        signals = list(self.ports.signals().values())
        self.specials += block.Placed(definition(config.gateware), signals)
