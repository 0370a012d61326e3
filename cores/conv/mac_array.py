"""The multiply-accumulate array."""

from migen import Cat, If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.conv.multipliers import (
    Broadcast,
    Multipliers,
    Weights,
    in_dsp_clock,
    operands,
    term,
)
from litenpu.cores.lib.block import CHANNELS_PER_CONTROL, copies, place, sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, split

SUM_BITS = 32


class MacLane(Pipeline):
    """All output channels of one pixel. The controls come a cycle before the dot products end."""

    def __init__(
        self,
        config: Config,
        vector: Signal,
        weights: Weights,
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        self.multipliers = in_dsp_clock(config, Multipliers(config, vector, weights))
        dots = [
            self._add([self.delay(one, config.clock_ratio - 1) for one in terms])
            for terms in self.multipliers.output
        ]
        self.output = self._accumulate(dots[: config.channels], valid, first, maximum)
        if partners := dots[config.channels :]:
            lag = MacArray.PARTNER_LAG
            partners = [sharp_delay(self, dot, lag) for dot in partners]
            valid, first = (sharp_delay(self, flag, lag) for flag in (valid, first))
            self.output += self._accumulate(partners, valid, first, self.wire(0))

    def _add(self, terms: list[Signal]) -> Signal:
        while len(terms) > 1:
            terms = [
                self.register(term(self, self._sum(one, other[1:], len(one)), other[0]))
                for one, other in split(terms, 2)
            ]
        return terms[0]

    def _sum(self, one: Signal, value: Value, bits: int) -> Value:
        """Of a term and a plain value."""
        return self.wire(one + term(self, value, 1), bits + 1)[1:]

    def _accumulate(
        self, dots: list[Signal], valid: Signal, first: Signal, maximum: Signal
    ) -> list[Signal]:
        controls = Cat(first | maximum, valid & (first | ~maximum))
        controls = copies(self, controls, len(dots) // CHANNELS_PER_CONTROL)
        if_larger = self.register(valid & maximum)
        totals = [Signal((SUM_BITS, True), name="total", reset_less=True) for _ in dots]
        for channel, (dot, total) in enumerate(zip(dots, totals, strict=True)):
            clear, always = controls[channel // CHANNELS_PER_CONTROL]
            kept = self.wire(Mux(clear, 0, total), (SUM_BITS, True))
            # A term's value may be −129 before its carry.
            larger = self.wire(dot, (10, True)) > term(self, total[:8])
            self.sync += If(always | if_larger & larger, total.eq(self._sum(dot, kept, SUM_BITS)))
        return totals


class MacArray(Pipeline):
    """Multiplies each lane's vector by `clock_ratio` matrices, and accumulates.

    Ports: `vectors`, `valid` and `first` (restart the sums) belong to one tap; its `diagonals`
    come WEIGHT_LEAD cycles earlier. With `maximum`, the largest int8 result is kept, not the sum.
    `sums[lane][channel]` include a tap `latency` cycles later; in the second half of the lanes one
    cycle more, and for the second matrix PARTNER_LAG more, so that all take turns at the
    requantisers. Throughput: a tap a cycle. Weights must lie within ±127.
    """

    WEIGHT_LEAD = 2
    PARTNER_LAG = 2

    @staticmethod
    def latency(config: Config) -> int:
        return Multipliers.latency(config) + Multipliers.levels(config) + 1

    def __init__(
        self,
        config: Config,
        vectors: list[Signal],
        diagonals: list[Signal],
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        toggle = Signal(reset_less=True)
        self.sync += toggle.eq(~toggle)
        planes = [operands(self, config, matrix) for matrix in split(diagonals, config.channels)]
        self.broadcast = in_dsp_clock(config, Broadcast(config, planes, toggle))
        self.sums = []
        for half, own in enumerate(split(vectors, config.drain_pixels)):
            controls = {
                name: self.delay(flag, self.latency(config) - 2 + half)
                for name, flag in (("valid", valid), ("first", first))
            }
            shared = {"weights": self.broadcast.halves[half], "maximum": maximum, **controls}
            self.sums += [
                place(self, MacLane, config, vector=self.delay(vector, half), **shared)
                for vector in own
            ]
