"""Spreads pixels over the array's lanes so that no two of them meet in a bank of the line buffer.

Groups run on across row ends where the pitches allow it. Where they do not, idle lanes at the end
of each row, or fewer lanes, keep the banks apart.
"""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from litenpu.config import Config
from litenpu.scheduler import cost
from litenpu.scheduler.layers import Layer, Map, Pass, Planes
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


def with_pitches(config: Config, layers: list[Layer], rent: float = 0) -> list[Layer]:
    """The layers on new maps, each with the pitch that costs its users the fewest cycles.

    Each vector that a map takes counts as `rent` cycles.
    """
    pitches = {planes.map: planes.map.width for layer in layers for planes in _ends(layer)}
    users: dict[Map, list[Layer]] = defaultdict(list)
    for layer in layers:
        for planes in _ends(layer):
            users[planes.map].append(layer)

    def cycles(family: list[Map], pitch: int) -> float:
        total = rent * sum(member.planes * member.height * pitch for member in family)
        for layer in dict.fromkeys(layer for member in family for layer in users[member]):
            ends = layer.sources[0].map, layer.target.map
            source, target = (pitch if end in family else pitches[end] for end in ends)
            for one in layer.passes:
                groups = arrange(config, one, source, target).groups
                total += len(one.planes) * groups * cost.group_cycles(one.taps, one.pool)
        return total

    # A map's best pitch depends on its neighbours', so choose backwards, then again forwards.
    families = _families(layers)
    for family in [*reversed(families), *families]:
        choices = range(family[0].width, family[0].width + config.banks)
        pitches |= dict.fromkeys(family, min(choices, key=lambda pitch: cycles(family, pitch)))

    pitched = {owner: replace(owner, pitch=pitch) for owner, pitch in pitches.items()}
    return [layer.relocated(lambda old: Planes(pitched[old.map], old.range)) for layer in layers]


def _ends(layer: Layer) -> list[Planes]:
    return [*layer.sources, layer.target]


def _families(layers: list[Layer]) -> list[list[Map]]:
    """Maps that need one pitch: the terms of a sum are read with the same steps."""
    families: dict[Map, list[Map]] = {}
    for layer in layers:
        for planes in _ends(layer):
            families.setdefault(planes.map, [planes.map])
        first, last = (families[layer.sources[at].map] for at in (0, -1))
        if first is not last:
            first += last
            families.update(dict.fromkeys(last, first))
    return list({id(family): family for family in families.values()}.values())
