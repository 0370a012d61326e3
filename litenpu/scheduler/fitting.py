"""Decides which maps stay on chip.

All start there. Where they do not fit, one goes to memory, or the layers on either side of it are
chained so that it never exists whole: whichever costs the fewest cycles for the room that it frees.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from litenpu.config import Config
from litenpu.scheduler import chaining, residency
from litenpu.scheduler.layers import Layer, Map, hull
from litenpu.scheduler.residency import Residency
from litenpu.scheduler.tiling import Tiler, largest_workspace


class Fit(NamedTuple):
    layers: list[Layer]
    """Some of them now chained."""
    residency: Residency
    evicted: list[Map]
    """The maps that go to memory, though each alone would fit."""


def fit(config: Config, layers: list[Layer]) -> Fit:
    fitter = _Fitter(config, layers)
    for layer in layers:
        while fitter.load(fitter.running[layer.number]) > config.buffer_vectors:
            fitter.relieve(layer.number, {})
    while not isinstance(placed := fitter.place(), Residency):
        # The gaps are too scattered, so ask for as much more room as the stuck piece takes.
        loads = {time: fitter.load(fitter.running[time]) for time in placed.life}
        limits = {time: load - len(placed.positions) for time, load in loads.items()}
        fitter.relieve(max(loads, key=loads.__getitem__), limits)
    for owner in reversed(fitter.evicted):
        placed = fitter.readmit(owner) or placed
    return Fit(fitter.layers, placed, [one for one in fitter.evicted if one not in fitter.resident])


class _Move(NamedTuple):
    """A map leaves the line buffer, and the layers `after` take the place of those `before`."""

    leaving: Map
    before: list[Layer]
    after: list[Layer]


class _Fitter:
    def __init__(self, config: Config, layers: list[Layer]) -> None:
        self.config, self.chainer = config, chaining.Chainer(config, layers)
        self.running = {time: layer for layer in layers for time in layer.period}
        self.evicted: list[Map] = []
        self._blocks = residency.blocks(layers)
        # A map that no layer reads leaves in row batches, so that its store overlaps its computing.
        read = {planes.map for layer in layers for planes in layer.inputs}
        gates = {layer.gate.map for layer in layers if layer.gate}
        self.resident = {
            one for one in read - gates if not one.is_input and one.size <= config.buffer_vectors
        }
        self._sizes: dict[int, dict[Map, int]] = defaultdict(lambda: defaultdict(int))
        """At each time, the vectors of each map that hold something needed."""
        for owner, block in self._blocks.items():
            for positions, life in block if owner in self.resident else []:
                for time in life:
                    self._sizes[time][owner] += len(positions)
        self._tilers: dict[tuple[Layer, tuple[bool, ...]], Tiler] = {}

    @property
    def layers(self) -> list[Layer]:
        return list(dict.fromkeys(self.running.values()))

    def load(self, layer: Layer) -> int:
        """The vectors that are in use while it runs."""
        sizes = self._sizes[layer.period[0]] | self._sizes[layer.period[-1]]
        total = sum(size for owner, size in sizes.items() if owner in self.resident)
        terms = self.resident.intersection(residency.replaceable(layer, self._blocks))
        if terms and layer.target.map in self.resident:
            total -= terms.pop().size
        return total + self._workspace(layer)

    def place(self) -> Residency | residency.Piece:
        layers = self.layers
        workspaces = [self._workspace(layer) for layer in layers]
        return residency.place(self.config.buffer_vectors, layers, workspaces, self.resident)

    def relieve(self, time: int, limits: dict[int, int]) -> None:
        """`limits` has the loads to aim for, at times when the whole buffer is too many."""
        move = min(self._moves(self.running[time]), key=lambda one: self._price(one, limits))
        self.resident.remove(move.leaving)
        self.running |= {time: layer for layer in move.after for time in layer.period}
        if move.after == move.before:
            self.evicted.append(move.leaving)

    def readmit(self, owner: Map) -> Residency | None:
        """Later moves may have made its eviction needless."""
        self.resident.add(owner)
        loads = map(self.load, self._during(owner))
        if max(loads) <= self.config.buffer_vectors and isinstance(new := self.place(), Residency):
            return new
        self.resident.remove(owner)
        return None

    def _during(self, owner: Map) -> list[Layer]:
        life = hull([piece.life for piece in self._blocks[owner]])
        return list(dict.fromkeys(self.running[time] for time in life))

    def _moves(self, crowded: Layer) -> Iterator[_Move]:
        for owner in self._sizes[crowded.period[0]] | self._sizes[crowded.period[-1]]:
            if owner in self.resident:
                layers = self._during(owner)
                yield _Move(owner, layers, layers)
                joined = len(layers) == 2 and self.chainer.modest(
                    layers[0], layers[1], self.resident
                )
                if joined:
                    yield _Move(owner, layers, [joined])

    def _price(self, move: _Move, limits: dict[int, int]) -> tuple[bool, float]:
        """Cycles for each vector of excess that it removes. If it removes none, large is best."""

        def measure(layers: list[Layer]) -> tuple[float, int]:
            excess = 0
            for layer in layers:
                load, capacity = self.load(layer), self.config.buffer_vectors
                excess += sum(max(0, load - limits.get(time, capacity)) for time in layer.period)
            return sum(map(self._cycles, layers)), excess

        cycles, excess = measure(move.before)
        self.resident.remove(move.leaving)
        new_cycles, new_excess = measure(move.after)
        self.resident.add(move.leaving)
        if new_excess >= excess:
            return True, -move.leaving.size
        return False, (new_cycles - cycles) / (excess - new_excess)

    def _workspace(self, layer: Layer) -> int:
        wanted = min(self._tiler(layer).comfortable.size, largest_workspace(self.config))
        return max(layer.reserved, wanted)

    def _cycles(self, layer: Layer) -> float:
        """A chain is likely to get no more room than it asks for, and a lone layer plenty."""
        tiler = self._tiler(layer)
        room = self._workspace(layer) if layer.producer else largest_workspace(self.config)
        return tiler.cycles(tiler.fastest(room, len(layer.whole.columns)) or tiler.comfortable)

    def _tiler(self, layer: Layer) -> Tiler:
        key = layer, tuple(planes.map in self.resident for planes in (*layer.inputs, layer.target))
        if key not in self._tilers:
            self._tilers[key] = Tiler(self.config, layer, self.resident)
        return self._tilers[key]
