"""RGB565 or YUV422 to 8-bit RGB, or to grey."""

from litex.soc.interconnect import stream
from migen import Array, Cat, If, Mux, Record, Replicate, Signal

from litenpu.camera import limits
from litenpu.cores.camera.stage import Stage, product
from litenpu.cores.lib.pipeline import Value, split

_BIAS = 1 << 16
"""Keeps a colour's sum positive, so that its top two bits say whether it is below 0 or over 255."""
FROM_YUV = 2
TO_GREY = 2
LATENCY = 1 + FROM_YUV + 1 + TO_GREY
"""A cycle picks one pixel of the pair, and another its format."""


class Colour(Stage):
    """Converts a pixel a cycle, in LATENCY cycles.

    Ports:
      in   settings  Record  steady
      in   sink      32      stream  Four bytes of the bus, which are two pixels.
      out  source    24      stream  Red is the low byte.
    """

    def __init__(self, settings: Record) -> None:
        super().__init__()
        self.sink = sink = stream.Endpoint([("data", 32)])

        # # #

        second = Signal()  # Of the pair.
        self.comb += sink.ready.eq(self.advance & second)
        self.sync += If(self.advance & sink.valid, second.eq(~second))

        sent = split(sink.data, 8)
        swapped = Cat(sent[1], sent[0], sent[3], sent[2])
        y0, u, y1, v = split(self.wire(Mux(settings.swap, swapped, sink.data)), 8)
        # In RGB565 these are a pixel's two bytes, of which the high one is sent first.
        pixel = self.later(Mux(second, Cat(v, y1), Cat(u, y0)))
        red, green, blue = pixel[11:], pixel[5:11], pixel[:5]
        # Repeating each colour's top bits below it takes full scale to 255.
        widened = self.later(Cat(red[2:], red, green[4:], green, blue[2:], blue), FROM_YUV)
        converted = self._from_yuv(pixel[8:], self.later(u), self.later(v))
        rgb = self.later(Mux(settings.yuv, converted, widened))

        shares = zip(split(rgb, 8), limits.GREY_FROM_RGB, strict=True)
        parts = [self.later(product(colour, share), bits=16) for colour, share in shares]
        grey = self.wire(sum(parts) + 128, 16)[8:]
        chosen = self.later(Mux(settings.grey, Replicate(grey, 3), self.later(rgb)))
        self.comb += [
            self.source.rgb.eq(chosen),
            self.source.valid.eq(self.later(sink.valid, LATENCY)),
        ]

    def _from_yuv(self, y: Value, u: Value, v: Value) -> Value:
        """FROM_YUV cycles later. The sums have eight fraction bits."""
        luma = self.later(y) << 8
        colours = []
        for terms in (
            [(v, limits.RED_FROM_V)],
            [(u, -limits.GREEN_FROM_U), (v, -limits.GREEN_FROM_V)],
            [(u, limits.BLUE_FROM_U)],
        ):
            # U and V are offset by 128. Taking that off here keeps the products unsigned.
            chroma_offset = 128 * sum(gain for _, gain in terms)
            half = 128
            total = luma + (_BIAS + half - chroma_offset)
            for chroma, gain in terms:
                part = self.later(product(chroma, abs(gain)), bits=17)
                total = total + part if gain > 0 else total - part
            total = self.later(total, bits=18)
            clamped = Array([0, total[8:16], 255])[total[16:]]
            colours.append(self.wire(clamped, 8))
        return Cat(*colours)
