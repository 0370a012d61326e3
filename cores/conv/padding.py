"""Padding: what a tap reads outside the feature map.

The pad value differs from channel to channel: it is the zero point, the mean of a folded
normalisation, or −128 for a maximum.
"""

from migen import Mux, Signal

from litenpu.cores.lib.pipeline import Pipeline, Value, signals


class Padding(Pipeline):
    """Replaces the vector of each lane whose tap lies outside the feature map.

    Ports:
      in   vectors  pixels × vector  at.padding
      in   inside   pixels           at.padding     This lane's vector is real.
      in   pad      vector           at.padding
      out  output   pixels × vector  after.padding
    """

    def __init__(self, vectors: list[Signal], inside: list[Signal], pad: Value) -> None:
        self.output = signals(len(vectors), len(pad))

        # # #

        for output, vector, real in zip(self.output, vectors, inside, strict=True):
            self.drive(output, self.register(Mux(real, vector, pad)))
