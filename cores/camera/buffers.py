"""Three frame buffers: one being written, the newest whole frame, and the one that is held."""

from litex.gen import LiteXModule
from migen import If, Record, Signal

from litenpu.cores.camera.writer import ADDRESS_BITS, BEAT_SHIFT

FRAME = [("address", ADDRESS_BITS), ("number", 32), ("time", 32)]


class Rotation(LiteXModule):
    """Only the buffers' roles change, so the writer never gets the one that is `held`.

    A pulse of `publish` makes `writing` the newest frame, and `dropped` pulses if the one before
    was still `fresh`. A pulse of `take` holds the newest frame, if it is fresh; `publish` must not
    come in the same cycle. `restart` forgets all frames, and the number held is then 0.
    Latency: one cycle. Throughput: a pulse a cycle.
    """

    def __init__(self, settings: Record) -> None:
        self.restart, self.publish, self.take = Signal(), Signal(), Signal()
        self.fresh, self.dropped = Signal(), Signal()
        roles = [Record(FRAME, name=name) for name in ("writing", "newest", "held")]
        self.writing, newest, self.held = roles

        base, beats = settings.buffer_base[BEAT_SHIFT:], settings.buffer_bytes[BEAT_SHIFT:]
        starts = [base, base + beats, base + (beats << 1)]
        self.comb += self.dropped.eq(self.publish & self.fresh)
        self.sync += [
            If(
                self.publish,
                newest.raw_bits().eq(self.writing.raw_bits()),
                self.writing.address.eq(newest.address),
                self.fresh.eq(1),
            ),
            If(
                self.take & self.fresh,
                self.held.raw_bits().eq(newest.raw_bits()),
                newest.address.eq(self.held.address),
                self.fresh.eq(0),
            ),
            If(
                self.restart,
                *(role.address.eq(start) for role, start in zip(roles, starts, strict=True)),
                self.held.number.eq(0),
                self.fresh.eq(0),
            ),
        ]
