"""The command format, defined once for the decoder, the encoder, the C header and the manual."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum
from functools import cache
from typing import Any, ClassVar

from litenpu.config import Config
from litenpu.errors import Error
from litenpu.util.integers import ceil_div

FORMAT_VERSION = 1
"""Changes whenever encoded commands or packed weights change their meaning."""

COMMAND_WORDS = 32
COMMAND_BYTES = 4 * COMMAND_WORDS
ROW_BITS = 16
BANK_BITS = 8
TABLE_BYTES = 256
PAIR_TAPS = 4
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


class Kind(Enum):
    """How a field holds its value."""

    UNSIGNED = "as it is"
    SIGNED = "two's complement"
    COUNT = "less one"
    POSITION = "modulo the bank depth in the low 16 bits, modulo the banks in the high 8"


def _field(bits: int, meaning: str, kind: Kind = Kind.UNSIGNED) -> Any:
    default = int(kind is Kind.COUNT)
    return field(default=default, metadata={"bits": bits, "meaning": meaning, "kind": kind})


def _count(bits: int, meaning: str) -> Any:
    return _field(bits, meaning, Kind.COUNT)


def _position(meaning: str) -> Any:
    return _field(ROW_BITS + BANK_BITS, meaning, Kind.POSITION)


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    bits: int
    kind: Kind
    meaning: str


@dataclass(kw_only=True)
class Record:
    """Fields packed into little-endian 32-bit words; each takes the first word with room."""

    WORDS: ClassVar[int]


@dataclass(kw_only=True)
class Command(Record):
    """What every command starts with."""

    WORDS = COMMAND_WORDS

    opcode: int = _field(8, "What to do.")
    layer: int = _field(22, "For software: the layer that the command belongs to.")
    first_rows: int = _field(1, "For software: this is the layer's first row batch.")
    last_rows: int = _field(1, "For software: this is the layer's last row batch.")
    after_loads: int = _field(24, "Wait until this many loads have finished.")
    after_computes: int = _field(24, "Wait until this many convolutions have finished.")
    after_stores: int = _field(24, "Wait until this many stores have finished.")
    row_batch: int = _field(8, "For software: the batch of rows, modulo 256.")
    channel_batch: int = _field(8, "For software: the batch of output channels, modulo 256.")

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

    region: int = _field(2, "Base register.")
    offset: int = _field(32, "Bytes from the base to the first beat; a multiple of the beat.")
    beats: int = _count(16, "Beats in a row.")
    rows: int = _count(16, "Rows in a plane.")
    planes: int = _count(16, "Planes.")
    width: int = _count(16, "Vectors in a row; the rest of its beats is dropped or zero.")
    row_bytes: int = _field(32, "Bytes from a row to the next in memory.")
    plane_bytes: int = _field(32, "Bytes from a plane to the next in memory.")
    position: int = _position("Line buffer position of the first vector.")
    row_step: int = _position("Positions from a row to the next.")
    plane_step: int = _position("Positions from a plane to the next.")
    weights: int = _field(16, "LOAD_WEIGHTS: the first vector written; a multiple of the beat.")
    pixels: int = _count(16, "LOAD_IMAGE: pixels in a row of the image.")
    fold_by_two: int = _field(1, "LOAD_IMAGE: each vector advances two pixels, not one.")
    pad_pixel: int = _field(32, "LOAD_IMAGE: the pixel left and right of the image.")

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

    lanes: int = _count(5, "Pixels in a group.")
    depthwise: int = _field(1, "A tap's weights are one vector, a weight for each channel.")
    maximum: int = _field(1, "Keep the largest tap instead of the sum.")
    table: int = _field(1, "Pass the results through the activation table.")
    resume: int = _field(1, "Add to the sums that the previous command left.")
    suspend: int = _field(1, "Leave the sums in the array and write nothing.")
    pool_width: int = _count(3, "Columns of results that merge into their maximum.")
    pool_height: int = _count(3, "Rows of results that merge into their maximum.")

    kernel_width: int = _count(16, "Kernel columns.")
    kernel_height: int = _count(16, "Kernel rows.")
    in_planes: int = _count(16, "Input planes summed.")
    out_planes: int = _count(16, "Output planes.")
    groups: int = _count(16, "Groups of pixels in an output plane.")

    parameters: int = _field(16, "Weight buffer vector of the first plane's channel parameters.")
    weights: int = _field(16, "Weight buffer vector of the first tap.")
    weight_tap_x: int = _field(16, "Weight step for a kernel column.")
    weight_tap_y: int = _field(16, "Weight step for a kernel row.")
    weight_in_plane: int = _field(16, "Weight step for an input plane.")
    weight_pool_x: int = _field(16, "Weight step for a pool column.")
    weight_out_plane: int = _field(16, "Weight step for an output plane.")

    in_width: int = _field(16, "Taps with x outside 0 to this read the pad value.")
    in_height: int = _field(16, "Taps with y outside 0 to this read the pad value.")
    left: int = _field(16, "x of the first pixel's first tap.", Kind.SIGNED)
    top: int = _field(16, "y of the first pixel's first tap.", Kind.SIGNED)
    x_span: int = _field(16, "x at which lanes wrap to the next row.")
    x_end: int = _field(16, "Lanes whose x is this or more write nothing.")
    y_end: int = _field(16, "Lanes whose y is this or more write nothing.")
    y_tap: int = _field(16, "y step for a kernel row.")

    source: int = _position("Position of the first pixel's first tap.")
    source_tap_x: int = _position("Source step for a kernel column.")
    source_tap_y: int = _position("Source step for a kernel row.")
    source_in_plane: int = _position("Source step for an input plane.")
    source_pool_x: int = _position("Source step for a pool column.")
    source_pool_y: int = _position("Source step for a pool row.")
    source_out_plane: int = _position("Source step for an output plane.")
    source_column: int = _position("Source step from lane to lane.")
    source_group: int = _position("Source step from group to group.")
    source_wrap: int = _position("Further source step at a row's end.")
    target: int = _position("Position of the first output pixel.")
    target_out_plane: int = _position("Target step for an output plane.")
    target_column: int = _position("Target step from lane to lane.")
    target_group: int = _position("Target step from group to group.")
    target_wrap: int = _position("Further target step at a row's end.")

    x_tap: int = _field(8, "x step for a kernel column.")
    x_pool: int = _field(8, "x step for a pool column.")
    y_pool: int = _field(8, "y step for a pool row.")
    x_column: int = _field(8, "x step from lane to lane.")
    x_group: int = _field(16, "x step from group to group; less than `x_span`.")
    y_group: int = _field(16, "y step from group to group.")
    y_wrap: int = _field(8, "Further y step at a row's end.")

    paired: int = _field(1, "Each step of the output planes makes two; needs a `clock_ratio` of 2.")
    target_pair: int = _position("Target step from the first plane of a pair to the second.")


@dataclass(kw_only=True)
class ChannelParameters(Record):
    """One output channel's requantisation. A plane's records lie together in the weight buffer."""

    WORDS = 4

    bias: int = _field(32, "Added to the sum.", Kind.SIGNED)
    positive: int = _field(18, "Multiplier of sums from zero up.", Kind.SIGNED)
    negative: int = _field(18, "Multiplier of negative sums.", Kind.SIGNED)
    shift: int = _field(4, "Shift before the multiplier.")
    zero_point: int = _field(8, "Added after the multiplier.", Kind.SIGNED)
    pad: int = _field(8, "What this channel of the input reads outside the map.", Kind.SIGNED)


def parameter_words(config: Config) -> int:
    """Words of the weight buffer that hold one plane's `ChannelParameters`."""
    return ceil_div(4 * ChannelParameters.WORDS, config.channels)


