"""Lays a picture out as the accelerator reads it, and writes it in bursts."""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Cat, Constant, If, Mux, Record, Replicate, Signal, log2_int

from litenpu.config import ALIGNMENT, PIXEL_BYTES
from litenpu.cores.camera.settings import SIDE_BITS
from litenpu.cores.camera.stage import PIXEL
from litenpu.cores.lib.pipeline import Value

BEAT = [("data", 8 * ALIGNMENT)]
BEAT_SHIFT = log2_int(ALIGNMENT)
ADDRESS_BITS = 32 - BEAT_SHIFT
"""Addresses count beats."""
LANE_BITS = log2_int(ALIGNMENT // PIXEL_BYTES)
BURST_BEATS = 16
"""Each burst turns the DRAM's bus round, which holds up the accelerator's reads."""


def fill_pixel(settings: Record) -> Value:
    return Cat(Replicate(settings.fill, 3), Constant(0, 8))


class Packer(LiteXModule):
    """Packs one picture into beats, a pixel a cycle, those of the gaps included.

    The first beat is the one that holds `picture_start`. All pixels outside the picture get the
    fill level.

    Ports:
      in   settings  Record  steady
      in   sink      PIXEL   stream  `last` ends each row.
      out  source    BEAT    stream  A cycle after a beat's last pixel.
      out  done      1       any     The last beat has been taken. High until a reset.
    """

    def __init__(self, settings: Record) -> None:
        self.converter = stream.Converter(8 * PIXEL_BYTES, 8 * ALIGNMENT)
        self.sink = sink = stream.Endpoint(PIXEL)
        self.source = self.converter.source
        self.done = Signal()

        # # #

        pixel = self.converter.sink
        lane = Signal(LANE_BITS)  # The next pixel's place in its beat.
        rows = Signal(SIDE_BITS)
        gap = Signal.like(settings.picture_gap)  # Pixels to fill before the next row.
        begun, ended, filling = Signal(), Signal(), Signal()
        self.comb += [
            ended.eq(rows == settings.picture_height),
            filling.eq(Mux(begun, gap != 0, lane != settings.picture_start[:LANE_BITS])),
            pixel.data.eq(fill_pixel(settings)),
            If(ended, pixel.valid.eq(lane != 0))
            .Elif(filling, pixel.valid.eq(1))
            .Else(pixel.valid.eq(sink.valid), pixel.data.eq(sink.rgb), sink.ready.eq(pixel.ready)),
            self.done.eq(ended & ~pixel.valid & ~self.source.valid),
        ]
        self.sync += If(
            pixel.valid & pixel.ready,
            lane.eq(lane + 1),
            If(gap != 0, gap.eq(gap - 1)),
            If(sink.ready, begun.eq(1)),
            If(sink.ready & sink.last, rows.eq(rows + 1), gap.eq(settings.picture_gap)),
        )


class BurstWriter(LiteXModule):
    """Writes beats to consecutive addresses, one a cycle, once a burst's worth is waiting.

    Ports:
      in   load     1                    0       Sets the addresses. Only while `empty`.
      in   start    ADDRESS_BITS         0       With `load`: the first address.
      in   stop     ADDRESS_BITS         0       With `load`: the address to stop at.
      out  full     1                    1       It has been reached; further beats are dropped.
      in   sink     BEAT                 stream
      in   flush    1                    any     Sends what waits, however little.
      out  write    ADDRESS_BITS + BEAT  stream
      in   written  1                    0       A pulse for each beat, once later reads are sure to
                                                 see it.
      out  empty    1                    1       Memory holds every beat.
    """

    def __init__(self) -> None:
        self.load = Signal()
        self.start = Signal(ADDRESS_BITS)
        self.stop = Signal(ADDRESS_BITS)
        self.full = Signal()
        self.sink = sink = stream.Endpoint(BEAT)
        self.flush = Signal()
        self.write = write = stream.Endpoint([("address", ADDRESS_BITS), *BEAT])
        self.written = Signal()
        self.empty = Signal()

        # # #

        self.fifo = fifo = stream.SyncFIFO(BEAT, 2 * BURST_BEATS)
        queued = Signal(ADDRESS_BITS)  # The address of the next beat to enter the FIFO.
        limit, bursting, unwritten = Signal(ADDRESS_BITS), Signal(), Signal(16)
        accepted = fifo.sink.valid & fifo.sink.ready
        self.comb += [
            self.full.eq(queued >= limit),
            self.empty.eq(unwritten == 0),
            sink.connect(fifo.sink, keep={"ready", "data"}),
            fifo.sink.valid.eq(sink.valid & ~self.full),
            write.valid.eq(fifo.source.valid & bursting),
            write.data.eq(fifo.source.data),
            fifo.source.ready.eq(write.ready & bursting),
        ]
        self.sync += [
            If(self.flush | (fifo.level >= BURST_BEATS), bursting.eq(1)).Elif(
                ~fifo.source.valid, bursting.eq(0)
            ),
            unwritten.eq(unwritten + accepted - self.written),
            If(accepted, queued.eq(queued + 1)),
            If(write.valid & write.ready, write.address.eq(write.address + 1)),
            If(self.load, write.address.eq(self.start), queued.eq(self.start), limit.eq(self.stop)),
        ]
