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


def _dot_latency(config: Config) -> int:
    return 2 + CASCADE + tree_latency(config.channels // CASCADE)


class PackedDot(Pipeline):
    """Dot products of `values` with one or two sets of weights, one multiplier for each value.

    A weight of PACKED_BITS is high × 2^FIELD_BITS + low, and gives the sums [low, high]. Both
    operands of place n in a cascade must come n cycles late, straight from registers of their own:
    those, the product and the running sum are the DSP's A, B, M and P registers.
    """

    def __init__(self, values: list[Signal], weights: list[Signal]) -> None:
        packed = len(weights[0]) == PACKED_BITS
        cascades = []
        for first in range(0, len(values), CASCADE):
            # This offset keeps the low field positive, so it never borrows from the high one.
            total = self.wire(1 << FIELD_BITS - 1, (FIELD_BITS + 1, True)) if packed else None
            for at in range(first, first + CASCADE):
                product = self.register(weights[at] * values[at], (len(weights[at]) + 8, True))
                running = product if total is None else product + total
                total = self.register(running, (FIELD_BITS * (1 + packed), True))
            fields = split(total, FIELD_BITS)
            if packed:
                fields[0] = Cat(fields[0][:-1], ~fields[0][-1])
            cascades.append([self.wire(field, (FIELD_BITS, True)) for field in fields])
        shape = (FIELD_BITS + tree_latency(len(cascades)), True)
        self.output = [self.adder_tree(terms, shape) for terms in zip(*cascades, strict=True)]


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
        values = [
            self.delay(self.wire(value, (8, True)), 1 + at % CASCADE)
            for at, value in enumerate(split(vector, 8))
        ]
        dots = []
        for column in weights:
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

    def __init__(
        self,
        config: Config,
        vectors: list[Signal],
        diagonals: list[Signal],
        valid: Signal,
        first: Signal,
        maximum: Signal,
    ) -> None:
        self.latency = _dot_latency(config) + 1
        channels = config.channels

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
            [self.delay(operand(out, at), 1 + at % CASCADE) for at in range(channels)]
            for out in range(0, channels, 1 + config.packed)
        ]
        valid, first = (self.delay(flag, self.latency - 2) for flag in (valid, first))
        self.sums = []
        for lane, vector in enumerate(vectors):
            if lane == config.drain_pixels:
                weights = [[self.register(weight) for weight in column] for column in weights]
                valid, first = self.register(valid), self.register(first)
            vector = self.delay(vector, lane // config.drain_pixels)
            controls = {"valid": valid, "first": first, "maximum": maximum}
            self.sums.append(place(self, MacLane, vector=vector, weights=weights, **controls))
