"""Nested counting loops, and the addresses that follow them."""

from migen import If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.buffers.position import Position, next_bank, widths
from litenpu.cores.lib.block import sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, all_of, modulo, tree_latency


class Loops(Pipeline):
    """Loops named by `counts`, innermost first; each count is one less than its iterations.

    `start` returns them to the first iteration and `advance` leaves the current one. `last[name]`
    holds in a loop's last iteration, `ends[name]` when the loops inside it are in theirs too.
    Counts and strides must be steady from the cycle before `start`.
    Throughput: an iteration a cycle. Latency of `linear` and `position`: LATENCY.
    """

    LATENCY = 5

    def __init__(self, counts: dict[str, Value], start: Value, advance: Value) -> None:
        self.last: dict[str, Signal] = {}
        self.ends: dict[str, Value] = {}
        self._stepped, self._rewound = {}, {}
        for name, count in counts.items():
            step = self.wire(all_of([advance, *self.last.values()]))
            left = Signal(len(count), name=f"{name}_left", reset_less=True)
            last = self.last[name] = Signal(name=f"{name}_last", reset_less=True)
            rewind = self.wire(start | step & last)
            stepped, rewound = self.register(step), self.register(rewind)
            # The counter runs a cycle behind, since a step is known too late for so many loads.
            self.sync += If(rewound, left.eq(count)).Elif(stepped, left.eq(left - 1))
            single, double = self.register(count == 0), self.register(count == 1)
            nearly = Mux(rewound, double, Mux(stepped, left == 2, left == 1))
            self.sync += If(rewind, last.eq(single)).Elif(step, last.eq(nearly))
            self.ends[name] = all_of(list(self.last.values()))
            self._stepped[name], self._rewound[name] = stepped, rewound

    def linear(self, bits: int, first: Value, **strides: Value) -> Signal:
        """first + Σ stride × the iteration of its loop, modulo 2^bits."""
        terms = [self.wire(first, bits)]
        for name, stride in strides.items():
            term = Signal(bits, reset_less=True)
            self._follow(name, term, term + stride)
            terms.append(term)
        total = self.adder_tree(terms, bits)
        return self._finish(total, 1 + tree_latency(len(terms)))

    def position(self, config: Config, first: Position, **strides: Position) -> Position:
        """The same for positions in the line buffer."""
        bank_bits, row_bits = widths(config)
        terms = [self.wire(first.bank, bank_bits)]
        for name, stride in strides.items():
            term = Signal(bank_bits, reset_less=True)
            step = self.wire(stride.bank, bank_bits)
            short_step = self.register(step - config.banks, bank_bits + 1)
            self._follow(name, term, next_bank(self, term, step, short_step))
            terms.append(term)
        levels = tree_latency(len(terms))
        bank = self.register(modulo(self.adder_tree(terms, bank_bits + levels), config.banks))
        rows = {name: stride.row for name, stride in strides.items()}
        return Position(self._finish(bank, 2 + levels), self.linear(row_bits, first.row, **rows))

    def _finish(self, value: Signal, spent: int) -> Signal:
        return value if spent == self.LATENCY else sharp_delay(self, value, self.LATENCY - spent)

    def _follow(self, loop: str, term: Signal, following: Value) -> None:
        self.sync += If(self._rewound[loop], term.eq(0)).Elif(
            self._stepped[loop], term.eq(following)
        )
