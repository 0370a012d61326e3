"""RGB565 or YUV422 to 8-bit RGB, or to grey."""

from litex.soc.interconnect import stream
from migen import Array, Cat, If, Mux, Record, Replicate, Signal

from litenpu.camera import limits
from litenpu.cores.camera.stage import Stage, product
from litenpu.cores.lib.pipeline import Value, split

_BIAS = 1 << 16
"""Keeps a colour's sum positive, so that its top two bits say whether it is below 0 or over 255."""


class Colour(Stage):
    """Each word on `sink`, four bytes of the bus, becomes two pixels on `source`.

    Latency: six cycles. Throughput: a pixel a cycle.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__()
        self.sink = sink = stream.Endpoint([("data", 32)])
        second = Signal()
        self.comb += sink.ready.eq(self.advance & second)
        self.sync += If(self.advance & sink.valid, second.eq(~second))

        a, b, c, d = split(sink.data, 8)
        y0, u, y1, v = split(self.wire(Mux(settings.swap, Cat(b, a, d, c), sink.data)), 8)
        word = self.later(Mux(second, Cat(v, y1), Cat(u, y0)))
        red, green, blue = word[11:], word[5:11], word[:5]
        widened = self.later(Cat(red[2:], red, green[4:], green, blue[2:], blue), 2)
        converted = self._from_yuv(word[8:], self.later(u), self.later(v))
        rgb = self.later(Mux(settings.yuv, converted, widened))

        shares = zip(split(rgb, 8), limits.GREY_FROM_RGB, strict=True)
        parts = [self.later(product(colour, share), bits=16) for colour, share in shares]
        grey = self.wire(sum(parts) + 128, 16)[8:]
        self.comb += [
            self.source.rgb.eq(self.later(Mux(settings.grey, Replicate(grey, 3), self.later(rgb)))),
            self.source.valid.eq(self.later(sink.valid, 6)),
        ]

    def _from_yuv(self, y: Value, u: Value, v: Value) -> Value:
        """Two cycles later."""
        luma = self.later(y) << 8
        colours = []
        for terms in (
            [(v, limits.RED_FROM_V)],
            [(u, -limits.GREEN_FROM_U), (v, -limits.GREEN_FROM_V)],
            [(u, limits.BLUE_FROM_U)],
        ):
            total = luma + (_BIAS + 128 - 128 * sum(gain for _, gain in terms))
            for chroma, gain in terms:
                part = self.later(product(chroma, abs(gain)), bits=17)
                total = total + part if gain > 0 else total - part
            total = self.later(total, bits=18)
            colours.append(self.wire(Array([0, total[8:16], 255])[total[16:]], 8))
        return Cat(*colours)
