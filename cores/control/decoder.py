"""Slices the fields of `litenpu.commands` out of their bits."""

from types import SimpleNamespace

from litenpu.commands import ROW_BITS, Kind, Record, layout
from litenpu.config import Config
from litenpu.cores.buffers.position import Position, widths
from litenpu.cores.lib.pipeline import Pipeline, Value, split

Fields = SimpleNamespace
"""A signal, or a `Position`, for each field of a record."""


def decode(core: Pipeline, config: Config, record: type[Record], words: list[Value]) -> Fields:
    """`words` hold the record, 32 bits or a multiple each. Counts stay one less than they mean."""
    narrow = [part for word in words for part in split(word, 32)]
    bank_bits, row_bits = widths(config)
    fields: dict[str, Value] = {}
    for item in layout(record).values():
        word, offset = divmod(item.offset, 32)
        bits = narrow[word][offset : offset + item.bits]
        if item.kind is Kind.POSITION:
            bank = core.wire(bits[ROW_BITS : ROW_BITS + bank_bits])
            fields[item.name] = Position(bank, core.wire(bits[:row_bits]))
        else:
            fields[item.name] = core.wire(bits, (item.bits, item.kind is Kind.SIGNED))
            fields[item.name].name_override = item.name
    return Fields(**fields)
