"""The load unit: from memory to the line buffer, the weight buffer or the activation table."""

from collections.abc import Callable

from migen import Array, If, Mux, Signal, log2_int

from litenpu.commands import TABLE_BYTES, Opcode, Transfer, layout
from litenpu.config import PIXEL_BYTES, Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.position import Position, new_accesses
from litenpu.cores.control.decoder import Fields
from litenpu.cores.dma.image_fold import BEAT_AT, VALID_AT, ImageFold
from litenpu.cores.dma.transfer import (
    COLUMN_BITS,
    CREDIT_BITS,
    TransferLoops,
    has_room,
    new_request,
)
from litenpu.cores.lib.block import copies, sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value, Write, signals, split
from litenpu.timing import ACCESS, HANDOVER, IMAGE_FOLD, LOOPS

HEAD_LATENCY = LOOPS
"""From a pop to its beat, which so comes with the addresses of its step."""
DECODE = 3
"""From `start` until the counts that depend on the opcode are steady."""


class Loader(Pipeline):
    """Runs one load, a beat a cycle. Cycle 0 is a step's: one with `readable`, and `grant` if due.

    One set of loops asks memory for beats, as far ahead as the queue has room, and a second takes
    them. A beat of an image or of the table takes several steps, one for each of its chunks.

    Ports:
      in   command       Transfer               steady
      in   start         1                      any
      out  request       Request                any                    To memory.
      in   readable      1                      0                      A beat has come.
      in   grant         1                      0
             Of the shared port. Weights and the table need none.
      out  pop           1                      0
      in   head          beat                   HEAD_LATENCY           The beat.
      out  writes        beat_vectors × Access  ACCESS
      out  vectors       beat_vectors × vector  ACCESS                 With `writes`.
      out  weight_write  Write                  HEAD_LATENCY + 1       A beat.
      out  table_write   Write                  HEAD_LATENCY + 3       A byte.
      out  done          1                      ACCESS + 1 - HANDOVER  After the last step.
    """

    def __init__(
        self, config: Config, command: Fields, start: Signal, readable: Signal, head: Signal
    ) -> None:
        lanes, weight_bits = config.beat_vectors, layout(Transfer)["weights"].bits
        self.request = new_request(config)
        self.grant = Signal()
        self.pop = Signal()
        self.writes = new_accesses(config, lanes)
        self.vectors = signals(lanes, 8 * config.channels)
        self.weight_write = Write(Signal(), Signal(weight_bits), Signal(len(head)))
        self.table_write = Write(Signal(), Signal(log2_int(TABLE_BYTES)), Signal(8))
        self.done = Signal()

        # # #

        is_map = self.register(command.opcode == Opcode.LOAD_MAP)
        is_image = self.register(command.opcode == Opcode.LOAD_IMAGE)
        is_weights = self.register(command.opcode == Opcode.LOAD_WEIGHTS)
        is_table = self.register(command.opcode == Opcode.LOAD_TABLE)
        to_line_buffer = self.register(is_map | is_image)

        def by_chunks(value: Callable[[int], int], bits: int) -> Signal:
            """`value` of the number of chunks in a beat. It picks among constants."""
            span = config.channels // PIXEL_BYTES
            image = Mux(command.fold_by_two, value(max(1, span // 2)), value(span))
            other = Mux(is_table, value(config.beat_bytes), value(1))
            return self.register(Mux(is_image, image, other), bits)

        room, popped = Signal(), Signal(CREDIT_BITS)
        self.asking = asking = TransferLoops(config, command, start, room)
        self.drive(room, has_room(self, asking.step, popped))
        self.drive(self.request, asking.request())

        # No beat can be back yet, so the late start costs nothing.
        decoded = self.delay(start, DECODE)
        chunk_bits = log2_int(config.beat_bytes)
        last_chunk = by_chunks(lambda chunks: chunks - 1, chunk_bits)
        allowed = readable & (self.grant | ~to_line_buffer)
        self.taking = taking = TransferLoops(config, command, decoded, allowed, chunk=last_chunk)
        loops = taking.loops
        self.drive(self.pop, taking.step & loops.last["chunk"])
        self.sync += popped.eq(popped + self.register(self.pop))
        # Early by the handover: the next command starts a cycle after the last write.
        self.drive(self.done, sharp_delay(self, taking.finishes, ACCESS + 1 - HANDOVER))

        bank_bits, row_bits = position.widths(config)
        beat_columns = by_chunks(lambda chunks: chunks * lanes, COLUMN_BITS)
        beat_banks = by_chunks(lambda chunks: chunks * lanes % config.banks, bank_bits)
        column = loops.linear(COLUMN_BITS, 0, chunk=lanes, beat=beat_columns)
        strides = {
            "chunk": position.constant(config, lanes),
            "beat": Position(beat_banks, beat_columns[:row_bits]),
        }
        self.drive(self.writes, taking.accesses(column, to_line_buffer, **strides))

        chunk = loops.linear(chunk_bits, 0, chunk=1)
        beat_at = HEAD_LATENCY + 1  # A block RAM answers too late for so many loads.
        beat = self.register(head)
        valid = self.delay(taking.step, beat_at)
        self.fold = ImageFold(
            config,
            command,
            start,
            column,
            chunk,
            beat=self.align(beat, beat_at, LOOPS + BEAT_AT),
            valid=self.align(valid, beat_at, LOOPS + VALID_AT),
            row_last=self.delay(taking.step & loops.ends["beat"], LOOPS + VALID_AT),
        )
        plain = split(self.align(beat, beat_at, LOOPS + IMAGE_FOLD), 8 * config.channels)
        for lane, folds in enumerate(copies(self, is_image, lanes)):
            vector = self.register(Mux(folds, self.fold.output[lane], plain[lane]))
            self.drive(self.vectors[lane], vector)

        address = Signal(weight_bits, reset_less=True)
        self.sync += If(start, address.eq(command.weights)).Elif(valid, address.eq(address + lanes))
        self.drive(self.weight_write, Write(valid & is_weights, address, beat))
        table_write = self._table_byte(beat, self.register(chunk), valid & is_table, start)
        self.drive(self.table_write, table_write)

    def _table_byte(self, beat: Signal, chunk: Signal, valid: Value, start: Signal) -> Write:
        """Byte `chunk` of the beat, two cycles later: the multiplexer is too wide for one."""
        four_bytes = self.register(Array(split(beat, 32))[chunk[2:]])
        which = self.register(chunk[:2])
        byte = self.register(Array(split(four_bytes, 8))[which])
        valid = self.delay(valid, 2)
        address = Signal.like(self.table_write.address, reset_less=True)
        self.sync += If(start, address.eq(0)).Elif(valid, address.eq(address + 1))
        return Write(valid, address, byte)
