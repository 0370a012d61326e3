"""The command format, defined once for the decoder, the encoder, the C header and the manual."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum
from functools import cache
from typing import Any, ClassVar

from litenpu.config import Config
from litenpu.errors import Error
from litenpu.ir.curve import BASE_BITS, LOW_BITS, RISE_BITS
from litenpu.ir.numbers import ACCUMULATOR_BITS, MULTIPLIER_BITS, SHIFT_BITS
from litenpu.timing import PARTNER_LAG
from litenpu.util.integers import ceil_div

FORMAT_VERSION = 2
"""Raised whenever a field is added or moved, or commands or weights change their meaning."""

COMMAND_WORDS = 32
COMMAND_BYTES = 4 * COMMAND_WORDS
ROW_BITS = 16
BANK_BITS = 8
INDEX_BITS = 24
"""Of a command's number in a queue, and of a count of commands."""
TABLE_BYTES = 256
PAIR_TAPS = 2 * PARTNER_LAG
"""A pair of planes takes this many cycles to leave the array."""


class Opcode(IntEnum):
    LOAD_MAP = 1
    LOAD_IMAGE = 2
    LOAD_WEIGHTS = 3
    LOAD_TABLE = 4
    CONV = 5
    STORE = 6


class Unit(IntEnum):
    """The three units run side by side; each takes its own commands in order."""

    LOAD = 0
    COMPUTE = 1
    STORE = 2


UNITS = dict.fromkeys(Opcode, Unit.LOAD) | {Opcode.CONV: Unit.COMPUTE, Opcode.STORE: Unit.STORE}


class Region(IntEnum):
    """The base register that an offset counts from."""

    INPUT = 0
    OUTPUT = 1
    WEIGHTS = 2
    SCRATCH = 3


REGION_BITS = max(Region).bit_length()


class Kind(Enum):
    """How a field holds its value."""

    UNSIGNED = "as it is"
    SIGNED = "two's complement"
    COUNT = "less one"
    POSITION = "modulo the bank depth in the low 16 bits, modulo the banks in the high 8"


Place = tuple[int, int]
"""A field's word, and its lowest bit in that word."""


def _field(place: Place, bits: int, meaning: str, kind: Kind = Kind.UNSIGNED) -> Any:
    word, low_bit = place
    metadata = {"offset": 32 * word + low_bit, "bits": bits, "kind": kind, "meaning": meaning}
    return field(default=1 if kind is Kind.COUNT else 0, metadata=metadata)


def _signed(place: Place, bits: int, meaning: str) -> Any:
    return _field(place, bits, meaning, Kind.SIGNED)


def _count(place: Place, bits: int, meaning: str) -> Any:
    return _field(place, bits, meaning, Kind.COUNT)


def _position(place: Place, meaning: str) -> Any:
    return _field(place, ROW_BITS + BANK_BITS, meaning, Kind.POSITION)


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    bits: int
    kind: Kind
    meaning: str

    @property
    def mask(self) -> int:
        """Its bits in the whole record."""
        return ((1 << self.bits) - 1) << self.offset


@dataclass(kw_only=True)
class Record:
    """Fields packed into little-endian 32-bit words, each at the place that it names."""

    WORDS: ClassVar[int]


@dataclass(kw_only=True)
class Command(Record):
    """What every command starts with."""

    WORDS = COMMAND_WORDS

    opcode: int = _field((0, 0), 8, "What to do.")
    layer: int = _field((0, 8), 22, "For software: the layer that the command belongs to.")
    first_rows: int = _field((0, 30), 1, "For software: this is the layer's first row batch.")
    last_rows: int = _field((0, 31), 1, "For software: this is the layer's last row batch.")
    after_loads: int = _field((1, 0), INDEX_BITS, "Wait until this many loads have finished.")
    after_computes: int = _field(
        (2, 0), INDEX_BITS, "Wait until this many convolutions have finished."
    )
    after_stores: int = _field((3, 0), INDEX_BITS, "Wait until this many stores have finished.")
    row_batch: int = _field((1, 24), 8, "For software: the batch of rows, modulo 256.")
    channel_batch: int = _field(
        (2, 24), 8, "For software: the batch of output channels, modulo 256."
    )

    @property
    def unit(self) -> Unit:
        return UNITS[Opcode(self.opcode)]

    @property
    def waits(self) -> dict[Unit, int]:
        counts = (self.after_loads, self.after_computes, self.after_stores)
        return dict(zip(Unit, counts, strict=True))


