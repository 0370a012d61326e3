"""The weight buffer: on-chip memory for weights and channel parameters."""

from migen import Mux, Signal, log2_int

from litenpu.config import Config
from litenpu.cores.lib.block import copies
from litenpu.cores.lib.pipeline import Pipeline, Write, one_hot_select, signals, split
from litenpu.timing import CONTROL_LEAD, WEIGHT_WORD


def weight_address_bits(config: Config) -> int:
    return log2_int(config.weight_vectors)


class WeightBuffer(Pipeline):
    """Words of `channels` vectors, with a read and a write in every cycle. Addresses count vectors.

    A word holds a matrix by diagonals: byte o of vector d weighs input (o + d) mod channels for
    output o. A depthwise tap is therefore a single vector, anywhere in a word. With a
    `clock_ratio` of 2, a row of the memory is two words, for the two planes of a pair.

    Ports:
      in   write      Write                            any            A beat.
      in   address    weight_address_bits              0
      in   depthwise  1                                steady
      out  word       channels × vector                WEIGHT_WORD    The whole word addressed.
      out  diagonals  clock_ratio × channels × vector  WEIGHT_BUFFER
             The tap's matrix, then the odd word of its row.
    """

    def __init__(self, config: Config, write: Write, address: Signal, depthwise: Signal) -> None:
        channels = config.channels
        self.word = signals(channels, 8 * channels)
        self.diagonals = signals(config.clock_ratio * channels, 8 * channels)

        # # #

        index_bits = log2_int(channels)
        row = self._memory(config, write, address)
        even, odd = row[:channels], row[channels:]
        if odd:
            is_odd = self.delay(address[index_bits], WEIGHT_WORD - CONTROL_LEAD)
            for at, select in enumerate(copies(self, is_odd, channels)):
                self.drive(self.word[at], Mux(select, odd[at], even[at]))
        else:
            self.drive(self.word, even)

        # The vector addressed becomes diagonal 0. A dense tap's address is that of its first.
        index = self.delay(address[:index_bits], WEIGHT_WORD - CONTROL_LEAD)
        hits = [self.register(index == at) for at in range(channels)]
        diagonals = [one_hot_select(hits, self.word)]
        blanks = copies(self, depthwise, channels - 1)
        for blank, vector in zip(blanks, self.word[1:], strict=True):
            diagonals.append(Mux(blank, 0, vector))
        self.drive(self.diagonals, [self.register(vector) for vector in diagonals + odd])

    def _memory(self, config: Config, write: Write, address: Signal) -> list[Signal]:
        """The vectors of the row addressed, WEIGHT_WORD later. Each RAM is one beat wide."""
        row_vectors = config.clock_ratio * config.channels
        column_bits = log2_int(row_vectors)
        write_row = self.register(write.address[column_bits:])
        write_data = self.register(write.data)
        vectors = []
        for part in range(row_vectors // config.beat_vectors):
            writer, reader = self.block_ram(len(write_data), config.weight_vectors // row_vectors)
            written_part = write.address[:column_bits] >> log2_int(config.beat_vectors)
            self.comb += [
                writer.we.eq(self.register(write.valid & (written_part == part))),
                writer.adr.eq(write_row),
                writer.dat_w.eq(write_data),
                reader.re.eq(1),
                reader.adr.eq(address[column_bits:]),
            ]
            read = split(reader.dat_r, 8 * config.channels)
            vectors += [self.register(vector) for vector in read]
        return vectors
