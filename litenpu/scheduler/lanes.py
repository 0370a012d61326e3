"""Spreads pixels over the array's lanes so that no two of them meet in a bank of the line buffer.

Groups run on across row ends where the pitches allow it. Where they do not, idle lanes at the end
of each row, or fewer lanes, keep the banks apart.
"""

import math
from collections import defaultdict
from functools import lru_cache, partial
from typing import NamedTuple

from litenpu.config import Config
from litenpu.scheduler.layers import Layer, Map, Pass
from litenpu.util.integers import ceil_div, round_up

Steps = tuple[int, int]
"""Banks from a pixel to the one below, and to the one on its right."""


class Arrangement(NamedTuple):
    groups: int
    lanes: int
    span: int
    """Lanes that a row takes, idle ones included."""


def arrange(config: Config, one: Pass, source_pitch: int, target_pitch: int) -> Arrangement:
    y, x, banks = one.y, one.x, config.banks
    reads = y.stride * source_pitch % banks, x.stride % banks
    writes = y.step * target_pitch % banks, x.step % banks
    return _arrange(config, y.size, x.size, reads, writes)


def cycles_per_group(one: Pass) -> int:
    return len(one.planes) * one.y.pool * one.x.pool * max(math.prod(one.loops), 2)


@lru_cache(maxsize=1 << 16)
def _arrange(config: Config, height: int, width: int, reads: Steps, writes: Steps) -> Arrangement:
    def groups(lanes: int, span: int) -> int:
        return ceil_div((height - 1) * span + width, lanes)

    def apart(steps: Steps, together: int, lanes: int, span: int) -> bool:
        """Whether pixels fewer than `together` lanes apart always lie in different banks."""
        rows = min(height, lanes // span or 1) if not (span % lanes and lanes % span) else height
        for distance in range(1, together):
            down, right = divmod(distance, span)
            for dy, dx in ((down, right), (down + 1, right - span)):
                if dy < rows and abs(dx) < width and (dy * steps[0] + dx * steps[1]) % banks == 0:
                    return False
        return True

    banks = config.banks
    best = Arrangement(height * width, 1, width)
    for lanes in range(config.pixels, 1, -1):
        for span in sorted({*range(width, width + banks), round_up(width, lanes)}):
            if groups(lanes, span) >= best.groups:
                break
            half = min(lanes, config.drain_pixels)
            if apart(reads, lanes, lanes, span) and apart(writes, half, lanes, span):
                best = Arrangement(groups(lanes, span), lanes, span)
    return best


def choose_pitches(config: Config, layers: list[Layer]) -> None:
    """Gives each map the pitch that costs its writer and readers the fewest cycles."""
    families: dict[Map, list[Map]] = {}
    users: dict[Map, list[Layer]] = defaultdict(list)
    for layer in layers:
        for planes in (*layer.sources, layer.target):
            families.setdefault(planes.map, [planes.map])
            users[planes.map].append(layer)
            planes.map.pitch = planes.map.width
        # The terms of a sum are read with the same steps.
        first, last = (families[layer.sources[at].map] for at in (0, -1))
        if first is not last:
            first += last
            families.update(dict.fromkeys(last, first))

    def cost(family: list[Map], pitch: int) -> int:
        for member in family:
            member.pitch = pitch
        return sum(
            arrange(config, one, layer.sources[0].map.pitch, layer.target.map.pitch).groups
            * cycles_per_group(one)
            for layer in dict.fromkeys(layer for member in family for layer in users[member])
            for one in layer.passes
        )

    distinct = list({id(family): family for family in families.values()}.values())
    for family in [*reversed(distinct), *distinct]:
        width = family[0].width
        cost(family, min(range(width, width + config.banks), key=partial(cost, family)))
