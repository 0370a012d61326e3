"""Joins the accelerator's memory streams to native LiteDRAM ports of any width.

A beat wider than the port becomes several accesses. A narrower one takes an access of its own,
with byte enables on a write, so nothing is held back or cached and every read sees memory.
"""

from litedram.common import LiteDRAMNativePort
from litedram.frontend.dma import LiteDRAMDMAReader
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Array, Cat, If, Replicate, Signal, log2_int

from litenpu.cores.control.ports import Ports

IN_FLIGHT = 32
"""Accesses under way on a port: enough to cover the latency of a row miss."""


class Splitter(LiteXModule):
    """Turns each beat address on `sink` into the addresses of the port's words on `source`.

    `source.part` is the word's place in a wide beat, and `source.lane` a narrow beat's place in
    the word. `last` marks the end of each beat. No latency; one word a cycle.
    """

    def __init__(self, sink: stream.Endpoint, beat_bits: int, port: LiteDRAMNativePort) -> None:
        self.parts = max(beat_bits // port.data_width, 1)
        self.lanes = max(port.data_width // beat_bits, 1)
        part_bits, lane_bits = log2_int(self.parts), log2_int(self.lanes)
        self.source = source = stream.Endpoint(
            [("address", port.address_width), ("part", part_bits or 1), ("lane", lane_bits or 1)]
        )

        final = source.part == self.parts - 1
        self.comb += [
            source.valid.eq(sink.valid),
            source.last.eq(final),
            sink.ready.eq(source.ready & final),
        ]
        if part_bits:
            self.comb += source.address.eq(Cat(source.part, sink.address))
            self.sync += If(source.valid & source.ready, source.part.eq(source.part + 1))
        elif lane_bits:
            self.comb += Cat(source.lane, source.address).eq(sink.address)
        else:
            self.comb += source.address.eq(sink.address)


def _skid(core: LiteXModule, source: stream.Endpoint) -> stream.PipeReady:
    """The crossbar's `ready` comes late in its cycle, so it stops here. This adds no latency."""
    skid = stream.PipeReady(source.description)
    core.comb += source.connect(skid.sink)
    return skid


def _slices(word: Signal, count: int) -> Array:
    bits = len(word) // count
    return Array(word[bits * index : bits * (index + 1)] for index in range(count))


class Reader(LiteXModule):
    """Answers `ports.read_address` on `ports.read_data`, in order, at one port word a cycle."""

    def __init__(self, ports: Ports, port: LiteDRAMNativePort) -> None:
        answer = ports.read_data
        self.skid = _skid(self, ports.read_address)
        self.splitter = splitter = Splitter(self.skid.source, len(answer.data), port)
        # The crossbar ignores `rdata.ready`; this reader reserves room for every answer.
        self.dma = dma = LiteDRAMDMAReader(port, fifo_depth=IN_FLIGHT)
        self.comb += splitter.source.connect(dma.sink, keep={"valid", "ready", "address"})

        if splitter.lanes == 1:
            self.joiner = joiner = stream.Converter(port.data_width, len(answer.data))
            self.comb += [dma.source.connect(joiner.sink), joiner.source.connect(answer)]
            return
        request = splitter.source
        self.lanes = lanes = stream.SyncFIFO([("lane", len(request.lane))], IN_FLIGHT)
        self.comb += [
            lanes.sink.valid.eq(request.valid & request.ready),
            lanes.sink.lane.eq(request.lane),
            lanes.source.ready.eq(answer.valid & answer.ready),
            dma.source.connect(answer, keep={"valid", "ready"}),
            answer.data.eq(_slices(dma.source.data, splitter.lanes)[lanes.source.lane]),
        ]


class Writer(LiteXModule):
    """Writes `ports.write` at one port word a cycle, and pulses `ports.written`.

    Each DRAM bank works in order, so once a crossbar port has accepted a write, any later read
    sees it. That is not so behind LiteDRAM's own converters, which is why none is used.
    """

    def __init__(self, ports: Ports, port: LiteDRAMNativePort) -> None:
        self.skid = _skid(self, ports.write)
        beat = self.skid.source.data
        self.splitter = splitter = Splitter(self.skid.source, len(beat), port)
        request, lanes = splitter.source, splitter.lanes
        bits = len(beat) // splitter.parts
        # The crossbar ignores `wdata.valid`, so data is queued together with its command.
        self.fifo = fifo = stream.SyncFIFO([("data", bits), ("lane", len(request.lane))], IN_FLIGHT)

        enables = [Replicate(fifo.source.lane == lane, bits // 8) for lane in range(lanes)]
        self.comb += [
            port.cmd.valid.eq(request.valid & fifo.sink.ready),
            port.cmd.we.eq(1),
            port.cmd.addr.eq(request.address),
            request.ready.eq(port.cmd.ready & fifo.sink.ready),
            fifo.sink.valid.eq(request.valid & port.cmd.ready),
            fifo.sink.data.eq(_slices(beat, splitter.parts)[request.part]),
            fifo.sink.lane.eq(request.lane),
            fifo.source.connect(port.wdata, keep={"valid", "ready"}),
            port.wdata.data.eq(Replicate(fifo.source.data, lanes)),
            port.wdata.we.eq(Cat(*enables)),
        ]
        self.sync += ports.written.eq(request.valid & request.ready & request.last)
