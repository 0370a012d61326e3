"""Holds each frame against its expected size."""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import FSM, If, NextState, NextValue, Record, Signal

from litenpu.cores.camera.receiver import Receiver
from litenpu.cores.camera.settings import SIDE_BITS


class Framer(LiteXModule):
    """Passes a frame's pixel pairs on to `source`, as long as the frame is in order.

    While `listening`, each frame pulses `announced` as VSYNC ends, and later one of `whole`,
    `short`, `long` and `overflowed`. It is let in, with a pulse of `admitted`, only if `vacant`;
    `abandoned` says that what was let in will not be completed. A frame is whole at the end of its
    last line, so lines after that are cut off, and pulse `long` as well.
    No latency. Throughput: a pair a cycle. A camera cannot wait, so a pair that `source` refuses
    overflows the frame.
    """

    def __init__(self, receiver: Receiver, settings: Record) -> None:
        self.source = source = stream.Endpoint([("data", 32)])
        self.listening, self.vacant = Signal(), Signal()
        self.announced, self.admitted, self.abandoned = Signal(), Signal(), Signal()
        self.whole, self.short, self.long, self.overflowed = (Signal() for _ in range(4))

        token, between = receiver.source, receiver.between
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
            token.ready.eq(0),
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