@dataclass(kw_only=True)
class Transfer(Command):
    """Moves planes × rows × beats between memory and a buffer."""

    region: int = _field((3, 24), REGION_BITS, "Base register.")
    offset: int = _field(
        (4, 0), 32, "Bytes from the base to the first beat; a multiple of the beat."
    )
    beats: int = _count((5, 0), 16, "Beats in a row.")
    rows: int = _count((5, 16), 16, "Rows in a plane.")
    planes: int = _count((6, 0), 16, "Planes.")
    width: int = _count((6, 16), 16, "Vectors in a row; the rest of its beats is dropped or zero.")
    row_bytes: int = _field((7, 0), 32, "Bytes from a row to the next in memory.")
    plane_bytes: int = _field((8, 0), 32, "Bytes from a plane to the next in memory.")
    position: int = _position((9, 0), "Line buffer position of the first vector.")
    row_step: int = _position((10, 0), "Positions from a row to the next.")
    plane_step: int = _position((11, 0), "Positions from a plane to the next.")
    weights: int = _field(
        (12, 0), 16, "LOAD_WEIGHTS: the first vector written; a multiple of the beat."
    )
    pixels: int = _count((12, 16), 16, "LOAD_IMAGE: pixels in a row of the image.")
    fold_by_two: int = _field((3, 26), 1, "LOAD_IMAGE: each vector advances two pixels, not one.")
    pad_pixel: int = _field((13, 0), 32, "LOAD_IMAGE: the pixel left and right of the image.")

    @property
    def total_beats(self) -> int:
        return self.planes * self.rows * self.beats


