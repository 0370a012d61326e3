"""The CSRs that hold a step's command."""

from litex.soc.interconnect.csr import CSR
from migen import Cat, If, Memory, Mux, Signal

from litenpu.commands import COMMAND_WORDS
from litenpu.cores.lib.pipeline import Pipeline, any_of, one_hot_select, pick


class CommandWords(Pipeline):
    """`csrs` read and write like `CSRStorage`, and `word` is the `index`th run of them.

    They lie in LUT RAM: as flip-flops behind two wide multiplexers, they are more wires than an
    ECP5 can route in one place. No latency.
    """

    def __init__(self, index: Signal, word: Signal) -> None:
        self.csrs = csrs = [CSR(32, name=f"command{n}") for n in range(COMMAND_WORDS)]
        accessed = [csr.re | csr.we for csr in csrs]
        lanes = len(word) // 32
        row = self.wire(one_hot_select(accessed, [n // lanes for n in range(COMMAND_WORDS)]))
        answers, parts = [], []
        for own in (csrs[first::lanes] for first in range(lanes)):
            memory = Memory(32, len(own), name="command")
            bus = memory.get_port(write_capable=True, async_read=True)
            fetch = memory.get_port(async_read=True)
            self.specials += memory, bus, fetch
            self.comb += [
                bus.adr.eq(row),
                bus.we.eq(any_of([csr.re for csr in own])),
                bus.dat_w.eq(own[0].r),
                fetch.adr.eq(index),
            ]
            # A reset cannot clear the memory, so a word reads as 0 until it is written.
            written = [Signal() for _ in own]
            self.sync += [If(csr.re, flag.eq(1)) for csr, flag in zip(own, written, strict=True)]
            answers.append(Mux(one_hot_select([csr.we for csr in own], written), bus.dat_r, 0))
            parts.append(self.wire(Mux(pick(index, written), fetch.dat_r, 0)))
        answer = self.wire(any_of(answers))
        self.comb += [word.eq(Cat(parts)), *(csr.w.eq(answer) for csr in csrs)]
