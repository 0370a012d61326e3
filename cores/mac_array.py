"""The multiply-accumulate array."""

from migen import Cat, If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.block import copies, place
from litenpu.cores.pipeline import Pipeline, split, tree_latency

SUM_BITS = 32
CASCADE = 4
"""DSPs that add their products before these are unpacked: 4 × 127 × 128 < 2^(FIELD_BITS − 1)."""
FIELD_BITS = 17
PACKED_BITS = FIELD_BITS + 8
ACCUMULATORS_PER_CONTROL = 4


def _cascade(packed: bool) -> int:
    """Plain multipliers have no adder to chain, and a tree needs no skewed operands."""
    return CASCADE if packed else 1


class PackedDot(Pipeline):
    """Dot products of `values` with one or two sets of weights, one multiplier for each value.

    A weight of PACKED_BITS is high × 2^FIELD_BITS + low, and gives the sums [low, high]. Both
    operands of place n in a cascade must come n cycles late, straight from registers of their own:
    those, the product and the running sum are the DSP's A, B, M and P registers.
    """

    def __init__(self, values: list[Signal], weights: list[Signal]) -> None:
        products = [
            self.register(weight * value, (len(weight) + 8, True))
            for weight, value in zip(weights, values, strict=True)
        ]
        if len(weights[0]) == PACKED_BITS:
            cascades = [self._chain(cascade) for cascade in split(products, CASCADE)]
            addends = list(zip(*cascades, strict=True))
        else:
            addends = [tuple(products)]
        self.output = [self.adder_tree(terms) for terms in addends]

    def _chain(self, products: list[Signal]) -> list[Signal]:
        # This offset keeps the low field positive, so it never borrows from the high one.
        total = self.wire(1 << FIELD_BITS - 1, (FIELD_BITS + 1, True))
        for product in products:
            total = self.register(product + total, (2 * FIELD_BITS, True))
        low, high = split(total, FIELD_BITS)
        return [self.wire(field, (FIELD_BITS, True)) for field in (Cat(low[:-1], ~low[-1]), high)]


class MacLane(Pipeline):
    """All output channels of one pixel. The controls come a cycle before the dot products end."""

    def __init__(
        self,
        vector: Signal,
        weights: list[list[Signal]],
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        packed, dots = len(weights[0][0]) == PACKED_BITS, []
        # A DSP holds its own operands. A plain multiplier gets a copy that can lie beside it.
        held = (
            [self.register(vector)] * len(weights) if packed else copies(self, vector, len(weights))
        )
        for column, own in zip(weights, held, strict=True):
            values = [
                self.delay(self.wire(value, (8, True)), at % _cascade(packed))
                for at, value in enumerate(split(own, 8))
            ]
            dot = PackedDot(values, [self.register(weight) for weight in column])
            self.submodules += dot
            dots += dot.output

        clears = copies(self, first | maximum, len(dots) // ACCUMULATORS_PER_CONTROL)
        always, if_larger = self.register(valid & (first | ~maximum)), self.register(valid)
        self.output = []
        for channel, dot in enumerate(dots):
            total = Signal((SUM_BITS, True), reset_less=True)
            clear = clears[channel // ACCUMULATORS_PER_CONTROL]
            kept = self.wire(Mux(clear, 0, total), (SUM_BITS, True))
            larger = self.wire(dot, (8, True)) > self.wire(total, (8, True))
            self.sync += If(always | if_larger & larger, total.eq(dot + kept))
            self.output.append(total)


class MacArray(Pipeline):
    """Multiplies each lane's vector by one matrix, and accumulates.

    Ports: `vectors`, `valid` and `first` (restart the sums) belong to one tap; its `diagonals`
    come WEIGHT_LEAD cycles earlier. With `maximum`, the largest int8 result is kept, not the sum.
    `sums[lane][channel]` include a tap `latency` cycles later; in the second half of the lanes one
    cycle more, so that the halves share a broadcast chain and take turns at the requantisers.
    Throughput: a tap a cycle. Weights must lie within ±127.
    """

    WEIGHT_LEAD = 2

    @staticmethod
    def latency(config: Config) -> int:
        if config.packed:
            return 3 + CASCADE + tree_latency(config.channels // CASCADE)
        return 3 + tree_latency(config.channels)

    def __init__(
        self,
        config: Config,
        vectors: list[Signal],
        diagonals: list[Signal],
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        channels, cascade = config.channels, _cascade(config.packed)

        def operand(out: int, at: int) -> Signal:
            low = split(diagonals[(at - out) % channels], 8)[out]
            if not config.packed:
                return self.register(low, (8, True))
            high = split(diagonals[(at - out - 1) % channels], 8)[out + 1]
            # Packed once here for all lanes. A negative low weight borrows from the high one.
            borrowed = self.wire(high - low[-1], 8)
            extended = self.wire(self.wire(low, (8, True)), FIELD_BITS)
            return self.register(Cat(extended, borrowed), (PACKED_BITS, True))

        weights = [
            [self.delay(operand(out, at), 1 + at % cascade) for at in range(channels)]
            for out in range(0, channels, 1 + config.packed)
        ]
        valid, first = (self.delay(flag, self.latency(config) - 2) for flag in (valid, first))
        self.sums = []
        for lane, vector in enumerate(vectors):
            if lane == config.drain_pixels:
                weights = [[self.register(weight) for weight in column] for column in weights]
                valid, first = self.register(valid), self.register(first)
            vector = self.delay(vector, lane // config.drain_pixels)
            controls = {"valid": valid, "first": first, "maximum": maximum}
            self.sums.append(place(self, MacLane, vector=vector, weights=weights, **controls))