@dataclass(kw_only=True)
class Convolve(Command):
    """Runs seven nested loops, one kernel tap of one group of pixels a cycle.

    From the outside in: output planes, groups, pool rows, pool columns, input planes, kernel
    rows, kernel columns. A `source_*` or `weight_*` field named after a loop is added for each
    of its steps. The lanes of a group take consecutive output pixels, running on across row
    ends. Each lane has an x, a y, a source and a target, which grow by the `*_column` fields from
    lane to lane and by the `*_group` fields from group to group; whenever x would reach
    `x_span`, that is taken off it and the `*_wrap` fields are added.

    The two planes of a pair read the same inputs. A tap's weights are then two words, starting on
    an even one; the planes' parameters follow each other; and a sum has at least four taps.
    """

    opcode: int = field(
        default=Opcode.CONV, metadata=Command.__dataclass_fields__["opcode"].metadata
    )

    lanes: int = _count((3, 24), 5, "Pixels in a group.")
    depthwise: int = _field(
        (3, 29), 1, "A tap's weights are one vector, a weight for each channel."
    )
    maximum: int = _field((3, 30), 1, "Keep the largest tap instead of the sum.")
    table: int = _field((3, 31), 1, "Pass the results through the activation table.")
    curve: int = _field((17, 25), 1, "With `table`: it holds a curve's `Segment`s.")
    resume: int = _field((4, 0), 1, "Add to the sums that the previous command left.")
    suspend: int = _field((4, 1), 1, "Leave the sums in the array and write nothing.")
    pool_width: int = _count((4, 2), 3, "Columns of results that merge into their maximum.")
    pool_height: int = _count((4, 5), 3, "Rows of results that merge into their maximum.")

    kernel_width: int = _count((4, 8), 16, "Kernel columns.")
    kernel_height: int = _count((5, 0), 16, "Kernel rows.")
    in_planes: int = _count((5, 16), 16, "Input planes summed.")
    out_planes: int = _count((6, 0), 16, "Output planes.")
    groups: int = _count((6, 16), 16, "Groups of pixels in an output plane.")

    parameters: int = _field(
        (7, 0), 16, "Weight buffer vector of the first plane's channel parameters."
    )
    weights: int = _field((7, 16), 16, "Weight buffer vector of the first tap.")
    weight_tap_x: int = _field((8, 0), 16, "Weight step for a kernel column.")
    weight_tap_y: int = _field((8, 16), 16, "Weight step for a kernel row.")
    weight_in_plane: int = _field((9, 0), 16, "Weight step for an input plane.")
    weight_pool_x: int = _field((9, 16), 16, "Weight step for a pool column.")
    weight_out_plane: int = _field((10, 0), 16, "Weight step for an output plane.")

    in_width: int = _field((10, 16), 16, "Taps with x outside 0 to this read the pad value.")
    in_height: int = _field((11, 0), 16, "Taps with y outside 0 to this read the pad value.")
    left: int = _signed((11, 16), 16, "x of the first pixel's first tap.")
    top: int = _signed((12, 0), 16, "y of the first pixel's first tap.")
    x_span: int = _field((12, 16), 16, "x at which lanes wrap to the next row.")
    x_end: int = _field((13, 0), 16, "Lanes whose x is this or more write nothing.")
    y_end: int = _field((13, 16), 16, "Lanes whose y is this or more write nothing.")
    y_tap: int = _field((14, 0), 16, "y step for a kernel row.")

    source: int = _position((15, 0), "Position of the first pixel's first tap.")
    source_tap_x: int = _position((16, 0), "Source step for a kernel column.")
    source_tap_y: int = _position((17, 0), "Source step for a kernel row.")
    source_in_plane: int = _position((18, 0), "Source step for an input plane.")
    source_pool_x: int = _position((19, 0), "Source step for a pool column.")
    source_pool_y: int = _position((20, 0), "Source step for a pool row.")
    source_out_plane: int = _position((21, 0), "Source step for an output plane.")
    source_column: int = _position((22, 0), "Source step from lane to lane.")
    source_group: int = _position((23, 0), "Source step from group to group.")
    source_wrap: int = _position((24, 0), "Further source step at a row's end.")
    target: int = _position((25, 0), "Position of the first output pixel.")
    target_out_plane: int = _position((26, 0), "Target step for an output plane.")
    target_column: int = _position((27, 0), "Target step from lane to lane.")
    target_group: int = _position((28, 0), "Target step from group to group.")
    target_wrap: int = _position((29, 0), "Further target step at a row's end.")

    x_tap: int = _field((4, 24), 8, "x step for a kernel column.")
    x_pool: int = _field((14, 16), 8, "x step for a pool column.")
    y_pool: int = _field((14, 24), 8, "y step for a pool row.")
    x_column: int = _field((15, 24), 8, "x step from lane to lane.")
    x_group: int = _field((30, 0), 16, "x step from group to group; less than `x_span`.")
    y_group: int = _field((30, 16), 16, "y step from group to group.")
    y_wrap: int = _field((16, 24), 8, "Further y step at a row's end.")

    paired: int = _field(
        (17, 24), 1, "Each step of the output planes makes two; needs a `clock_ratio` of 2."
    )
    target_pair: int = _position(
        (31, 0), "Target step from the first plane of a pair to the second."
    )


