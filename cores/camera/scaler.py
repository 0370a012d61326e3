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
OVERLAP = [("weight", WEIGHT_BITS + 1), ("ends_input", 1), ("starts_output", 1), ("ends_output", 1)]
"""The share of an output pixel that one input pixel covers."""


class Overlaps(LiteXModule):
    """Lists the overlaps along a line, over and over: one a cycle, and a pause between lines.

    The first comes two cycles after a reset.

    Ports:
      in   inputs  SIDE_BITS  steady  Pixels in the line.
      in   step    STEP_BITS  steady  The length of each, in output pixels.
      out  source  OVERLAP    stream  `last` marks the end of the line.
    """

    def __init__(self, inputs: Signal, step: Signal) -> None:
        self.buffer = stream.Buffer(OVERLAP, pipe_ready=True)
        self.source = self.buffer.source

        # # #

        overlap = self.buffer.sink
        begun = Signal(SIDE_BITS)  # Input pixels.
        phase = Signal(PHASE_BITS)  # What rounding the lengths has left over, for the next.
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
    """What the two passes share: each weighs a pixel by its overlap, and adds it to a sum."""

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
    """Scales each row, two cycles later. One takes at most `sensor_width` + `picture_width` cycles.

    Ports:
      in   settings  Record  steady
      in   sink      PIXEL   stream
      out  source    PIXEL   stream  `last` ends each row.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__(settings.sensor_width, settings.step_x)

        # # #

        sink, overlap = self.sink, self.overlaps.source
        taken = self.wire(self.advance & sink.valid & overlap.valid)
        self.comb += [overlap.ready.eq(taken), sink.ready.eq(taken & overlap.ends_input)]

        valid, held = self.later(taken), Signal(3 * SUM_BITS)
        parts = self.weigh(sink.rgb, overlap.weight)
        sums = self.add(parts, held, self.later(overlap.starts_output))
        self.sync += If(self.advance & valid, held.eq(Cat(*sums)))
        self.emit(sums, valid & self.later(overlap.ends_output), self.later(overlap.last))


class Vertical(_Pass):
    """Scales the columns, four cycles later. Each overlap of two rows takes `picture_width` cycles.

    One memory holds the sums of the output row. Another holds the input row, and replays it for
    each further output row that it overlaps, while `sink` waits.

    Ports:
      in   settings  Record  steady
      in   sink      PIXEL   stream
      out  source    PIXEL   stream  `last` ends each row.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__(settings.sensor_height, settings.step_y)

        # # #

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

        # Cycles since a pixel was taken.
        read_at, weigh_at, add_at = 1, 2, 3
        replayed, fresh = self.later(replaying, read_at), self.later(sink.rgb, read_at)
        rgb = self.later(Mux(replayed, row_out.dat_r, fresh))
        parts = self.weigh(rgb, self.later(overlap.weight, weigh_at))
        read_column = self.later(column, read_at)
        old_sums = self.later(sums_out.dat_r)  # A block RAM answers too late for an adder.
        sums = self.add(parts, old_sums, self.later(overlap.starts_output, add_at))
        valid = self.later(taken, add_at)
        self.comb += [
            sums_out.adr.eq(read_column),
            sums_out.re.eq(self.advance),
            sums_in.adr.eq(self.later(read_column, add_at - read_at)),
            sums_in.dat_w.eq(Cat(*sums)),
            sums_in.we.eq(self.advance & valid),
        ]
        complete = valid & self.later(overlap.ends_output, add_at)
        self.emit(sums, complete, self.later(last, add_at))
