"""Max-pooling of a convolution's results, before they are written."""

from itertools import pairwise

from migen import Cat, If, Mux, Signal

from litenpu.cores.lib.block import CHANNELS_PER_CONTROL, copies
from litenpu.cores.lib.pipeline import Pipeline


class Pool(Pipeline):
    """`output` is the vector of the largest `values` since `first`.

    The two halves of a group arrive in turn, so two maxima take turns in a ring; four, if there
    are `paired` planes. Pooling comes after the activation, and so is exact whether or not that is
    monotonic.
    The controls come a cycle ahead. Latency: LATENCY. Throughput: a pixel a cycle.
    """

    LATENCY = 1

    def __init__(
        self, planes: int, values: list[Signal], valid: Signal, first: Signal, paired: Signal
    ) -> None:
        controls = copies(self, Cat(valid, first, paired), len(values) // CHANNELS_PER_CONTROL)
        largest = []
        for channel, value in enumerate(values):
            valid, first, paired = controls[channel // CHANNELS_PER_CONTROL]
            *ring, oldest = (Signal((8, True), reset_less=True) for _ in range(2 * planes))
            self.sync += If(
                valid,
                ring[0].eq(Mux(first | (value > oldest), value, oldest)),
                *(later.eq(earlier) for earlier, later in pairwise(ring)),
                oldest.eq(Mux(paired, ring[-1], ring[0])),
            )
            largest.append(ring[0])
        self.output = Cat(largest)
