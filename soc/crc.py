"""A CRC-32 of a range of DRAM, so that a host can check a transfer without repeating it."""

from functools import reduce
from operator import xor

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import CSR, CSRStatus
from migen import FSM, Cat, If, NextState, NextValue, Signal

from litenpu.registers import CRC_WORDS_BITS

POLYNOMIAL = 0xEDB88320
"""That of Ethernet and zlib, with x⁰ in the top bit."""
SHIFT_BITS = 8
"""Taken in a cycle. A read of the DRAM takes far longer than a word's four shifts."""


class Crc(LiteXModule):
    """Reads DRAM as the CPU and the bridge see it, and needs neither the CPU nor the accelerator.

    Ports: `bus`, a Wishbone master of 32 bits. It lets go of the bus after each word.
    Addresses wrap round within the `size` bytes at `origin`, so it never reads a register.
    """

    def __init__(self, origin: int, size: int, address_width: int = 32) -> None:
        self.bus = bus = wishbone.Interface(32, address_width=address_width, addressing="word")
        address_bits = (size - 1).bit_length()
        self.busy = CSRStatus(
            name="busy", description="A CRC is under way; writes to the next three are ignored."
        )
        self.address = _register("address", 32, "The next word to read, from the start of DRAM.")
        self.words = _register("words", CRC_WORDS_BITS, "Words left to read.")
        self.value = _register("value", 32, "The CRC so far. A write starts one from that value.")

        word_address = Signal(address_bits - 2)
        words_left = Signal(CRC_WORDS_BITS)
        remainder = Signal(32)
        shifts = Signal(max=32 // SHIFT_BITS)
        self.comb += [
            self.address.w.eq(word_address << 2),
            self.words.w.eq(words_left),
            self.value.w.eq(~remainder),  # CRC-32 inverts on the way in and out.
            bus.adr.eq(word_address | origin >> 2),
            bus.sel.eq(0b1111),
        ]

        self.fsm = fsm = FSM()
        self.comb += self.busy.status.eq(~fsm.ongoing("IDLE"))
        fsm.act(
            "IDLE",
            If(self.address.re, NextValue(word_address, self.address.r[2:])),
            If(self.words.re, NextValue(words_left, self.words.r)),
            If(self.value.re, NextValue(remainder, ~self.value.r), NextState("NEXT")),
        )
        fsm.act("NEXT", If(words_left == 0, NextState("IDLE")).Else(NextState("READ")))
        fsm.act(
            "READ",
            bus.cyc.eq(1),
            bus.stb.eq(1),
            If(
                bus.ack,
                NextValue(remainder, remainder ^ bus.dat_r),
                NextValue(word_address, word_address + 1),
                NextValue(words_left, words_left - 1),
                NextState("SHIFT"),
            ),
        )
        fsm.act(
            "SHIFT",
            NextValue(remainder, _shifted(remainder)),
            NextValue(shifts, shifts + 1),
            If(shifts == 32 // SHIFT_BITS - 1, NextState("NEXT")),
        )


def _register(name: str, bits: int, meaning: str) -> CSR:
    register = CSR(bits, name=name)
    register.description = meaning
    return register


def _shifted(remainder: Signal) -> Cat:
    """After `SHIFT_BITS` steps of the division. Each bit is the XOR of a set of the old ones."""
    sources: list[set[int]] = [{bit} for bit in range(32)]
    for _ in range(SHIFT_BITS):
        leaving, *sources = [*sources, set()]
        sources = [s ^ leaving if POLYNOMIAL >> bit & 1 else s for bit, s in enumerate(sources)]
    return Cat(reduce(xor, (remainder[bit] for bit in sorted(bits))) for bits in sources)
