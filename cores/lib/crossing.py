"""Clock-domain crossings for levels, counts and queues.

The queues stand in for Migen's AsyncFIFO, whose flags take too many levels of logic for the
accelerator's clock and which cannot tell a pipeline early enough that it is filling.
"""

from litex.soc.interconnect import stream
from migen import Cat, Mux, Signal
from migen.genlib.cdc import MultiReg

from litenpu.cores.lib.pipeline import Pipeline, Value


def synchronised(core: Pipeline, level: Value, domain: str) -> Signal:
    """One bit, two cycles of `domain` later. It must come straight from a register."""
    arrived = Signal()
    core.specials += MultiReg(level, arrived, domain)
    return arrived


class Side:
    """A clock domain, with the signal that holds everything in it at zero between runs."""

    def __init__(self, domain: str, clear: Signal) -> None:
        self.domain, self.clear = domain, clear

    def register(self, core: Pipeline, value: Value, bits: int = 1) -> Signal:
        result = Signal(bits)
        self.update(core, result, value)
        return result

    def update(self, core: Pipeline, signal: Signal, value: Value) -> None:
        clocked = getattr(core.sync, self.domain)
        clocked += signal.eq(Mux(self.clear, signal.reset, value))


class Tally(Pipeline):
    """Counts pulses on the `source` side, and shows the count on the `sink` side.

    The count crosses in Gray code, so a sample that meets a change is the old count or the new.

    Ports:
      in   pulse  1     0
      out  count  bits  1  On the source side.
      out  seen   bits  5  Two cycles of the source's clock and three of the sink's.
    """

    def __init__(self, pulse: Value, bits: int, source: Side, sink: Side) -> None:
        self.count = count = Signal(bits)
        self.seen = Signal(bits)

        # # #

        source.update(self, count, count + pulse)
        gray = source.register(self, count ^ count[1:], bits)
        arrived = Signal(bits)
        self.specials += MultiReg(gray, arrived, sink.domain)
        binary = [arrived[-1]]
        for bit in reversed(range(bits - 1)):
            binary.insert(0, binary[0] ^ arrived[bit])
        sink.update(self, self.seen, Cat(binary))


class Crossing(Pipeline):
    """A queue in block RAM, from the `writing` side to the `reading` side; an entry a cycle.

    It cannot refuse a write: the writer counts its own credits.

    Ports:
      in   push      1      any          On the writing side.
      in   data      width  any          With `push`.
      out  readable  1      any          On the reading side, as are the rest.
      in   pop       1      n            Only while `readable`.
      in   hold      1      any          Keeps `head` as it is.
      out  head      width  n + latency  The entry that was first in cycle n.
    """

    def __init__(
        self, width: int, depth: int, writing: Side, reading: Side, latency: int = 1
    ) -> None:
        self.push = Signal()
        self.data = Signal(width)
        self.readable = Signal()
        self.pop = Signal()
        self.hold = Signal()
        self.head = Signal(width)

        # # #

        bits = depth.bit_length()
        self.pushed = pushed = Tally(self.push, bits, writing, reading)
        # With the pointer's next value at hand, `pop` picks between two ready comparisons.
        current, following = Signal(bits), Signal(bits, reset=1)
        reading.update(self, current, Mux(self.pop, following, current))
        reading.update(self, following, Mux(self.pop, following + 1, following))
        more = Mux(self.pop, pushed.seen != following, pushed.seen != current)
        reading.update(self, self.readable, more)

        # The latency is spent on the address, which is far narrower than an entry.
        address = current
        for _ in range(latency - 1):
            address = reading.register(self, address, bits)
        writer, reader = self.block_ram(width, depth, writing.domain, reading.domain)
        self.comb += [
            writer.we.eq(self.push),
            writer.adr.eq(pushed.count),
            writer.dat_w.eq(self.data),
            reader.re.eq(~self.hold),
            reader.adr.eq(address),
            self.head.eq(reader.dat_r),
        ]


class StreamCrossing(Pipeline):
    """A `Crossing` whose reading side is a stream.

    Ports:
      in   push    1      any     On the writing side.
      in   data    width  any     With `push`.
      out  source  width  stream  On the reading side.
    """

    def __init__(self, width: int, depth: int, writing: Side, reading: Side) -> None:
        self.queue = queue = Crossing(width, depth, writing, reading)
        self.push, self.data = queue.push, queue.data
        self.source = source = stream.Endpoint([("data", width)])

        # # #

        self.comb += [
            queue.hold.eq(source.valid & ~source.ready),
            queue.pop.eq(queue.readable & ~queue.hold),
            source.data.eq(queue.head),
        ]
        reading.update(self, source.valid, queue.hold | queue.pop)
