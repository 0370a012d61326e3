"""Command fetch: from memory or from the registers to the units' queues, in the system clock."""

from litex.soc.interconnect import stream
from migen import Array, Cat, If, Mux, Record, Signal

from litenpu.commands import COMMAND_BYTES, UNITS, Command, Unit, layout
from litenpu.config import Config
from litenpu.cores.control.ports import INDEX_BITS, WORD_BITS, WORDS, address_bits
from litenpu.cores.lib.pipeline import Pipeline, any_of

QUEUE_COMMANDS = 32
"""Commands fetched and not finished. Any one queue can hold them all, so a fetch never blocks."""
COUNT_BITS = QUEUE_COMMANDS.bit_length()
FETCHES_IN_FLIGHT = 4
"""Few, so that the first loads do not wait behind the commands that follow them."""
INDEX_OFFSET = layout(Command)["layer"].offset
"""The command's index replaces the fields that only software reads."""


class CommandFetch(Pipeline):
    """Hands each command to its unit, as WORDS words. Hold it in reset between runs.

    Ports: `address` and `data` to memory; `step_word`, which answers `stepped`; `word` and
    `push[unit]` to the queues, whose `finished` counts return the room. `complete` says that all
    have finished; `idle` that nothing more will come before one does; `unknown` that command
    `index` has no unit.
    Throughput: a word a cycle.
    """

    def __init__(
        self, config: Config, settings: Record, step_word: Signal, finished: list[Signal]
    ) -> None:
        self.address = stream.Endpoint([("address", address_bits(config))])
        self.converter = converter = stream.Converter(8 * config.beat_bytes, WORD_BITS)
        self.data = converter.sink
        self.index = index = Signal(INDEX_BITS)
        length = self.wire(Mux(settings.step, 1, settings.queue_length), INDEX_BITS)
        retired = Signal(COUNT_BITS)
        self.sync += retired.eq(sum(finished[1:], finished[0]))

        beats = COMMAND_BYTES // config.beat_bytes
        asked = Signal(INDEX_BITS + (beats - 1).bit_length())
        commands_asked = asked[-INDEX_BITS:]
        unfinished = self.wire(commands_asked - retired, COUNT_BITS)
        in_flight = self.wire(commands_asked - index, COUNT_BITS)
        more = (commands_asked != length) & (unfinished < QUEUE_COMMANDS) & ~settings.step
        address = self.address
        self.sync += If(address.valid, If(address.ready, address.valid.eq(0))).Elif(
            more & (in_flight < FETCHES_IN_FLIGHT),
            address.valid.eq(1),
            address.address.eq(settings.queue_address[-len(address.address) :] + asked),
            asked.eq(asked + 1),
        )

        at = Signal(max=WORDS)
        valid, word = Signal(), Signal(WORD_BITS, reset_less=True)
        self.stepped = stepped = Signal(max=WORDS + 1)
        stepping = settings.step & (stepped != WORDS)
        self.comb += converter.source.ready.eq(1)
        self.sync += [
            stepped.eq(stepped + stepping),
            valid.eq(stepping | converter.source.valid),
            word.eq(
                Mux(stepping, step_word & _all_but_the_waits()[stepped], converter.source.data)
            ),
        ]

        self.word = Signal(WORD_BITS, reset_less=True)
        self.push = [Signal() for _ in Unit]
        self.unknown = Signal()
        opcode = word[: layout(Command)["opcode"].bits]
        first = valid & (at == 0)
        owners = []
        for unit, push in zip(Unit, self.push, strict=True):
            owns = any_of([opcode == int(code) for code, owner in UNITS.items() if owner is unit])
            owned = Signal()
            self.sync += [If(first, owned.eq(owns)), push.eq(valid & Mux(first, owns, owned))]
            owners.append(owns)
        numbered = Cat(word[:INDEX_OFFSET], index, word[INDEX_OFFSET + INDEX_BITS :])
        self.sync += [
            self.word.eq(Mux(first, numbered, word)),
            self.unknown.eq(first & ~any_of(owners)),
            If(valid, at.eq(at + 1), If(at == WORDS - 1, index.eq(index + 1))),
        ]
        self.complete, self.idle = Signal(), Signal()
        self.sync += [
            self.complete.eq((index == length) & (index[:COUNT_BITS] == retired)),
            self.idle.eq(~more & (in_flight == 0)),
        ]


def _all_but_the_waits() -> Array:
    """A mask for each word."""
    waits = (field for name, field in layout(Command).items() if name.startswith("after_"))
    mask = ~sum((1 << field.bits) - 1 << field.offset for field in waits)
    return Array((mask >> n * WORD_BITS) % (1 << WORD_BITS) for n in range(WORDS))
