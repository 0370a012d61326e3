"""Max-pooling of a convolution's results, before they are written."""

from migen import Cat, If, Mux, Signal

from litenpu.cores.pipeline import Pipeline


class Pool(Pipeline):
    """`output` is the vector of the largest `values` since `first`.

    The two halves of a group arrive in turn, so two maxima take turns in a ring. Pooling comes
    after the activation, and so is exact whether or not that is monotonic.
    Latency: LATENCY. Throughput: a pixel a cycle.
    """

    LATENCY = 1

    def __init__(self, values: list[Signal], valid: Signal, first: Signal) -> None:
        largest = []
        for value in values:
            newer, older = (Signal((8, True), reset_less=True) for _ in range(2))
            best = Mux(first | (value > older), value, older)
            self.sync += If(valid, newer.eq(best), older.eq(newer))
            largest.append(newer)
        self.output = Cat(largest)
