"""Performance counters and the trace of the units."""

from migen import Cat, If, Signal

from litenpu.cores.lib.pipeline import Pipeline, Value
from litenpu.registers import TRACE_DEPTH, TRACE_TIME_BITS


class Counter(Pipeline):
    """`value` counts the cycles of `event` since `restart`. Latency: two cycles."""

    def __init__(self, event: Value, restart: Value) -> None:
        self.value = value = Signal(32)
        self.sync += If(restart, value.eq(0)).Elif(self.register(event), value.eq(value + 1))


class Trace(Pipeline):
    """Records the `cycle` of every change in `busy`, after dropping the first `skip` of them.

    Ports: `length` counts the changes since `restart`; `valid`, `address` and `entry` write a RAM.
    """

    def __init__(self, busy: list[Signal], cycle: Signal, restart: Signal, skip: Signal) -> None:
        now = self.register(Cat(busy))
        changed = self.wire(now != self.register(now))
        self.length = Counter(changed, restart)
        kept = self.register(self.length.value - self.register(skip), 33)
        self.valid = self.register(self.delay(changed, 2) & (kept < TRACE_DEPTH))
        self.address = self.register(kept, (TRACE_DEPTH - 1).bit_length())
        self.entry = self.register(Cat(cycle[:TRACE_TIME_BITS], self.delay(now, 2)))
