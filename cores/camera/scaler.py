"""Area scaling: an output pixel is the mean of what it covers, first along rows, then down.

Both passes walk through the overlaps of input and output pixels, one at a time, so the same
logic shrinks and enlarges. The overlaps of an output pixel add up to one, so nothing is divided.
"""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Cat, If, Mux, Record, Signal

from litenpu.camera.limits import MAX_WIDTH, PHASE_BITS, WEIGHT_BITS
from litenpu.cores.camera.settings import SIDE_BITS
from litenpu.cores.camera.stage import PIXEL, Stage, product
from litenpu.cores.lib.pipeline import Value, split

ONE = 1 << WEIGHT_BITS
SUM_BITS = 8 + WEIGHT_BITS


class Overlaps(LiteXModule):
    """The overlaps along a line of `inputs` pixels, each `step` long, on `source`, over and over.

    `last` marks the end of the line. Latency: two cycles from a reset to the first.
    Throughput: one a cycle, and a pause of one between lines.
    """

    def __init__(self, inputs: Signal, step: Signal) -> None:
        flags = [(name, 1) for name in ("ends_input", "starts_output", "ends_output")]
        self.buffer = stream.Buffer([("weight", WEIGHT_BITS + 1), *flags], pipe_ready=True)
        self.source, overlap = self.buffer.source, self.buffer.sink

        begun, phase = Signal(SIDE_BITS), Signal(PHASE_BITS)
        left = Signal(len(step) - PHASE_BITS)  # Of the input pixel; 0 before a line's first.
        room = Signal(WEIGHT_BITS + 1, reset=ONE)  # In the output pixel.
        self.comb += [
            overlap.valid.eq(left != 0),
            overlap.ends_input.eq(left <= room),
            overlap.starts_output.eq(room == ONE),
            overlap.ends_output.eq(room <= left),
            overlap.weight.eq(Mux(overlap.ends_input, left, room)),
            overlap.last.eq(overlap.ends_input & (begun == inputs)),
        ]
        self.sync += If(
            overlap.ready,
            room.eq(Mux(overlap.ends_output, ONE, room - left)),
            If(overlap.last, Cat(phase, left, begun).eq(0))
            .Elif(overlap.ends_input, Cat(phase, left).eq(phase + step), begun.eq(begun + 1))
            .Else(left.eq(left - room)),
        )


class _Pass(Stage):
    def __init__(self, inputs: Signal, step: Signal) -> None:
        super().__init__()
        self.sink = stream.Endpoint(PIXEL)
        self.overlaps = Overlaps(inputs, step)

    def weigh(self, rgb: Value, weight: Value) -> list[Signal]:
        """A cycle later."""
        return [self.later(product(colour, weight), bits=SUM_BITS) for colour in split(rgb, 8)]

    def add(self, parts: list[Signal], sums: Value, starts: Signal) -> list[Signal]:
        """A new sum starts at a half, which rounds it."""
        pairs = zip(parts, split(sums, SUM_BITS), strict=True)
        return [self.wire(part + Mux(starts, ONE // 2, old), SUM_BITS) for part, old in pairs]

    def emit(self, sums: list[Signal], valid: Value, last: Value) -> None:
        self.comb += [
            self.source.rgb.eq(self.later(Cat(total[WEIGHT_BITS:] for total in sums))),
            self.source.valid.eq(self.later(valid)),
            self.source.last.eq(self.later(last)),
        ]


class Horizontal(_Pass):
    """Scales the rows on `sink`; `source.last` ends each.

    Latency: two cycles. A row takes at most `sensor_width` + `picture_width` cycles.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__(settings.sensor_width, settings.step_x)
        sink, overlap = self.sink, self.overlaps.source
        taken = self.wire(self.advance & sink.valid & overlap.valid)
        self.comb += [overlap.ready.eq(taken), sink.ready.eq(taken & overlap.ends_input)]

        valid, held = self.later(taken), Signal(3 * SUM_BITS)
        parts = self.weigh(sink.rgb, overlap.weight)
        sums = self.add(parts, held, self.later(overlap.starts_output))
        self.sync += If(self.advance & valid, held.eq(Cat(*sums)))
        self.emit(sums, valid & self.later(overlap.ends_output), self.later(overlap.last))


class Vertical(_Pass):
    """Scales the columns on `sink`; `source.last` ends each row.

    One memory holds the sums of the output row. Another holds the input row, and replays it for
    each further output row that it overlaps, while `sink` waits.
    Latency: four cycles. Each overlap of two rows takes `picture_width` cycles.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__(settings.sensor_height, settings.step_y)
        sink, overlap = self.sink, self.overlaps.source
        row_in, row_out = self.block_ram(len(sink.rgb), MAX_WIDTH)
        sums_in, sums_out = self.block_ram(3 * SUM_BITS, MAX_WIDTH)

        column, next_column, replaying = Signal(SIDE_BITS), Signal(SIDE_BITS), Signal()
        last = self.wire(next_column == settings.picture_width)
        taken = self.wire(self.advance & overlap.valid & (replaying | sink.valid))
        self.comb += [
            next_column.eq(column + 1),
            overlap.ready.eq(taken & last),
            sink.ready.eq(taken & ~replaying),
            *(port.adr.eq(column) for port in (row_in, row_out)),
            row_in.dat_w.eq(sink.rgb),
            row_in.we.eq(sink.ready),
            row_out.re.eq(self.advance & replaying),
        ]
        self.sync += If(
            taken,
            column.eq(next_column),
            If(last, column.eq(0), replaying.eq(~overlap.ends_input)),
        )

        rgb = self.later(Mux(self.later(replaying), row_out.dat_r, self.later(sink.rgb)))
        parts = self.weigh(rgb, self.later(overlap.weight, 2))
        place, valid = self.later(column), self.later(taken, 3)
        sums = self.add(parts, self.later(sums_out.dat_r), self.later(overlap.starts_output, 3))
        self.comb += [
            sums_out.adr.eq(place),
            sums_out.re.eq(self.advance),
            sums_in.adr.eq(self.later(place, 2)),
            sums_in.dat_w.eq(Cat(*sums)),
            sums_in.we.eq(self.advance & valid),
        ]
        self.emit(sums, valid & self.later(overlap.ends_output, 3), self.later(last, 3))
