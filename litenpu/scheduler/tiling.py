"""Cuts a layer into row batches and channel batches that fit the buffers."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from litenpu.config import Config
from litenpu.errors import Error
from litenpu.scheduler import cost, folding, lanes
from litenpu.scheduler.layers import Box, Layer, Map, Pass, batches, ceil_div, round_up

COMFORTABLE_GROUPS = 16
"""A batch of this many groups takes longer than loading its weights, and hides its commands."""


@dataclass(frozen=True)
class Tiling:
    planes: int
    rows: int
    columns: int
    source_size: int
    """Vectors of the line buffer that one batch's sources take; zero if they are on chip."""
    target_size: int
    sources: int = 1
    """How many batches' sources the workspace holds."""
    targets: int = 1
    taps: tuple[int, int, int] | None = None
    """Input planes, kernel rows and kernel columns summed at a time, if not all."""

    @property
    def size(self) -> int:
        return self.sources * self.source_size + self.targets * self.target_size


def aligned(config: Config, source: Map, columns: range) -> range:
    """`columns`, from the start of the beat in memory that the first needs."""
    if not source.fold:
        return range(columns.start // config.beat_vectors * config.beat_vectors, columns.stop)
    span, step = folding.span(config), source.fold.step
    pixels = config.beat_vectors * span
    return range(max(0, columns.start * step - span + 1) // pixels * pixels // step, columns.stop)


class Tiler:
    """The choices for one layer, given the maps that stay on chip."""

    def __init__(self, config: Config, layer: Layer, resident: Container[Map]) -> None:
        self.config, self.layer = config, layer
        self.loaded = [planes.map for planes in layer.sources if planes.map not in resident]
        self.stored = layer.target.map not in resident
        self._same_pitch = 0 < len(self.loaded) < len(layer.sources)
        self._extent = cache(self._largest_extent)
        self._plane_bytes = max(one.plane_bytes for one in layer.passes)
        if layer.gate:
            self._plane_bytes += config.beat_bytes
        self._weight_bytes = config.weight_vectors * config.channels

    def pitch(self, owner: Map, rows: int, columns: int) -> int:
        """Of a batch's buffer: it falls on the same banks as the map's."""
        if self._same_pitch and owner in self.loaded:
            return owner.pitch
        return columns + (owner.pitch - columns) % self.config.banks * (rows > 1)

    def comfortable_size(self) -> int:
        """A workspace in which the layer runs at full speed."""
        whole, config = self.layer.whole, self.config
        rows = min(
            len(whole.rows), ceil_div(COMFORTABLE_GROUPS * config.pixels, len(whole.columns))
        )
        planes = min(self._planes_per_batch(), max(1, 4096 // (rows * len(whole.columns))))
        wanted = self._doubled(self._tiling(planes, rows, len(whole.columns))).size
        return min(wanted, config.buffer_vectors // 2)

    def choose(self, workspace: int) -> Tiling:
        """The fastest tiling; narrower than the map, or with split sums, only if it must be."""
        whole, config = self.layer.whole, self.config
        height, width = len(whole.rows), len(whole.columns)
        if self._plane_bytes + config.channels**2 * bool(self.layer.gate) <= self._weight_bytes:
            most = self._planes_per_batch()
            if not (self.loaded or self.stored):
                return self._tiling(most, height, width)
            heights = sorted({ceil_div(height, n) for n in range(1, height + 1)})
            for columns in _halvings(width, config.beat_vectors):
                fitting = []
                for planes, rows in product(_halvings(most, 1), heights):
                    single = self._tiling(planes, rows, columns)
                    choices = (self._doubled(single), single)
                    fitting += [one for one in choices if one.size <= workspace][:1]
                if fitting:
                    return min(fitting, key=self._cycles)
        return self._split(workspace)

    def _planes_per_batch(self) -> int:
        """Few commands if the weights load well ahead of the array; else a steady flow."""
        whole, config = self.layer.whole, self.config
        groups = ceil_div(len(whole.rows) * len(whole.columns), config.pixels)
        word_cycles = cost.BEAT_CYCLES * config.channels / config.beat_vectors
        share = self._weight_bytes // (2 if groups > 1.5 * word_cycles else 4)
        count = ceil_div(len(whole.planes), max(1, share // self._plane_bytes))
        return ceil_div(len(whole.planes), count)

    def _largest_extent(self, axis: int, size: int) -> int:
        layer = self.layer
        reach = (layer.source_planes, layer.source_rows, layer.source_columns)[axis]
        extents = [reach(batch) for batch in batches(layer.whole[axis], size)]
        if axis == 2:
            extents = [aligned(self.config, layer.sources[0].map, one) for one in extents if one]
        return max(map(len, extents), default=0)

    def _source_size(self, planes: int, rows: int, columns: int) -> int:
        return sum(planes * rows * self.pitch(source, rows, columns) for source in self.loaded)

    def _tiling(self, planes: int, rows: int, columns: int) -> Tiling:
        source_size = 0
        if self.loaded:
            source_size = self._source_size(*map(self._extent, range(3), (planes, rows, columns)))
        target_size = planes * rows * self.pitch(self.layer.target.map, rows, columns)
        return Tiling(planes, rows, columns, source_size, target_size * self.stored)

    def _counts(self, tiling: Tiling) -> tuple[int, int, int]:
        """Batches across the map, channel batches in each, and loads of sources in all."""
        whole = self.layer.whole
        across = ceil_div(len(whole.rows), tiling.rows) * ceil_div(
            len(whole.columns), tiling.columns
        )
        deep = ceil_div(len(whole.planes), tiling.planes)
        shared = self._extent(0, tiling.planes) == self._extent(0, len(whole.planes))
        return across, deep, across * (1 if shared else deep)

    def _doubled(self, tiling: Tiling) -> Tiling:
        across, deep, loads = self._counts(tiling)
        return replace(tiling, sources=min(2, loads), targets=min(2, across * deep))

    def _cycles(self, tiling: Tiling) -> float:
        config, layer, whole = self.config, self.layer, self.layer.whole
        across, deep, loads = self._counts(tiling)
        compute = 0.0
        full, rest = divmod(len(whole.rows), tiling.rows)
        for rows, count in ((tiling.rows, full), (rest, 1)):
            box = Box(whole.planes, range(rows), range(tiling.columns))
            for one in filter(None, (one.within(box) for one in layer.passes)):
                groups = lanes.arrange(
                    config, one, layer.sources[0].map.pitch, layer.target.map.pitch
                )
                busy = groups.groups * lanes.cycles_per_group(one)
                compute += count * (busy + deep * cost.convolve_overhead(config))
        compute *= ceil_div(len(whole.columns), tiling.columns)

        def transfer(vectors: float, planes: int) -> float:
            overhead = cost.TRANSFER_OVERHEAD + planes * cost.PLANE_OVERHEAD
            return overhead + vectors / config.beat_vectors * cost.BEAT_CYCLES if vectors else 0

        thinned = 0.5 if layer.sources[0].map.fold else 1
        load = transfer(tiling.source_size * thinned, self._extent(0, tiling.planes))
        store = transfer(tiling.target_size, tiling.planes)
        weight_bytes = self._plane_bytes * len(whole.planes)
        reloads = across if weight_bytes > self._weight_bytes else 0
        memory = loads * load + across * deep * store
        memory += reloads * transfer(weight_bytes / config.channels, deep)
        exposed = load * (1 if tiling.sources > 1 else loads)
        exposed += store * (1 if tiling.targets > 1 else across * deep)
        return max(compute + exposed, memory + compute / (across * deep))

    def _split(self, workspace: int) -> Tiling:
        """One group at a time, with its sums kept in the array from command to command."""
        config, layer = self.config, self.layer
        columns = round_up(config.pixels, config.beat_vectors)
        target_size = columns * self.stored
        taps = [
            max(values)
            for values in zip(
                *((p.in_planes, p.y.kernel, p.x.kernel) for p in layer.passes), strict=True
            )
        ]
        while True:
            pieces = [one.partial(_first_taps(one, taps)) for one in layer.passes]
            source_size = max(self._split_source_size(piece) for piece in pieces)
            tiling = Tiling(
                1, 1, columns, source_size, target_size, 2, 1, (taps[0], taps[1], taps[2])
            )
            weights = max(piece.plane_bytes for piece in pieces)
            if tiling.size <= workspace and weights <= self._weight_bytes // 2:
                break
            axis = next((axis for axis, count in enumerate(taps) if count > 1), None)
            if axis is None or len(layer.sources) > 1:
                raise Error(f"{layer.name}: the buffers of {config.name} are too small for it")
            taps[axis] = ceil_div(taps[axis], 2)
        assert all(one.y.pool == one.x.pool == 1 for one in layer.passes)
        return tiling

    def _split_source_size(self, piece: Pass) -> int:
        config, source = self.config, self.layer.sources[0].map
        slack = config.beat_vectors * (folding.span(config) + 1 if source.fold else 1)
        columns = (config.pixels - 1) * piece.x.stride + piece.x.window + slack + config.channels
        rows = min(piece.y.window, source.height)
        return self._source_size(piece.in_planes, rows, min(columns, source.width) + config.banks)


def _first_taps(one: Pass, most: list[int]) -> Box:
    counts = (one.in_planes, one.y.kernel, one.x.kernel)
    return Box(*(range(min(count, limit)) for count, limit in zip(counts, most, strict=True)))


def _halvings(size: int, multiple: int) -> Iterator[int]:
    yield size
    while size > multiple:
        size = max(multiple, ceil_div(size, 2) // multiple * multiple)
        yield size
