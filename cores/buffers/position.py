"""Places in the line buffer.

Position p lies in bank p mod banks, at row p mod depth. The two moduli share no factor, so every
position has a place of its own, and adding positions needs no carry from one part to the other.
"""

from typing import NamedTuple

from migen import Mux, Signal

from litenpu.config import Config
from litenpu.cores.lib.pipeline import Pipeline, Value


class Position(NamedTuple):
    bank: Value
    row: Value


class Access(NamedTuple):
    """One lane's request to the line buffer."""

    valid: Value
    position: Position


def widths(config: Config) -> Position:
    return Position((config.banks - 1).bit_length(), (config.bank_depth - 1).bit_length())


def constant(config: Config, position: int) -> Position:
    return Position(position % config.banks, position % config.bank_depth)


def choose(select: Value, chosen: Position, otherwise: Position) -> Position:
    return Position(*(Mux(select, *parts) for parts in zip(chosen, otherwise, strict=True)))


def registered(core: Pipeline, config: Config, position: Position) -> Position:
    return Position(*map(core.register, position, widths(config)))


def add(core: Pipeline, config: Config, first: Position, second: Position) -> Position:
    """The sum, two cycles later."""
    bank_bits, row_bits = widths(config)
    total = core.register(first.bank + second.bank, bank_bits + 1)
    bank = core.register(Mux(total >= config.banks, total - config.banks, total), bank_bits)
    return Position(bank, core.delay(core.register(first.row + second.row, row_bits), 1))


def next_bank(core: Pipeline, bank: Signal, step: Signal, short_step: Signal) -> Value:
    """bank + step, with both outcomes added side by side. `short_step` is step − banks."""
    wrapped = core.wire(bank + short_step, len(bank) + 1)
    return Mux(wrapped[-1], bank + step, wrapped)
