"""Bias and requantisation, as `litenpu.ir.int8_graph.Requantisation` defines them."""

from types import MappingProxyType

from migen import C, Cat, Mux, Signal

from litenpu.cores.conv.mac_array import SUM_BITS
from litenpu.cores.conv.parameters import Parameters
from litenpu.cores.lib.block import CHANNELS_PER_CONTROL, copies
from litenpu.cores.lib.pipeline import Pipeline, Value, extreme, fits, pick
from litenpu.ir.numbers import MULTIPLIER_BITS, POST_SHIFT, PRE_SHIFT, SCALED_BITS, SHIFT_STEP

WIDE = (SUM_BITS + PRE_SHIFT, True)
PRODUCT = (SCALED_BITS + MULTIPLIER_BITS + 1, True)


class Requantiser(Pipeline):
    """Turns one pixel's sums into int8, with one 25×18 multiplier for each channel.

    Unless the part's multipliers are that `wide`, it takes two of 18×18.
    Ports: `sums` that take turns, of which `turn` picks one a cycle ahead; `constants`.
    `output` is a list of int8. Latency: LATENCY. Throughput: a pixel a cycle.
    """

    LATENCY = 9
    STAGES = MappingProxyType(
        {"bias": 1, "shift": 1, "positive": 5, "negative": 5, "zero_point": 7}
    )
    """The cycles from a sum to where each of its `constants` is needed."""

    def __init__(
        self, wide: bool, sums: list[list[Signal]], turn: Signal, constants: list[Parameters]
    ) -> None:
        self._wide = wide
        selects = copies(self, turn, len(constants) // CHANNELS_PER_CONTROL)
        self.output = []
        for channel, channel_constants in enumerate(constants):
            select = selects[channel // CHANNELS_PER_CONTROL]
            total = self.register(pick(select, [own[channel] for own in sums]), (SUM_BITS, True))
            self.output.append(self._requantise(total, channel_constants))

    def _requantise(self, total: Signal, constants: Parameters) -> Signal:
        biased = self.register(total + constants.bias, (SUM_BITS, True))
        shift = self.register(constants.shift)
        wide = self.wire(Cat(C(0, PRE_SHIFT), biased), WIDE)
        coarse = self.register(wide >> self.wire(shift[2:] * (4 * SHIFT_STEP), 5), WIDE)
        fine = self.register(coarse >> self.wire(self.register(shift[:2]) * SHIFT_STEP, 3), WIDE)

        in_range, negative = self.register(fits(fine, SCALED_BITS)), self.register(fine[-1])
        narrow = self.register(fine, SCALED_BITS)
        scaled = self.register(
            Mux(in_range, narrow, extreme(negative, SCALED_BITS)), (SCALED_BITS, True)
        )
        multiplier = self.register(Mux(negative, constants.negative, constants.positive))
        product = self._multiply(scaled, multiplier)
        half = C(1 << POST_SHIFT - 1, POST_SHIFT)
        offset = self.wire(Cat(half, constants.zero_point), (POST_SHIFT + 8, True))
        rounded = self.wire(self.register(product + offset, PRODUCT)[POST_SHIFT:])
        return self.register(Mux(fits(rounded, 8), rounded[:8], extreme(rounded[-1], 8)), (8, True))

    def _multiply(self, scaled: Signal, multiplier: Signal) -> Value:
        """The product, a cycle later."""
        if self._wide:
            return self.register(scaled * multiplier, (SCALED_BITS + MULTIPLIER_BITS, True))
        # Two multipliers may lie far apart, so each gets a register before they are added.
        low_bits = MULTIPLIER_BITS - 1
        low = self.wire(scaled[:low_bits], (MULTIPLIER_BITS, True))
        high = self.wire(scaled[low_bits:], (SCALED_BITS - low_bits, True))
        low, high = (
            self.register(part * multiplier, (len(part) + MULTIPLIER_BITS, True))
            for part in (low, high)
        )
        return self.wire(Cat(C(0, low_bits), high), (low_bits + len(high), True)) + low
