"""The load and store units, which move planes × rows × beats between memory and the buffers."""

from collections.abc import Callable
from typing import NamedTuple

from migen import Array, If, Mux, Signal

from litenpu.commands import Opcode
from litenpu.config import PIXEL_BYTES, Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.line_buffer import LineBuffer
from litenpu.cores.buffers.loops import Loops
from litenpu.cores.buffers.position import Access, Position
from litenpu.cores.buffers.weight_buffer import Write
from litenpu.cores.control.decoder import Fields
from litenpu.cores.control.ports import address_bits
from litenpu.cores.dma.image_fold import ImageFold
from litenpu.cores.lib.block import copies, sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, split

QUEUE_BEATS = 128
"""Depth of the queues to and from memory."""
CREDIT_BITS = QUEUE_BEATS.bit_length()
COLUMN_BITS = 17
ACCESS_LATENCY = Loops.LATENCY + ImageFold.LATENCY + 1
"""From a granted cycle to its accesses to the line buffer."""
MERGE_LATENCY = 1
"""Through the shared port."""
DATA_LATENCY = Loops.LATENCY
"""From a pop to its beat."""


class Request(NamedTuple):
    valid: Value
    offset: Value
    """In beats from the command's base register."""


class TransferLoops(Pipeline):
    """A transfer's loops, with `inner` ones inside each beat. They `step` whenever `allowed`."""

    def __init__(
        self, config: Config, command: Fields, start: Signal, allowed: Value, **inner: Value
    ) -> None:
        self._config, self._command = config, command
        self.active = Signal()
        self.step = self.wire(self.active & allowed)
        counts = {**inner, "beat": command.beats, "row": command.rows, "plane": command.planes}
        self.loops = Loops(counts, start, self.step)
        self.finishes = self.wire(self.step & self.loops.ends["plane"])
        self.sync += self.active.eq(start | self.active & ~self.finishes)

    def request(self) -> Request:
        """Each step's place in memory, `Loops.LATENCY` later."""
        bits, command = address_bits(self._config), self._command
        offset, row, plane = (
            field[-bits:] for field in (command.offset, command.row_bytes, command.plane_bytes)
        )
        return Request(
            self.delay(self.step, Loops.LATENCY),
            self.loops.linear(bits, offset, beat=1, row=row, plane=plane),
        )

    def accesses(self, column: Signal, wanted: Value, **strides: Position) -> list[Access]:
        """Each step's vectors, from `column` on, in the line buffer, ACCESS_LATENCY later."""
        config, command = self._config, self._command
        first = self.loops.position(
            config, command.position, row=command.row_step, plane=command.plane_step, **strides
        )
        valid = self.delay(self.step & wanted, Loops.LATENCY + 1)
        left = self.register(command.width - column, COLUMN_BITS + 1)
        lanes = [
            Access(
                self.register(valid & ~left[-1] & (left[:-1] >= lane)),
                position.add(self, config, first, position.constant(config, lane)),
            )
            for lane in range(config.beat_vectors)
        ]
        return [self.delay(lane, ACCESS_LATENCY - Loops.LATENCY - 2) for lane in lanes]


def _has_room(core: Pipeline, sent: Value, retired: Signal) -> Signal:
    """Whether a queue of QUEUE_BEATS takes another beat, with slack for those in the pipeline."""
    count = Signal(CREDIT_BITS)
    core.sync += count.eq(count + sent)
    return core.register(core.register(count - retired, CREDIT_BITS) < QUEUE_BEATS - 16)


