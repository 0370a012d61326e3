"""Runs neighbouring layers together, batch by batch, where the cost model says that it pays.

The map between them then never goes to memory, and the transfers at either end hide behind the
work of both. The price is that rows which two batches share are computed twice.
"""

from collections import Counter
from dataclasses import replace

from litenpu.config import Config
from litenpu.scheduler import residency
from litenpu.scheduler.layers import Layer, Map, overlap
from litenpu.scheduler.tiling import Tiler


def chain(config: Config, layers: list[Layer]) -> list[Layer]:
    """The layers that are left when some have become the `producer` of the next."""
    plan = residency.plan(config, layers)
    uses = Counter(
        planes.map
        for layer in layers
        for planes in (*layer.sources, layer.target, layer.gate, *layer.exports.values())
        if planes
    )

    def cycles(layer: Layer, workspace: int) -> tuple[float, int]:
        tiler = Tiler(config, layer, plan.places)
        tiling = tiler.fastest(workspace, len(layer.whole.columns))
        return (tiler.cycles(tiling), tiling.size) if tiling else (float("nan"), 0)

    def room(layer: Layer) -> int:
        """Beside the maps that are on chip at some time during the chain, and at most half."""
        inner = {producer.target.map for producer in layer.chain[1:]}
        during = range(layer.chain[-1].number, layer.number + 1)
        taken = (m.size for m in plan.places if m not in inner and overlap(plan.lives[m], during))
        return min(config.buffer_vectors - sum(taken), config.buffer_vectors // 2)

    chained, spent = layers[:1], None
    for layer in layers[1:]:
        producer, known, spent = chained[-1], spent, None
        joined = replace(layer, producer=producer)
        ends = [planes.map for planes in (*producer.inputs, producer.target, layer.target)]
        if not all(one in plan.places for one in ends) and _can_chain(config, joined, uses):
            before = known or cycles(producer, plan.room(config, producer.number))[0]
            apart = before + cycles(layer, plan.room(config, layer.number))[0]
            together, reserved = cycles(joined, room(joined))
            if together < apart:
                chained[-1], spent = replace(joined, reserved=reserved), together
                continue
        chained.append(layer)
    return chained


def _can_chain(config: Config, layer: Layer, uses: Counter[Map]) -> bool:
    """The map between must serve nothing else, and all the weights must stay on chip."""
    producer = layer.chain[1]
    private = layer.sources == [producer.target] and uses[producer.target.map] == 2
    simple = len(producer.sources) == 1 and not (layer.gate or producer.gate)
    tables = {p.table.tobytes() for one in layer.chain for p in one.passes if p.table is not None}
    weights = sum(p.plane_bytes * len(p.planes) for one in layer.chain for p in one.passes)
    fits = len(tables) <= 1 and weights <= config.weight_bytes // 2
    return private and simple and fits
