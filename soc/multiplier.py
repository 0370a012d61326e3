"""PicoRV32's multiplications, on its co-processor port."""

from litex.gen import LiteXModule
from migen import Cat, Mux, Signal

OPCODE_REGISTER = 0b0110011
FUNCT7_MULDIV = 1
MUL, MULH, MULHSU, MULHU = range(4)
"""The values of `funct3`; the higher ones divide."""


class Multiplier(LiteXModule):
    """RV32M's four multiplications, in as many cycles as PicoRV32's own fast multiplier.

    That one registers its operands, and then multiplies and adds in a single cycle, which is too
    slow for 125 MHz. The CPU holds the operands still, so this one gives a cycle to each step.

    Ports: the CPU holds `valid`, `instruction`, `a` and `b` (32 bits each) until `ready`. That
    pulses two cycles after `valid` rises, with `result` (32 bits).
    """

    def __init__(self) -> None:
        self.valid, self.ready = Signal(), Signal()
        self.instruction, self.a, self.b, self.result = (Signal(32) for _ in range(4))

        word = self.instruction
        opcode, funct3, funct7 = word[:7], word[12:15], word[25:]
        ours = (opcode == OPCODE_REGISTER) & (funct7 == FUNCT7_MULDIV) & (funct3 <= MULHU)
        adding = Signal()
        self.sync += [adding.eq(self.valid & ours & ~adding & ~self.ready), self.ready.eq(adding)]

        # Cycle 1: the products of the halves, each in a DSP.
        a_low, a_high = self._halves(self.a, signed=(funct3 == MULH) | (funct3 == MULHSU))
        b_low, b_high = self._halves(self.b, signed=funct3 == MULH)
        lows, highs = self._product(a_low, b_low), self._product(a_high, b_high)
        low_high, high_low = self._product(a_low, b_high), self._product(a_high, b_low)

        # Cycle 2: their sum. The mixed products count from bit 16, and keep their signs.
        first, second = Signal((64, True)), Signal((64, True))
        product = Signal(64, reset_less=True)
        self.comb += [first.eq(low_high << 16), second.eq(high_low << 16)]
        self.sync += product.eq(Cat(lows[:32], highs[:32]) + first + second)
        self.comb += self.result.eq(Mux(funct3 == MUL, product[:32], product[32:]))

    def _halves(self, word: Signal, signed: Signal) -> tuple[Signal, Signal]:
        low, high = Signal((17, True)), Signal((17, True))
        self.comb += [low.eq(word[:16]), high.eq(Cat(word[16:], word[31] & signed))]
        return low, high

    def _product(self, first: Signal, second: Signal) -> Signal:
        product = Signal((34, True), reset_less=True)
        self.sync += product.eq(first * second)
        return product
