"""The multiply-accumulate array."""

from migen import Cat, If, Mux, Signal

from litenpu import timing
from litenpu.config import Config
from litenpu.cores.conv.multipliers import (
    Broadcast,
    Multipliers,
    Weights,
    in_dsp_clock,
    operands,
    outputs,
    term,
)
from litenpu.cores.lib.block import CHANNELS_PER_CONTROL, copies, place, sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, signals, split
from litenpu.ir.numbers import ACCUMULATOR_BITS
from litenpu.timing import CONTROL_LEAD, HALF_LAG, PARTNER_LAG

SUM = (ACCUMULATOR_BITS, True)


class MacLane(Pipeline):
    """The multipliers, adder trees and accumulators of one output pixel.

    Ports:
      in   vector   vector                           at.multipliers
      in   weights  len(weights) × channels × Value  at.multipliers + n
             From `Broadcast`.
      in   valid    1                                at.accumulator - CONTROL_LEAD
      in   first    1                                at.accumulator - CONTROL_LEAD
             Restarts the sums.
      in   maximum  1                                steady
      out  output   outputs × ACCUMULATOR_BITS       after.accumulator
             A pair's second plane comes PARTNER_LAG later.
    """

    def __init__(
        self,
        config: Config,
        vector: Signal,
        weights: Weights,
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        channels = config.channels
        self.output = signals(outputs(config), SUM)

        # # #

        self.multipliers = in_dsp_clock(config, Multipliers(config, vector, weights))
        dots = []
        for terms in self.multipliers.output:
            if config.clock_ratio > 1:
                terms = [self.register(one) for one in terms]  # Back from the DSPs' clock.
            dots.append(self._dot_product(terms))

        sums = self._accumulate(dots[:channels], valid, first, maximum)
        if config.clock_ratio > 1:
            # The second plane runs behind, so that its sums are ready when its turn comes.
            dots = [sharp_delay(self, dot, PARTNER_LAG) for dot in dots[channels:]]
            valid = sharp_delay(self, valid, PARTNER_LAG)
            first = sharp_delay(self, first, PARTNER_LAG)
            sums += self._accumulate(dots, valid, first, maximum=self.wire(0))
        self.drive(self.output, sums)

    def _dot_product(self, terms: list[Signal]) -> Signal:
        """Each adder takes in one term's carry, and hands the other's on."""
        while len(terms) > 1:
            sums = []
            for one, other in split(terms, 2):
                value, carry = other[1:], other[0]
                total = self._add(one, value, len(one))
                sums.append(self.register(term(self, total, carry)))
            terms = sums
        return terms[0]

    def _add(self, one: Signal, value: Value, bits: int) -> Value:
        """A term plus a plain value. Adding 1 to the term's lowest bit carries it into the sum."""
        doubled = self.wire(one + term(self, value, 1), bits + 1)
        return doubled[1:]

    def _accumulate(
        self, dots: list[Signal], valid: Signal, first: Signal, maximum: Signal
    ) -> list[Signal]:
        # A maximum uses the sum's adder: a larger tap is added to a cleared accumulator.
        clears = first | maximum
        takes = valid & (first | ~maximum)
        controls = copies(self, Cat(clears, takes), len(dots) // CHANNELS_PER_CONTROL)
        take_if_larger = self.register(valid & maximum)
        accumulators = []
        for channel, dot in enumerate(dots):
            clear, take = controls[channel // CHANNELS_PER_CONTROL]
            accumulator = Signal(SUM, reset_less=True)
            kept = self.wire(Mux(clear, 0, accumulator), SUM)
            total = self._add(dot, kept, ACCUMULATOR_BITS)
            # Only int8 values are compared, but a term's may be −129 before its carry.
            larger = self.wire(dot, (10, True)) > term(self, accumulator[:8])
            self.sync += If(take | (take_if_larger & larger), accumulator.eq(total))
            accumulators.append(accumulator)
        return accumulators


class MacArray(Pipeline):
    """Multiplies each lane's vector by `clock_ratio` matrices and accumulates, a tap a cycle.

    The sums of the second half of the lanes come HALF_LAG later, and those of the second matrix
    PARTNER_LAG later, so that all can take turns at the requantisers without a buffer.

    Ports:
      in   diagonals  clock_ratio × channels × vector      at.multipliers - WEIGHT_LEAD
             Within ±127.
      in   vectors    pixels × vector                      at.multipliers
      in   valid      1                                    at.multipliers
      in   first      1                                    at.multipliers
             Restarts the sums.
      in   maximum    1                                    steady
             Keeps the largest int8 tap, not the sum.
      out  sums       pixels × outputs × ACCUMULATOR_BITS  after.accumulator
    """

    def __init__(
        self,
        config: Config,
        diagonals: list[Signal],
        vectors: list[Signal],
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        self.sums = [signals(outputs(config), SUM) for _ in vectors]

        # # #

        at = timing.arrivals(config)
        toggle = Signal(reset_less=True)
        self.sync += toggle.eq(~toggle)
        planes = [operands(self, config, matrix) for matrix in split(diagonals, config.channels)]
        self.broadcast = in_dsp_clock(config, Broadcast(config, planes, toggle))
        sums = []
        for half, half_vectors in enumerate(split(vectors, config.drain_pixels)):
            lag = half * HALF_LAG
            controls_at = at.accumulator - CONTROL_LEAD + lag
            shared = {
                "weights": self.broadcast.halves[half],
                "valid": self.align(valid, at.multipliers, controls_at),
                "first": self.align(first, at.multipliers, controls_at),
                "maximum": maximum,
            }
            for vector in half_vectors:
                sums.append(place(self, MacLane, config, vector=self.delay(vector, lag), **shared))
        self.drive(self.sums, sums)
