"""The weight buffer: on-chip memory for weights and channel parameters."""

from typing import NamedTuple

from migen import Mux, Signal

from litenpu.config import Config
from litenpu.cores.lib.block import copies
from litenpu.cores.lib.pipeline import Pipeline, Value, one_hot_select, split


class Write(NamedTuple):
    valid: Value
    address: Value
    data: Value


class WeightBuffer(Pipeline):
    """Words of `channels` vectors, written a beat at a time. Addresses count vectors.

    A word holds a matrix by diagonals: byte o of vector d weighs input (o + d) mod channels for
    output o. A depthwise tap is therefore a single vector, anywhere in a word.

    Ports: `write`; `address` and `depthwise` in, `diagonals` out, and a cycle before them the
    whole `word`. With a `clock_ratio` of 2, a row of the memory is two words, and the diagonals
    of the odd one follow those of the one addressed.
    Latency: LATENCY. Throughput: a read and a write every cycle.
    """

    LATENCY = 3

    def __init__(self, config: Config, write: Write, address: Signal, depthwise: Signal) -> None:
        beat_bits = (config.beat_vectors - 1).bit_length()
        word_bits = (config.channels - 1).bit_length()
        vector_bits = 8 * config.channels
        row_vectors = config.clock_ratio * config.channels
        row_bits = (row_vectors - 1).bit_length()
        row, data = self.register(write.address[row_bits:]), self.register(write.data)
        vectors = []
        for part in range(row_vectors // config.beat_vectors):
            writer, reader = self.block_ram(len(data), config.weight_vectors // row_vectors)
            chosen = write.address[:row_bits] >> beat_bits == part
            self.comb += [
                writer.we.eq(self.register(write.valid & chosen)),
                writer.adr.eq(row),
                writer.dat_w.eq(data),
                reader.re.eq(1),
                reader.adr.eq(address[row_bits:]),
            ]
            vectors += [self.register(vector) for vector in split(reader.dat_r, vector_bits)]

        self.word, odd = vectors[: config.channels], vectors[config.channels :]
        if odd:
            selects = copies(self, self.register(address[word_bits]), config.channels)
            self.word = [
                self.wire(Mux(*choice)) for choice in zip(selects, odd, self.word, strict=True)
            ]

        index = self.register(address[:word_bits])
        hits = [self.register(index == vector) for vector in range(config.channels)]
        unused = copies(self, depthwise, config.channels - 1)
        self.diagonals = [self.register(one_hot_select(hits, self.word))] + [
            self.register(Mux(zero, 0, vector))
            for zero, vector in zip(unused, self.word[1:], strict=True)
        ]
        self.diagonals += [self.register(vector) for vector in odd]
