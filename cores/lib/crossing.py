"""Counts and queues that cross between the clock domains.

They stand in for Migen's AsyncFIFO, whose flags take too many levels of logic for the
accelerator's clock and which cannot tell a pipeline early enough that it is filling.
"""

from migen import Cat, Mux, Signal
from migen.genlib.cdc import MultiReg

from litenpu.cores.lib.pipeline import Pipeline, Value


class Side:
    """A clock domain, with the signal that holds everything in it at zero between runs."""

    def __init__(self, domain: str, clear: Signal) -> None:
        self.domain, self.clear = domain, clear

    def register(self, core: Pipeline, value: Value, bits: int = 1, reset: int = 0) -> Signal:
        result = Signal(bits, reset=reset)
        self.update(core, result, value)
        return result

    def update(self, core: Pipeline, signal: Signal, value: Value) -> None:
        clocked = getattr(core.sync, self.domain)
        clocked += signal.eq(Mux(self.clear, signal.reset, value))


class Tally(Pipeline):
    """`count` counts the cycles of `pulse`; `seen` follows it on the other side, in Gray code.

    Latency: two cycles of `source` and three of `sink`.
    """

    def __init__(self, pulse: Value, bits: int, source: Side, sink: Side) -> None:
        self.count = count = Signal(bits)
        source.update(self, count, count + pulse)
        arrived = Signal(bits)
        gray = source.register(self, count ^ count[1:], bits)
        self.specials += MultiReg(gray, arrived, sink.domain)
        binary = [arrived[-1]]
        for bit in reversed(range(bits - 1)):
            binary.insert(0, binary[0] ^ arrived[bit])
        self.seen = sink.register(self, Cat(binary), bits)


class Crossing(Pipeline):
    """A queue in block RAM. It cannot refuse a write: the writer counts its own credits.

    Ports: `push` and `data` on the writing side. On the other, `pop` while `readable`, and the
    head of that cycle is in `head` `latency` cycles later, as long as `hold` is low.
    Throughput: an entry a cycle on each side.
    """

    def __init__(
        self, width: int, depth: int, writing: Side, reading: Side, latency: int = 1
    ) -> None:
        self.push, self.data = Signal(), Signal(width)
        self.pop, self.hold = Signal(), Signal()
        bits = depth.bit_length()
        self.pushed = Tally(self.push, bits, writing, reading)
        current, following = Signal(bits), Signal(bits, reset=1)
        reading.update(self, current, Mux(self.pop, following, current))
        reading.update(self, following, Mux(self.pop, following + 1, following))
        seen = self.pushed.seen
        self.readable = reading.register(self, Mux(self.pop, seen != following, seen != current))

        address = current
        for _ in range(latency - 1):
            address = reading.register(self, address, bits)
        writer, reader = self.block_ram(width, depth, writing.domain, reading.domain)
        self.comb += [
            writer.we.eq(self.push),
            writer.adr.eq(self.pushed.count),
            writer.dat_w.eq(self.data),
            reader.re.eq(~self.hold),
            reader.adr.eq(address),
        ]
        self.head = reader.dat_r
        self._reading = reading

    def as_stream(self, ready: Value) -> Signal:
        """Pops as a stream's source does, and returns the `valid` that goes with `head`."""
        valid = Signal()
        self.comb += [self.hold.eq(valid & ~ready), self.pop.eq(self.readable & ~self.hold)]
        self._reading.update(self, valid, self.hold | self.pop)
        return valid