class Loader(Pipeline):
    """Runs one load command, from `start` to `done`.

    Ports: `request` to memory; `readable`, `pop` and `beat` from it. Maps and images go to `writes`
    and `vectors`, in cycles with `grant`; the rest to `weight_write` and `table_write`.
    Latency: ACCESS_LATENCY from a beat's arrival. Throughput: a beat of vectors a cycle; a byte of
    the table a cycle.
    """

    def __init__(
        self,
        config: Config,
        command: Fields,
        start: Signal,
        grant: Signal,
        readable: Signal,
        beat: Signal,
    ) -> None:
        is_map, is_image, is_weights, is_table = (
            self.register(command.opcode == opcode)
            for opcode in (
                Opcode.LOAD_MAP,
                Opcode.LOAD_IMAGE,
                Opcode.LOAD_WEIGHTS,
                Opcode.LOAD_TABLE,
            )
        )
        to_line_buffer = self.register(is_map | is_image)
        lanes, span = config.beat_vectors, config.channels // PIXEL_BYTES
        chunk_bits = (config.beat_bytes - 1).bit_length()

        def by_mode(value: Callable[[int], int], bits: int) -> Signal:
            """`value` of the number of steps that one beat takes."""
            image = Mux(command.fold_by_two, value(max(1, span // 2)), value(span))
            other = Mux(is_table, value(config.beat_bytes), value(1))
            return self.register(Mux(is_image, image, other), bits)

        room, popped = Signal(), Signal(CREDIT_BITS)
        self.asking = TransferLoops(config, command, start, room)
        self.comb += room.eq(_has_room(self, self.asking.step, popped))
        self.request = self.asking.request()

        # No beat can be back yet, so there is time to decode the mode.
        begin = self.delay(start, 3)
        chunks = by_mode(lambda steps: steps - 1, chunk_bits)
        allowed = readable & (grant | ~to_line_buffer)
        self.taking = taking = TransferLoops(config, command, begin, allowed, chunk=chunks)
        loops = taking.loops
        self.pop = self.wire(taking.step & loops.last["chunk"])
        self.sync += popped.eq(popped + self.register(self.pop))
        self.done = sharp_delay(self, taking.finishes, ACCESS_LATENCY - 4)

        per_beat = by_mode(lambda steps: steps * lanes, COLUMN_BITS)
        column = loops.linear(COLUMN_BITS, 0, chunk=lanes, beat=per_beat)
        bank_bits, row_bits = position.widths(config)
        beat_step = Position(
            by_mode(lambda steps: steps * lanes % config.banks, bank_bits), per_beat[:row_bits]
        )
        self.writes = taking.accesses(
            column, to_line_buffer, chunk=position.constant(config, lanes), beat=beat_step
        )

        chunk = loops.linear(chunk_bits, 0, chunk=1)
        beat = self.register(beat)
        valid = self.delay(taking.step, DATA_LATENCY + 1)
        row_last = self.delay(taking.step & loops.ends["beat"], DATA_LATENCY + 3)
        self.fold = ImageFold(
            config, command, start, column, chunk, beat, self.delay(valid, 2), row_last
        )
        plain = split(self.delay(beat, ImageFold.LATENCY - 1), 8 * config.channels)
        folded = zip(copies(self, is_image, lanes), self.fold.output, plain, strict=True)
        self.vectors = [self.register(Mux(*choice)) for choice in folded]

        address = Signal.like(command.weights, reset_less=True)
        self.sync += If(start, address.eq(command.weights)).Elif(valid, address.eq(address + lanes))
        self.weight_write = Write(valid & is_weights, address, beat)
        self.table_write = self._bytes(beat, chunk, valid & is_table, start)

    def _bytes(self, beat: Signal, chunk: Signal, valid: Value, start: Signal) -> Write:
        """Byte `chunk` of each beat, chosen in two steps, at consecutive addresses."""
        chunk = self.register(chunk)
        word = self.register(Array(split(beat, 32))[chunk[2:]])
        byte = self.register(Array(split(word, 8))[self.register(chunk[:2])])
        valid = self.delay(valid, 2)
        address = Signal(8, reset_less=True)
        self.sync += If(start, address.eq(0)).Elif(valid, address.eq(address + 1))
        return Write(valid, address, byte)


class Storer(Pipeline):
    """Runs one store command, from `start` until memory holds it all: `done`.

    Ports: `wants` a `grant` for `reads` of the line buffer; `request` goes with the beat that these
    return, whose lanes past the row's end are zero. `written` counts the beats that memory has.
    Latency: ACCESS_LATENCY to the reads. Throughput: a beat a cycle.
    """

    def __init__(
        self, config: Config, command: Fields, start: Signal, grant: Signal, written: Signal
    ) -> None:
        self.sending = sending = TransferLoops(config, command, start, grant)
        self.wants = sending.active & _has_room(self, sending.step, written)
        lanes = config.beat_vectors
        column = sending.loops.linear(COLUMN_BITS, 0, beat=lanes)
        self.reads = sending.accesses(column, 1, beat=position.constant(config, lanes))
        at_data = ACCESS_LATENCY + MERGE_LATENCY + LineBuffer.LATENCY
        self.request = self.delay(sending.request(), at_data - Loops.LATENCY)

        sent, draining, self.done = Signal(CREDIT_BITS), Signal(), Signal()
        self.sync += [
            sent.eq(sent + sending.step),
            draining.eq(sending.finishes | draining & (sent != written)),
            self.done.eq(draining & (sent == written)),
        ]
