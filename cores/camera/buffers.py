"""Three frame buffers: one being written, the newest whole frame, and the one that is held."""

from litex.gen import LiteXModule
from migen import If, Record, Signal

from litenpu.cores.camera.writer import ADDRESS_BITS, BEAT_SHIFT

FRAME = [("address", ADDRESS_BITS), ("number", 32), ("time", 32)]


class Rotation(LiteXModule):
    """Only the buffers' roles change, so the writer never gets the one that is `held`.

    Ports:
      in   settings         Record        steady
      in   restart          1             0       Forgets all frames; the number held is then 0.
      out  writing.address  ADDRESS_BITS  1       The buffer to write.
      in   writing.number   32            any     With `publish`.
      in   writing.time     32            any     With `publish`.
      in   publish          1             0       Makes `writing` the newest frame.
      out  dropped          1             0       With `publish`: the newest frame was still
                                                  `fresh`.
      out  fresh            1             1       The newest frame has not been taken.
      in   take             1             0       Holds it, if it is fresh. Never with `publish`.
      out  held             Record        1       `FRAME`.
    """

    def __init__(self, settings: Record) -> None:
        self.restart = Signal()
        self.writing = Record(FRAME, name="writing")
        self.publish = Signal()
        self.dropped = Signal()
        self.fresh = Signal()
        self.take = Signal()
        self.held = Record(FRAME, name="held")

        # # #

        newest = Record(FRAME, name="newest")
        base, beats = settings.buffer_base[BEAT_SHIFT:], settings.buffer_bytes[BEAT_SHIFT:]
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
                self.writing.address.eq(base),
                newest.address.eq(base + beats),
                self.held.address.eq(base + (beats << 1)),
                self.held.number.eq(0),
                self.fresh.eq(0),
            ),
        ]
