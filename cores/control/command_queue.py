"""The head of one unit's queue: waits for a command's dependencies, then starts it."""

from migen import Cat, If, Mux, Signal

from litenpu.commands import Command, Record, Unit
from litenpu.config import Config
from litenpu.cores.control.command_fetch import INDEX_OFFSET
from litenpu.cores.control.decoder import decode
from litenpu.cores.control.ports import INDEX_BITS, WORD_BITS, WORDS
from litenpu.cores.lib.block import copies
from litenpu.cores.lib.pipeline import Pipeline, all_of
from litenpu.util.integers import ceil_div

WORDS_PER_ENABLE = 3


class CommandQueue(Pipeline):
    """Stages the next command while the unit works on `command`, whose number is `index`.

    Ports: `readable`, `pop` and `head` from the crossing; `finished`, every unit's count; `start`
    to the unit, a cycle after `command` changes, and `done` from it. `waits[unit]` says that the
    unit is free and its next command needs more of that unit's work. `oldest` is the number of
    its first unfinished command, with a further bit on top that is set if there is none.
    Latency: five cycles from `done` to the next `start`. Throughput: a command in 20 cycles.
    """

    def __init__(
        self,
        config: Config,
        record: type[Record],
        readable: Signal,
        head: Signal,
        finished: list[Signal],
    ) -> None:
        self.done, self.busy = Signal(), Signal()
        full, go = Signal(), Signal()
        at = Signal(WORDS, reset=1)
        self.pop = self.wire(readable & ~full)
        staged = [Signal(WORD_BITS, reset_less=True) for _ in range(WORDS)]
        head = self.register(head)  # A block RAM answers too late for a net to all the words.
        for number, word in enumerate(staged):
            self.sync += If(self.register(self.register(self.pop & at[number])), word.eq(head))

        header = decode(self, config, Command, staged)
        needed = [header.after_loads, header.after_computes, header.after_stores]
        met = [self.register(finished[unit] >= needed[unit]) for unit in Unit]
        free = full & ~self.busy
        self.waits = [self.register(free & ~ready) for ready in met]
        starts = self.wire(free & all_of(met))
        self.sync += [
            If(self.pop, at.eq(Cat(at[-1], at[:-1]))),
            go.eq(starts),
            full.eq(self.pop & at[-1] | full & ~go),
            self.busy.eq(starts | self.busy & ~self.done),
        ]

        active = [Signal(WORD_BITS, reset_less=True) for _ in staged]
        enables = copies(self, go, ceil_div(WORDS, WORDS_PER_ENABLE))
        for number, word in enumerate(active):
            self.sync += If(enables[number // WORDS_PER_ENABLE], word.eq(staged[number]))
        self.command = decode(self, config, record, active)
        self.start = self.delay(go, 3)
        self.index, next_index = (
            words[0][INDEX_OFFSET : INDEX_OFFSET + INDEX_BITS] for words in (active, staged)
        )
        running = self.register(self.busy & ~go)
        self.oldest = self.register(Cat(Mux(running, self.index, next_index), ~(self.busy | full)))