@dataclass(kw_only=True)
class ChannelParameters(Record):
    """One output channel's requantisation. A plane's records lie together in the weight buffer."""

    WORDS = 4

    bias: int = _signed((0, 0), ACCUMULATOR_BITS, "Added to the sum.")
    positive: int = _signed((1, 0), MULTIPLIER_BITS, "Multiplier of sums from zero up.")
    negative: int = _signed((2, 0), MULTIPLIER_BITS, "Multiplier of negative sums.")
    shift: int = _field((1, 18), SHIFT_BITS, "Shift before the multiplier.")
    zero_point: int = _signed((1, 22), 8, "Added after the multiplier.")
    pad: int = _signed((2, 18), 8, "What this channel of the input reads outside the map.")
    curve_shift: int = _signed((3, 0), 5, "Shift after a curve, from −2 to 13. Without one, 0.")
    curve_zero_point: int = _signed((3, 8), 8, "Added after that. Without a curve, or if `low`, 0.")
    low: int = _field(
        (3, 16), 1, f"Give the lowest {LOW_BITS} bits, unrounded. Without a curve, 0."
    )


@dataclass(kw_only=True)
class Segment(Record):
    """One straight piece of a curve. The activation table holds 64, from the lowest argument up."""

    WORDS = 1

    base: int = _signed((0, 0), BASE_BITS, "The result at its start, in quarters.")
    rise: int = _signed((0, 16), RISE_BITS, "What that gains over its 64 arguments.")
    through: int = _field((0, 26), 1, "The argument itself takes the place of `base`.")


SEGMENT_BYTES = 4 * Segment.WORDS


def parameter_words(config: Config) -> int:
    """Words of the weight buffer that hold one plane's `ChannelParameters`."""
    return ceil_div(4 * ChannelParameters.WORDS, config.channels)


def _layout(record: type[Record]) -> dict[str, Field]:
    placed: dict[str, Field] = {}
    for declared in fields(record):
        new = Field(declared.name, **declared.metadata)
        word, low_bit = divmod(new.offset, 32)
        if word >= record.WORDS or low_bit + new.bits > 32:
            raise TypeError(f"{record.__name__}.{new.name} does not lie within one of its words")
        for old in placed.values():
            if old.mask & new.mask:
                raise TypeError(f"{record.__name__}.{new.name} overlaps {old.name}")
        placed[new.name] = new
    return placed


layout: Callable[[type], dict[str, Field]] = cache(_layout)


def encode(command: Command, config: Config) -> bytes:
    packed = 0
    for item in layout(type(command)).values():
        value = int(getattr(command, item.name))
        packed |= _to_bits(item, value, config) << item.offset
    return packed.to_bytes(COMMAND_BYTES, "little")


def decode(data: bytes, config: Config) -> Command:
    """The inverse of `encode`; positions come back modulo the size of the line buffer."""
    if data[0] not in UNITS:
        raise Error(f"unknown command {data[0]}")
    record = Convolve if data[0] == Opcode.CONV else Transfer
    packed = int.from_bytes(data, "little")
    values = {}
    for item in layout(record).values():
        stored = (packed & item.mask) >> item.offset
        values[item.name] = _from_bits(item, stored, config)
    return record(**values)


def _to_bits(item: Field, value: int, config: Config) -> int:
    if item.kind is Kind.POSITION:
        bank, row = value % config.banks, value % config.bank_depth
        return (bank << ROW_BITS) | row
    size = 1 << item.bits
    stored = value - 1 if item.kind is Kind.COUNT else value
    lowest = -size // 2 if item.kind is Kind.SIGNED else 0
    if not lowest <= stored < lowest + size:
        raise Error(f"{item.name} = {value} does not fit a command's {item.bits} bits")
    return stored % size


def _from_bits(item: Field, stored: int, config: Config) -> int:
    size = 1 << item.bits
    if item.kind is Kind.POSITION:
        bank, row = divmod(stored, 1 << ROW_BITS)
        # The position is row + laps × depth, for the one number of laps that ends in this bank.
        inverse_depth = pow(config.bank_depth, -1, config.banks)
        laps = (bank - row) * inverse_depth % config.banks
        return row + laps * config.bank_depth
    if item.kind is Kind.COUNT:
        return stored + 1
    if item.kind is Kind.SIGNED and stored >= size // 2:
        return stored - size
    return stored
