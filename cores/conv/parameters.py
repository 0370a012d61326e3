"""Holds each channel's parameters while their plane passes through the pipeline."""

from itertools import product
from typing import NamedTuple

from migen import Cat, If, Memory, Signal

from litenpu.commands import ChannelParameters, parameter_words
from litenpu.config import Config
from litenpu.cores.control.decoder import decode
from litenpu.cores.lib.block import place
from litenpu.cores.lib.pipeline import Pipeline, Value, split

SLOTS = 16
"""Planes in the pipeline at once. One takes at least two cycles."""
RECORD_BITS = 32 * ChannelParameters.WORDS


class Parameters(NamedTuple):
    """Something for each field of `ChannelParameters`."""

    bias: Value
    positive: Value
    negative: Value
    shift: Value
    zero_point: Value
    pad: Value


class ChannelSlots(Pipeline):
    """One channel's ring. `write` and all slots come a cycle ahead of `record`'s cycle."""

    def __init__(
        self, config: Config, record: Signal, write: Signal, slot: Signal, read_slots: Parameters
    ) -> None:
        fields = decode(self, config, ChannelParameters, [record])
        write, slot = self.register(write), self.register(slot)
        outputs = []
        for name, read_slot in read_slots._asdict().items():
            value = getattr(fields, name)
            memory = Memory(len(value), SLOTS, name=f"{name}_slots")
            memory.attr = {("ram_style", "distributed")}
            writer = memory.get_port(write_capable=True, async_read=True)
            reader = memory.get_port(async_read=True)
            self.specials += memory, writer, reader
            self.comb += [
                writer.we.eq(write),
                writer.adr.eq(slot),
                writer.dat_w.eq(value),
                reader.adr.eq(self.register(read_slot)),
            ]
            outputs.append(self.register(reader.dat_r, (len(value), value.signed)))
        self.output = Parameters(*outputs)


class ParameterRing(Pipeline):
    """Hands each field of each channel to the stage that needs it, when its plane gets there.

    A ring in LUT RAM stands in for delay lines, which take a flip-flop for each bit and cycle on
    parts without shift-register LUTs.
    Ports: `begin` marks a header's first cycle, and `word` holds it `at_word` cycles later.
    `drains` follows a sum's last tap by a cycle; `partner` follows that by two, for a pair's second
    plane. Latency: `output[channel]` has a tap's `pad`, and its sum's other fields, `needed` cycles
    after the tap. Throughput: a plane every other cycle.
    """

    def __init__(
        self,
        config: Config,
        begin: Signal,
        word: list[Signal],
        at_word: int,
        paired: Signal,
        drains: Signal,
        partner: Signal,
        needed: Parameters,
    ) -> None:
        assert at_word < min(needed) and max(needed) - at_word < 2 * (SLOTS - 2)
        newest, draining = Signal(max=SLOTS), Signal(max=SLOTS, reset_less=True)
        self.sync += [
            If(begin, newest.eq(newest + 1)),
            If(drains, draining.eq(newest - paired)).Elif(partner, draining.eq(draining + 1)),
        ]
        read_slots = Parameters(*(self.delay(draining, at - 4) for at in needed))
        read_slots = read_slots._replace(pad=self.delay(newest, needed.pad - 2))
        slot = self.delay(newest, at_word - 2)
        writes = [self.delay(begin, at_word - 1 + part) for part in range(parameter_words(config))]
        records = split(Cat(word), RECORD_BITS)[: config.channels]
        self.output = [
            place(
                self,
                ChannelSlots,
                config,
                record=record,
                write=write,
                slot=slot,
                read_slots=read_slots,
            )
            for write, record in product(writes, records)
        ]
