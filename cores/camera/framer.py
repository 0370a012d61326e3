"""Holds each frame against its expected size."""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import FSM, If, NextState, NextValue, Record, Signal

from litenpu.cores.camera.receiver import TOKEN
from litenpu.cores.camera.settings import SIDE_BITS


class Framer(LiteXModule):
    """Passes a frame's pixel pairs on, one a cycle and at once, as long as the frame is in order.

    Each frame that is announced ends in a pulse of `whole`, `short`, `long` or `overflowed`. It is
    whole at the end of its last line, so lines after that are cut off, and pulse `long` as well.

    Ports:
      in   settings    Record  steady
      in   between     1       any     High between frames.
      in   sink        TOKEN   stream
      out  source      32      stream  A camera cannot wait, so a refused pair overflows the frame.
      in   listening   1       any     While low, all frames are skipped.
      in   vacant      1       0       A frame can be let in.
      out  announced   1       any     VSYNC ends.
      out  admitted    1       0       The frame is let in.
      out  abandoned   1       any     What was let in will not be completed.
      out  whole       1       any
      out  short       1       any     Too few lines, or a line with too few bytes.
      out  long        1       any     Too many.
      out  overflowed  1       any     It was not `vacant`, or a pair was refused.
    """

    def __init__(self, settings: Record, between: Signal) -> None:
        self.sink = token = stream.Endpoint(TOKEN)
        self.source = source = stream.Endpoint([("data", 32)])
        self.listening = Signal()
        self.vacant = Signal()
        self.announced = Signal()
        self.admitted = Signal()
        self.abandoned = Signal()
        self.whole = Signal()
        self.short = Signal()
        self.long = Signal()
        self.overflowed = Signal()

        # # #

        pairs, line = Signal(SIDE_BITS - 1), Signal(SIDE_BITS)
        line_is_full = pairs == settings.sensor_width[1:]
        self.comb += [token.ready.eq(1), source.data.eq(token.data)]

        self.fsm = fsm = FSM("SKIP")

        def give_up(cause: Signal) -> list[object]:
            return [cause.eq(1), NextState("SKIP")]

        fsm.act("SKIP", If(between, NextState("BETWEEN")))
        fsm.act(
            "BETWEEN",
            NextValue(pairs, 0),
            NextValue(line, 1),
            If(~between, self.announced.eq(1), NextState("EXPECT")),
        )
        fsm.act(
            "EXPECT",
            token.ready.eq(0),  # The first token waits, while the frame is let in.
            If(between, *give_up(self.short))
            .Elif(token.valid & self.vacant, self.admitted.eq(1), NextState("RECEIVE"))
            .Elif(token.valid, *give_up(self.overflowed)),
        )
        take_pair = If(line_is_full, *give_up(self.long)).Else(
            source.valid.eq(1),
            NextValue(pairs, pairs + 1),
            If(~source.ready, *give_up(self.overflowed)),
        )
        end_line = (
            If(~line_is_full, *give_up(self.short))
            .Elif(token.ragged, *give_up(self.long))
            .Elif(line == settings.sensor_height, self.whole.eq(1), NextState("AFTER"))
            .Else(NextValue(pairs, 0), NextValue(line, line + 1))
        )
        fsm.act(
            "RECEIVE",
            If(between, *give_up(self.short))
            .Elif(token.valid & token.end, end_line)
            .Elif(token.valid, take_pair),
        )
        fsm.act("AFTER", If(between, NextState("BETWEEN")).Elif(token.valid, *give_up(self.long)))
        for state in fsm.actions:
            fsm.act(state, If(~self.listening, NextState("SKIP")))
        self.comb += self.abandoned.eq(fsm.before_leaving("RECEIVE") & ~self.whole)
