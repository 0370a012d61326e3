"""Holds each channel's parameters while their plane passes through the pipeline."""

from typing import NamedTuple

from migen import Cat, If, Memory, Signal

from litenpu.commands import ChannelParameters, parameter_words
from litenpu.config import Config
from litenpu.cores.block import place
from litenpu.cores.decoder import decode
from litenpu.cores.pipeline import Pipeline, Value, split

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
    Ports: `begin`, LEAD cycles before `word` holds the first word of a plane's header. A field
    of `output[channel]` changes its `delays` after the last word, and holds until the next plane's.
    Latency: at least two cycles. Throughput: a plane every other cycle.
    """

    LEAD = 2

    def __init__(
        self, config: Config, begin: Signal, word: list[Signal], delays: Parameters
    ) -> None:
        words = parameter_words(config)
        assert min(delays) >= 2 and max(delays) + words < 2 * SLOTS
        slot = Signal(max=SLOTS)
        self.sync += If(begin, slot.eq(slot + 1))
        read_slots = Parameters(*(self.delay(slot, words + delay - 2) for delay in delays))
        records = split(Cat(word), RECORD_BITS)
        self.output = []
        for channel in range(config.channels):
            part, at = divmod(channel, len(records))
            inputs = {"record": records[at], "write": self.delay(begin, 1 + part), "slot": slot}
            self.output.append(place(self, ChannelSlots, config, read_slots=read_slots, **inputs))
