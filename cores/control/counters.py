"""Performance counters and the trace of the units."""

from migen import Cat, If, Signal, log2_int

from litenpu.cores.lib.pipeline import Pipeline, Value, Write
from litenpu.registers import TRACE_DEPTH, TRACE_TIME_BITS


class Counter(Pipeline):
    """Counts the cycles of an event.

    Ports:
      in   event    1   0
      in   restart  1   1
      out  value    32  2
    """

    def __init__(self, event: Value, restart: Value) -> None:
        self.value = value = Signal(32)

        # # #

        happened = self.register(event)
        self.sync += If(restart, value.eq(0)).Elif(happened, value.eq(value + 1))


def new_trace_write() -> Write:
    valid, address, entry = Signal(), Signal(log2_int(TRACE_DEPTH)), Signal(32)
    return Write(valid, address, entry)


class Trace(Pipeline):
    """Makes an entry for every change in which units are busy.

    Ports:
      in   busy     len(busy)  0
      in   cycle    32         3       The time to note.
      in   restart  1          any
      in   skip     32         steady  Entries to drop before the first one kept.
      out  length   32         3       The entries since `restart`, kept or not.
      out  write    Write      4       To a RAM of TRACE_DEPTH entries.
    """

    def __init__(self, busy: list[Signal], cycle: Signal, restart: Signal, skip: Signal) -> None:
        self.length = Signal(32)
        self.write = new_trace_write()

        # # #

        now = self.register(Cat(busy))
        changed = self.wire(now != self.register(now))
        self.changes = Counter(changed, restart)
        self.drive(self.length, self.changes.value)
        # An entry to be dropped has a negative number, which compares as a large one.
        number = self.register(self.length - self.register(skip), 33)
        # A change is counted two cycles later, and `number` is then still the count before it.
        now, changed = self.delay(now, 2), self.delay(changed, 2)
        self.drive(self.write.valid, self.register(changed & (number < TRACE_DEPTH)))
        self.drive(self.write.address, self.register(number, len(self.write.address)))
        self.drive(self.write.data, self.register(Cat(cycle[:TRACE_TIME_BITS], now)))
