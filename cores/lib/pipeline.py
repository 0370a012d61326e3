"""Building blocks of fixed-latency pipelines.

The datapath has no enables and no back-pressure: data moves on every cycle, and valid bits travel
beside it. Its registers have no reset, so delays become shift-register LUTs.
"""

import sys
from collections.abc import Sequence
from functools import reduce
from operator import and_, or_
from typing import Any

from litex.gen import LiteXModule
from migen import READ_FIRST, Array, Cat, Memory, Mux, Signal
from migen.fhdl import tracer
from migen.fhdl.bitcontainer import value_bits_sign
from migen.fhdl.structure import wrap

Value = Any
"""A Migen expression."""
Shape = int | tuple[int, bool]


def _caller_name() -> str:
    """The variable that the caller's caller assigns to, so that waveforms are readable."""
    return tracer.get_var_name(sys._getframe(2)) or "stage"


class Pipeline(LiteXModule):
    """Every intermediate gets a declared width and sign, where Migen and Verilog agree."""

    def wire(self, value: Value, shape: Shape | None = None) -> Signal:
        result = Signal(shape or value_bits_sign(wrap(value)), name=_caller_name())
        self.comb += result.eq(value)
        return result

    def register(self, value: Value, shape: Shape | None = None) -> Signal:
        result = Signal(shape or value_bits_sign(wrap(value)), name=_caller_name(), reset_less=True)
        self.sync += result.eq(value)
        return result

    def delay(self, value: Value, cycles: int) -> Any:
        """`value`, or each member of a named tuple, `cycles` later."""
        assert cycles >= 0
        if isinstance(value, tuple):
            return type(value)(*(self.delay(member, cycles) for member in value))
        name = _caller_name()
        for _ in range(cycles):
            later = Signal(value_bits_sign(wrap(value)), name=name, reset_less=True)
            self.sync += later.eq(value)
            value = later
        return value

    def adder_tree(self, terms: Sequence[Signal], shape: Shape) -> Signal:
        """The sum, `tree_latency(len(terms))` cycles later."""
        while len(terms) > 1:
            pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
            terms = [self.register(sum(pair[1:], pair[0]), shape) for pair in pairs]
        return terms[0]

    def block_ram(
        self, width: int, depth: int, write_domain: str = "sys", read_domain: str = "sys"
    ) -> tuple[Any, Any]:
        """A writing port and a reading port. No one reads an entry while it is being written."""
        memory = Memory(width, depth, name=_caller_name() + "_ram")
        memory.attr = {("ram_style", "block"), ("no_rw_check", 1)}
        writer = memory.get_port(write_capable=True, mode=READ_FIRST, clock_domain=write_domain)
        reader = memory.get_port(has_re=True, mode=READ_FIRST, clock_domain=read_domain)
        self.specials += memory, writer, reader
        return writer, reader


def tree_latency(terms: int) -> int:
    return (terms - 1).bit_length()


def split(value: Value, bits: int) -> list[Value]:
    return [value[at : at + bits] for at in range(0, len(value), bits)]


def any_of(values: Sequence[Value]) -> Value:
    return reduce(or_, values)


def all_of(values: Sequence[Value]) -> Value:
    return reduce(and_, values)


def one_hot_select(selects: Sequence[Value], options: Sequence[Value]) -> Value:
    """Each select drives one gate a bit, which a binary select of a wide multiplexer does not."""
    return any_of([Mux(select, option, 0) for select, option in zip(selects, options, strict=True)])


def pick(select: Signal, options: Sequence[Value]) -> Value:
    """Of one option for each value of `select`."""
    for bit in select:
        options = [Mux(bit, odd, even) for even, odd in split(options, 2)]
    return options[0]


def modulo(value: Signal, modulus: int) -> Value:
    """As a look-up, which is one level of logic for the few bits of a bank number."""
    return Array(n % modulus for n in range(1 << len(value)))[value]


def fits(value: Signal, bits: int) -> Value:
    """Whether a signed value fits in `bits` signed bits."""
    top = value[bits - 1 :]
    return (top == 0) | (top == (1 << len(top)) - 1)


def extreme(negative: Value, bits: int) -> Value:
    """The lowest or the highest signed value."""
    return Cat(Mux(negative, 0, (1 << bits - 1) - 1)[: bits - 1], negative)
