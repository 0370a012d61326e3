"""The only logic in the pixel clock's domain."""

from litex.gen import LiteXModule
from litex.gen.genlib.misc import WaitTimer
from litex.soc.interconnect import stream
from migen import Cat, ClockDomain, If, Mux, Record, Signal
from migen.genlib.cdc import MultiReg

TOKEN = [("data", 32), ("end", 1), ("ragged", 1)]
"""Four bytes of a line, or else its `end`, which is `ragged` if bytes were left over."""
VSYNC_CYCLES = 32
"""A shorter pulse is a glitch. The delay also lets the last line's tokens arrive first."""


class Receiver(LiteXModule):
    """Turns a byte of the bus in each pixel clock into tokens in the system clock.

    It keeps nothing from line to line, so it needs no reset, and the pixel clock may stop at any
    time. `between` follows VSYNC without the pixel clock, so two frames cannot be joined while that
    is away. A token takes about five cycles of each clock.

    Ports:
      in   pads      Record  any     `pclk`, `href`, `vsync` and `data`.
      in   settings  Record  steady
      out  source    TOKEN   stream  Must be read faster than tokens come.
      out  between   1       any     High between frames.
    """

    def __init__(self, pads: Record, settings: Record) -> None:
        self.crossing = stream.ClockDomainCrossing(TOKEN, cd_from="dvp", depth=16, buffered=True)
        self.source = self.crossing.source
        self.between = Signal()

        # # #

        self.cd_dvp = ClockDomain("dvp", reset_less=True)
        self.cd_dvp_falling = ClockDomain("dvp_falling", reset_less=True)
        self.comb += [self.cd_dvp.clk.eq(pads.pclk), self.cd_dvp_falling.clk.eq(~pads.pclk)]

        falling, href_low, vsync = Signal(), Signal(), Signal()
        self.specials += [
            MultiReg(settings.pclk_falling, falling, "dvp"),
            MultiReg(settings.href_low, href_low, "dvp"),
            MultiReg(pads.vsync, vsync),
        ]
        self.pulse = WaitTimer(VSYNC_CYCLES)
        self.comb += self.pulse.wait.eq(vsync ^ settings.vsync_low)
        self.comb += self.between.eq(self.pulse.done)

        # Both edges are always sampled, so that the setting picks data and never switches a clock.
        pins = Cat(pads.data, pads.href)
        at_rise, at_fall, sample = Signal(9), Signal(9), Signal(9)
        self.sync.dvp_falling += at_fall.eq(pins)
        self.sync.dvp += [at_rise.eq(pins), sample.eq(Mux(falling, at_fall, at_rise))]

        token, byte, href = self.crossing.sink, sample[:8], sample[8]
        in_line, was_in_line, count = Signal(), Signal(), Signal(2)
        self.comb += in_line.eq(href ^ href_low)
        self.sync.dvp += [
            was_in_line.eq(in_line),
            token.data.eq(Cat(token.data[8:], byte)),
            token.end.eq(~in_line),
            token.ragged.eq(count != 0),
            If(
                in_line,
                count.eq(count + 1),
                token.valid.eq(count == 3),
            ).Else(
                count.eq(0),
                token.valid.eq(was_in_line),
            ),
        ]
