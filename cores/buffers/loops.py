"""Nested counting loops, and the addresses that follow them."""

from migen import If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.buffers.position import Position, next_bank, widths
from litenpu.cores.lib.block import sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, all_of, modulo
from litenpu.timing import LOOPS, tree_latency

TERMS_AT = 1
"""The cycle of each loop's share of an address, since the counters run a cycle behind."""


class Loops(Pipeline):
    """Nested loops, an iteration a cycle. Cycle 0 is an iteration's first.

    `linear` and `position` each add an output: an address, valid in cycle LOOPS. Counts and
    strides must be steady from the cycle before `start`.

    Ports:
      in   counts   len(counts) × Value  steady  By name, innermost first: iterations less one.
      in   start    1                    -1      Goes to the first iteration.
      in   advance  1                    -1      Leaves the iteration before.
      out  last     len(counts)          0       By name: this loop is in its last iteration.
      out  ends     len(counts)          0       By name: so are all the loops inside it.
    """

    def __init__(self, counts: dict[str, Value], start: Value, advance: Value) -> None:
        self.last = {name: Signal(name=f"{name}_last", reset_less=True) for name in counts}
        self.ends = {name: Signal(name=f"{name}_ends") for name in counts}

        # # #

        self._stepped: dict[str, Signal] = {}
        self._rewound: dict[str, Signal] = {}
        inner_lasts: list[Signal] = []
        for name, count in counts.items():
            last = self.last[name]
            step = self.wire(all_of([advance, *inner_lasts]))
            rewind = self.wire(start | (step & last))

            # The counter runs a cycle behind, since a step is known too late for so many loads.
            stepped = self._stepped[name] = self.register(step)
            rewound = self._rewound[name] = self.register(rewind)
            left = Signal(len(count), name=f"{name}_left", reset_less=True)
            self.sync += If(rewound, left.eq(count)).Elif(stepped, left.eq(left - 1))

            # `last` is on time, so it allows for the step that the counter has yet to take.
            runs_once = self.register(count == 0)
            runs_twice = self.register(count == 1)
            next_is_last = Mux(rewound, runs_twice, Mux(stepped, left == 2, left == 1))
            self.sync += If(rewind, last.eq(runs_once)).Elif(step, last.eq(next_is_last))

            inner_lasts.append(last)
            self.drive(self.ends[name], all_of(inner_lasts))

    def linear(self, bits: int, first: Value, **strides: Value) -> Signal:
        """first + Σ stride × the iteration of its loop, modulo 2^bits."""
        terms = [self.wire(first, bits)]
        for name, stride in strides.items():
            term = Signal(bits, reset_less=True)
            self._follow(name, term, term + stride)
            terms.append(term)
        total = self.adder_tree(terms, bits)
        return self._on_time(total, TERMS_AT + tree_latency(len(terms)))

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
        total = self.adder_tree(terms, bank_bits + levels)
        bank = self.register(modulo(total, config.banks))
        row_strides = {name: stride.row for name, stride in strides.items()}
        row = self.linear(row_bits, first.row, **row_strides)
        return Position(self._on_time(bank, TERMS_AT + levels + 1), row)

    def _on_time(self, value: Signal, valid_at: int) -> Signal:
        return value if valid_at == LOOPS else sharp_delay(self, value, LOOPS - valid_at)

    def _follow(self, loop: str, term: Signal, following: Value) -> None:
        rewound, stepped = self._rewound[loop], self._stepped[loop]
        self.sync += If(rewound, term.eq(0)).Elif(stepped, term.eq(following))
