"""Max-pooling of a convolution's results, before they are written."""

from itertools import pairwise

from migen import Cat, If, Mux, Signal

from litenpu.cores.lib.block import CHANNELS_PER_CONTROL, copies
from litenpu.cores.lib.pipeline import Pipeline


class Pool(Pipeline):
    """Keeps each channel's largest value since `first`, a pixel a cycle.

    The two halves of a group arrive in turn, so two maxima circle in a ring; four, if the planes
    are paired. Pooling comes after the activation, and so is exact whether or not that is
    monotonic.

    Ports:
      in   valid   1             at.pool - CONTROL_LEAD
      in   first   1             at.pool - CONTROL_LEAD
      in   paired  1             steady
      in   values  channels × 8  at.pool
      out  output  vector        after.pool
    """

    def __init__(
        self, planes: int, valid: Signal, first: Signal, paired: Signal, values: list[Signal]
    ) -> None:
        self.output = Signal(8 * len(values))

        # # #

        controls = copies(self, Cat(valid, first, paired), len(values) // CHANNELS_PER_CONTROL)
        largest = []
        for channel, value in enumerate(values):
            valid, first, paired = controls[channel // CHANNELS_PER_CONTROL]
            ring = [Signal((8, True), reset_less=True) for _ in range(2 * planes - 1)]
            so_far = Signal((8, True), reset_less=True)  # The ring's end: this turn's maximum.
            self.sync += If(
                valid,
                ring[0].eq(Mux(first | (value > so_far), value, so_far)),
                *(later.eq(earlier) for earlier, later in pairwise(ring)),
                so_far.eq(Mux(paired, ring[-1], ring[0])),
            )
            largest.append(ring[0])
        self.drive(self.output, Cat(largest))
