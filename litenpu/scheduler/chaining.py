"""Runs neighbouring layers together, batch by batch.

The map between them then never exists whole, and the transfers at either end hide behind the work
of both. The price is that rows which two batches share are computed twice, and that the array
waits whenever the activation table changes.
"""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from litenpu.config import Config
from litenpu.scheduler.layers import Layer, Map
from litenpu.scheduler.residency import Residency
from litenpu.scheduler.tiling import Tiler, largest_workspace

MODEST_SLOWDOWN = 1.1
"""What a chain may lose against its fastest tiling, so as to leave room for maps."""


class Chainer:
    def __init__(self, config: Config, layers: list[Layer]) -> None:
        self.config = config
        self._uses = Counter(
            planes.map
            for layer in layers
            for planes in (*layer.inputs, layer.target, layer.gate, *layer.exports.values())
            if planes
        )

    def modest(self, producer: Layer, layer: Layer, resident: Container[Map]) -> Layer | None:
        """The chain of the two, with the least workspace in which it is nearly at its fastest."""
        joined = self._joined(producer, layer)
        if not joined:
            return None
        tiler = Tiler(self.config, joined, resident)
        tilings = tiler.candidates(largest_workspace(self.config), len(joined.whole.columns))
        if not tilings:
            return None
        bound = MODEST_SLOWDOWN * min(map(tiler.cycles, tilings))
        return replace(joined, reserved=min(t.size for t in tilings if tiler.cycles(t) <= bound))

    def hide_transfers(self, layers: list[Layer], plan: Residency) -> list[Layer]:
        """Chains the neighbours of maps that are in memory, where that saves cycles."""

        def fastest(layer: Layer, workspace: int) -> tuple[float, int]:
            tiler = Tiler(self.config, layer, plan.starts)
            tiling = tiler.fastest(workspace, len(layer.whole.columns))
            return (tiler.cycles(tiling), tiling.size) if tiling else (float("nan"), 0)

        def room(layer: Layer) -> int:
            """Beside the maps that are on chip at some time during the chain."""
            inner = {producer.target.map for producer in layer.chain[1:]}
            free = sum(map(len, plan.gaps(layer.period, ignored=inner)))
            return min(free, largest_workspace(self.config))

        chained, spent = layers[:1], None
        for layer in layers[1:]:
            producer, known, spent = chained[-1], spent, None
            ends = [planes.map for planes in (*producer.inputs, producer.target, layer.target)]
            on_chip = all(one in plan.starts for one in ends)
            if not on_chip and (joined := self._joined(producer, layer)):
                before = known or fastest(producer, plan.room(producer))[0]
                apart = before + fastest(layer, plan.room(layer))[0]
                together, reserved = fastest(joined, room(joined))
                if together < apart:
                    chained[-1], spent = replace(joined, reserved=reserved), together
                    continue
            chained.append(layer)
        return chained

    def _joined(self, producer: Layer, layer: Layer) -> Layer | None:
        """The map between must serve nothing else, and all the weights must stay on chip."""
        private = layer.inputs == [producer.target] and self._uses[producer.target.map] == 2
        simple = len(producer.sources) == 1 and not (layer.gate or producer.gate)
        passes = [one for member in (*layer.chain, *producer.chain) for one in member.passes]
        weights = sum(one.plane_bytes * len(one.planes) for one in passes)
        if not (private and simple and weights <= self.config.weight_bytes // 2):
            return None
        for member in reversed(layer.chain):
            producer = replace(member, producer=producer)
        # A chain's sums cannot be split, so it must fit even if both its ends go to memory.
        least = Tiler(self.config, producer, resident=()).smallest.size
        return producer if least <= largest_workspace(self.config) else None