def _layout(record: type[Record]) -> dict[str, Field]:
    used = [0] * record.WORDS
    placed = {}
    for declared in fields(record):
        bits = declared.metadata["bits"]
        word = next(word for word in range(record.WORDS) if used[word] + bits <= 32)
        placed[declared.name] = Field(declared.name, 32 * word + used[word], **declared.metadata)
        used[word] += bits
    return placed


layout: Callable[[type], dict[str, Field]] = cache(_layout)


def encode(command: Command, config: Config) -> bytes:
    packed = 0
    for item in layout(type(command)).values():
        value = stored = int(getattr(command, item.name))
        lowest = 0
        if item.kind is Kind.POSITION:
            stored = value % config.bank_depth | value % config.banks << ROW_BITS
        elif item.kind is Kind.COUNT:
            stored = value - 1
        elif item.kind is Kind.SIGNED:
            lowest = -(1 << item.bits - 1)
        if not 0 <= stored - lowest < 1 << item.bits:
            raise Error(f"{item.name} = {value} does not fit a command's {item.bits} bits")
        packed |= stored % (1 << item.bits) << item.offset
    return packed.to_bytes(COMMAND_BYTES, "little")


def decode(data: bytes, config: Config) -> Command:
    """The inverse of `encode`; positions come back modulo the size of the line buffer."""
    if data[0] not in UNITS:
        raise Error(f"unknown command {data[0]}")
    record = Convolve if data[0] == Opcode.CONV else Transfer
    packed = int.from_bytes(data, "little")
    values = {}
    for item in layout(record).values():
        value = packed >> item.offset & (1 << item.bits) - 1
        if item.kind is Kind.POSITION:
            bank, row = divmod(value, 1 << ROW_BITS)
            turns = (bank - row) * pow(config.bank_depth, -1, config.banks) % config.banks
            value = row + turns * config.bank_depth
        elif item.kind is Kind.COUNT:
            value += 1
        elif item.kind is Kind.SIGNED:
            value -= value >> item.bits - 1 << item.bits
        values[item.name] = value
    return record(**values)
