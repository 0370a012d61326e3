"""Padding: what a tap reads outside the map."""

from migen import Mux, Signal

from litenpu.cores.lib.pipeline import Pipeline


class Padding(Pipeline):
    """`output` is each lane's vector if it is `inside` the map, and otherwise `pad`.

    `pad` has a value for each channel: the zero point, the mean of a folded normalisation, or
    −128 for a maximum. Latency: LATENCY. Throughput: every lane, every cycle.
    """

    LATENCY = 1

    def __init__(self, vectors: list[Signal], inside: list[Signal], pad: Signal) -> None:
        self.output = [
            self.register(Mux(real, vector, pad))
            for vector, real in zip(vectors, inside, strict=True)
        ]
