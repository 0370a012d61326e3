"""The array's multipliers and the weights' way to them: all that runs in the DSPs' clock."""

from typing import Any

from migen import Cat, ClockDomainsRenamer, Mux, Signal

from litenpu.config import Config
from litenpu.cores.lib.block import copies, sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, split, tree_latency

CASCADE = 4
"""DSPs that add their products before these are unpacked: 4 × 127 × 128 < 2^(FIELD_BITS − 1)."""
FIELD_BITS = 17
PACKED_BITS = FIELD_BITS + 8

Weights = list[list[Signal]]
"""[column, input channel]. A packed column serves two output channels."""


def term(core: Pipeline, value: Value, carry: Value = 0) -> Signal:
    """A signed `value` + `carry`, with the carry as the lowest bit: an adder takes one for free."""
    return core.wire(Cat(carry, value), (len(value) + 1, True))


def in_dsp_clock(config: Config, core: Pipeline) -> Any:
    return core if config.clock_ratio == 1 else ClockDomainsRenamer("dsp")(core)


def operands(core: Pipeline, config: Config, diagonals: list[Signal]) -> Weights:
    """A matrix as the multipliers take it, a cycle later: high × 2^FIELD_BITS + low if packed."""
    channels = config.channels

    def operand(out: int, at: int) -> Signal:
        low = split(diagonals[(at - out) % channels], 8)[out]
        if not config.packed:
            return core.register(low, (8, True))
        high = split(diagonals[(at - out - 1) % channels], 8)[out + 1]
        # A negative low weight borrows from the high one.
        borrowed = core.wire(high - low[-1], 8)
        extended = core.wire(core.wire(low, (8, True)), FIELD_BITS)
        return core.register(Cat(extended, borrowed), (PACKED_BITS, True))

    outs = range(0, channels, 1 + config.packed)
    return [[operand(out, at) for at in range(channels)] for out in outs]


def _cascade(config: Config) -> int:
    """Plain multipliers have no adder to chain."""
    return CASCADE if config.packed else 1


class Broadcast(Pipeline):
    """Takes the `planes`' weights in turn to each half of the lanes. It runs in the DSPs' clock.

    Ports: `planes`, and `toggle`, which changes in every cycle of the accelerator. Place n of a
    cascade in `halves[h]` comes 1 + h of those cycles and n of the DSPs' later.
    Throughput: a plane in each cycle of the DSPs.
    """

    def __init__(self, config: Config, planes: list[Weights], toggle: Signal) -> None:
        weights = planes[0]
        if len(planes) > 1:
            late = self.register(toggle != self.register(toggle))
            weights = [
                [self.register(Mux(early, *pair)) for pair in zip(*columns, strict=True)]
                for early, *columns in zip(copies(self, late, len(weights)), *planes, strict=True)
            ]
        first = [
            [
                sharp_delay(self, weight, 1 + at % _cascade(config))
                for at, weight in enumerate(column)
            ]
            for column in weights
        ]
        second = [[self.delay(weight, len(planes)) for weight in column] for column in first]
        self.halves = first, second


class Multipliers(Pipeline):
    """One lane's products, a multiplier for each weight. It runs in the DSPs' clock.

    Ports: `vector`, and `weights` from `Broadcast`. `output[channel]` are the `term`s of a dot
    product; with two planes, the first plane's come before the second's. The operands, the product
    and the running sum have registers of their own, which are the DSP's A, B, M and P.
    Latency: `latency` cycles of the accelerator, to a register in its clock.
    Throughput: a plane in each cycle of the DSPs.
    """

    @staticmethod
    def latency(config: Config) -> int:
        stages = 2 + CASCADE * config.packed
        return stages if config.clock_ratio == 1 else stages // 2 + 1

    @staticmethod
    def levels(config: Config) -> int:
        """Of the adders that a channel's terms need."""
        return tree_latency(config.channels // _cascade(config))

    def __init__(self, config: Config, vector: Signal, weights: Weights) -> None:
        # A DSP holds its own operands. A plain multiplier gets a copy that can lie beside it.
        count = len(weights)
        held = [self.register(vector)] * count if config.packed else copies(self, vector, count)
        self.output: list[list[Signal]] = []
        for column, own in zip(weights, held, strict=True):
            products = []
            for at, (weight, byte) in enumerate(zip(column, split(own, 8), strict=True)):
                value = self.delay(self.wire(byte, (8, True)), at % _cascade(config))
                products.append(
                    self.register(self.register(weight) * value, (len(weight) + 8, True))
                )
            if config.packed:
                cascades = map(self._chain, split(products, CASCADE))
                self.output += map(list, zip(*cascades, strict=True))
            else:
                self.output.append([term(self, product) for product in products])
        if config.clock_ratio > 1:
            self.output[:0] = [[self.register(one) for one in terms] for terms in self.output]

    def _chain(self, products: list[Signal]) -> list[Signal]:
        """Synthesis finds the DSPs' cascade only if nothing is added to the first product."""
        total: Value = 0
        for product in products:
            total = self.register(product + total, (2 * FIELD_BITS, True))
        low, high = split(total, FIELD_BITS)
        return [term(self, low), term(self, high, low[-1])]  # A negative low sum has borrowed one.
