"""The last resort, for a sum whose weights or inputs do not fit the buffers at all.

The array takes one group at a time and keeps its sums from command to command. Weights are loaded
again for every group, so this is slow, but it has no limit.
"""

from litenpu.errors import Error
from litenpu.integers import ceil_div, round_up
from litenpu.scheduler import folding
from litenpu.scheduler.layers import Box, Pass
from litenpu.scheduler.tiling import Tiler, Tiling


def split_sums(tiler: Tiler, workspace: int) -> Tiling:
    """Halves the input planes, then the kernel's rows, then its columns, until a share fits."""
    config, layer = tiler.config, tiler.layer
    columns = round_up(config.pixels, config.beat_vectors)
    taps = [max(counts) for counts in zip(*(one.loops for one in layer.passes), strict=True)]
    while True:
        shares = [one.partial(Box(*map(range, map(min, one.loops, taps)))) for one in layer.passes]
        tiling = Tiling(
            planes=1,
            rows=1,
            columns=columns,
            source_size=max(_source_size(tiler, share) for share in shares),
            target_size=columns * tiler.stored,
            inner_sizes=(),
            sources=2,
            taps=(taps[0], taps[1], taps[2]),
        )
        weight_bytes = max(share.plane_bytes for share in shares)
        if tiling.size <= workspace and 2 * weight_bytes <= config.weight_vectors * config.channels:
            return tiling
        axis = next((axis for axis, count in enumerate(taps) if count > 1), None)
        if axis is None or len(layer.sources) > 1:
            raise Error(f"{layer.name}: the buffers of {config.name} are too small for it")
        taps[axis] = ceil_div(taps[axis], 2)


def _source_size(tiler: Tiler, share: Pass) -> int:
    """At most, wherever the group lies among the beats and the banks."""
    config, source = tiler.config, tiler.layer.sources[0].map
    slack = config.beat_vectors * (folding.span(config) + 1 if source.fold else 1) + config.channels
    columns = min((config.pixels - 1) * share.x.stride + share.x.window + slack, source.width)
    rows = min(share.y.window, source.height)
    return tiler.buffer_size(tiler.loaded, share.in_planes, rows, columns + config.banks)
