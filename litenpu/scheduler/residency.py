"""Decides which maps stay in the line buffer, and where. The others live in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from litenpu.config import Config
from litenpu.scheduler.layers import Layer, Map, hull, overlap
from litenpu.scheduler.tiling import Tiler


@dataclass(frozen=True)
class Residency:
    places: dict[Map, range]
    lives: dict[Map, range]
    """The layers during which each map holds something needed."""

    def taken(self, layers: range) -> list[range]:
        return [place for one, place in self.places.items() if overlap(self.lives[one], layers)]

    def room(self, config: Config, at: int) -> int:
        """The largest workspace that a layer can have."""
        return max(map(len, gaps(config, self.taken(range(at, at + 1)))))


def gaps(config: Config, taken: Iterable[range]) -> list[range]:
    found, free = [], 0
    for place in sorted(taken, key=lambda place: place.start):
        found.append(range(free, place.start))
        free = max(free, place.stop)
    return [*found, range(free, config.buffer_vectors)]


def plan(config: Config, layers: list[Layer]) -> Residency:
    """Keeps everything on chip that can be, sending the largest map in a crowded layer away."""
    lives: dict[Map, range] = {}
    for at, layer in enumerate(layers):
        for planes in (*layer.inputs, layer.target, *layer.exports.values()):
            lives[planes.map] = range(lives.get(planes.map, range(at, at)).start, at + 1)
    # A map that no layer reads leaves in row batches, so that its store overlaps its computing.
    read = {planes.map for layer in layers for planes in layer.inputs}
    gates = {layer.gate.map for layer in layers if layer.gate}
    resident = {
        one: life
        for one, life in lives.items()
        if one in read and one not in gates and not one.is_input
        if one.size <= config.buffer_vectors
    }

    def workspace(at: int) -> int:
        return max(layers[at].reserved, Tiler(config, layers[at], resident).comfortable_size())

    def evict(during: range) -> None:
        crowd = [one for one, life in resident.items() if overlap(life, during)]
        for at in resident.pop(max(crowd, key=lambda one: (one.size, len(lives[one])))):
            workspaces[at] = workspace(at)

    workspaces = [workspace(at) for at in range(len(layers))]
    while True:
        shared = _sharing(layers, resident)
        blocks = [(one.size, hull([resident[m] for m in maps])) for one, maps in shared.items()]
        blocks += [(size, range(at, at + 1)) for at, size in enumerate(workspaces) if size]
        loads = [0] * len(layers)
        for size, life in blocks:
            for at in life:
                loads[at] += size
        worst = max(range(len(layers)), key=loads.__getitem__)
        if loads[worst] > config.buffer_vectors:
            evict(range(worst, worst + 1))
            continue
        places = _pack(config, blocks)
        if len(places) == len(blocks):
            placed = {one: places[at] for at, maps in enumerate(shared.values()) for one in maps}
            return Residency(placed, lives)
        stuck = max(set(range(len(blocks))) - set(places), key=lambda at: (blocks[at][0], -at))
        evict(blocks[stuck][1])


def _sharing(layers: list[Layer], resident: dict[Map, range]) -> dict[Map, list[Map]]:
    """Maps that follow each other in one place: a sum replaces a term that is needed no more."""
    firsts = {one: one for one in resident}
    for at, layer in enumerate(layers):
        total = layer.target.map
        if (
            len(layer.sources) == 2
            and total in resident
            and total.planes == len(layer.whole.planes)
        ):
            for term in (planes.map for planes in layer.sources):
                alike = (term.planes, term.pitch) == (total.planes, total.pitch)
                if alike and term in resident and resident[term].stop == at + 1:
                    firsts[total] = firsts[term]
    shared: dict[Map, list[Map]] = {}
    for one, first in firsts.items():
        shared.setdefault(first, []).append(one)
    return shared


def _pack(config: Config, blocks: list[tuple[int, range]]) -> dict[int, range]:
    """Places (size, life) blocks, largest first, at the lowest position; as many as go in."""
    places: dict[int, range] = {}
    by_layer: dict[int, list[range]] = {}
    for at in sorted(range(len(blocks)), key=lambda at: -blocks[at][0]):
        size, life = blocks[at]
        taken = {place for layer in life for place in by_layer.get(layer, [])}
        gap = next((gap for gap in gaps(config, taken) if len(gap) >= size), None)
        if gap is None:
            break
        places[at] = gap[:size]
        for layer in life:
            by_layer.setdefault(layer, []).append(places[at])
    return places
