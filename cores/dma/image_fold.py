"""Folds neighbouring pixels of an image into the lanes that its three channels leave empty."""

from migen import Array, Cat, If, Mux, Signal

from litenpu.config import PIXEL_BYTES, Config
from litenpu.cores.control.decoder import Fields
from litenpu.cores.lib.block import copies
from litenpu.cores.lib.pipeline import Pipeline, split

PIXEL_BITS = 8 * PIXEL_BYTES


class ImageFold(Pipeline):
    """Vector j of a row is the channels / 4 pixels that end with pixel j, or with pixel 2j.

    Pixels become signed, and those left or right of the image become `pad_pixel`.
    Ports, in the order of their cycles: `column`, the first vector to make, and `chunk`, which step
    of its beat this is; `beat`; `valid` and `row_last` two cycles later. `start` comes before all.
    Latency: LATENCY from `column` to `output`. Throughput: `beat_vectors` vectors a cycle.
    """

    LATENCY = 4

    def __init__(
        self,
        config: Config,
        command: Fields,
        start: Signal,
        column: Signal,
        chunk: Signal,
        beat: Signal,
        valid: Signal,
        row_last: Signal,
    ) -> None:
        lanes, span = config.beat_vectors, config.channels // PIXEL_BYTES
        by_two = command.fold_by_two
        runs = split(beat, lanes * PIXEL_BITS)
        run = self.wire(Mux(by_two, chunk * 2, chunk), max(1, (span - 1).bit_length()))
        low, high = copies(self, run, 2)
        fresh = [
            *split(self.register(Array(runs)[low]), PIXEL_BITS),
            *split(self.register(Array(runs[1::2] or runs)[high >> 1]), PIXEL_BITS),
        ]

        first_pixel = self.wire(Mux(by_two, column * 2, column), len(column) + 1)
        left = self.register(command.pixels - first_pixel, len(column) + 2)
        pixels = []
        for at, pixel in enumerate(fresh):
            real = self.register(~left[-1] & (left[:-1] >= at))
            pixels.append(self.register(Mux(real, pixel ^ 0x80808080, command.pad_pixel)))

        earlier = [Signal(PIXEL_BITS, reset_less=True) for _ in range(span - 1)]
        line = earlier + pixels
        own_two, *doubled = copies(self, by_two, 1 + lanes)
        for at, kept in enumerate(earlier):
            self.sync += If(start | row_last, kept.eq(command.pad_pixel)).Elif(
                valid, kept.eq(Mux(own_two, line[at + 2 * lanes], line[at + lanes]))
            )
        self.output = [
            self.register(Mux(two, Cat(line[2 * at :][:span]), Cat(line[at:][:span])))
            for at, two in enumerate(doubled)
        ]
