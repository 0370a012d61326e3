"""Turns a quantised graph into commands for one configuration."""

import math
from collections.abc import Iterable
from dataclasses import replace

from litenpu.commands import Command, Region, encode
from litenpu.config import ALIGNMENT, Config
from litenpu.errors import Error
from litenpu.ir.int8_graph import Graph
from litenpu.scheduler import chaining, cost, hazards, lanes, residency, rewrites
from litenpu.scheduler.emission import emit, resident_buffer
from litenpu.scheduler.layers import Layer
from litenpu.scheduler.lowering import Lowering
from litenpu.scheduler.residency import Residency
from litenpu.scheduler.result import Placement, Schedule
from litenpu.scheduler.splitting import split_sums
from litenpu.scheduler.stream import Stream
from litenpu.scheduler.tiling import Tiler, Tiling
from litenpu.scheduler.transfers import Transfers, image_placement, placement
from litenpu.util.integers import ceil_div, padded

MAX_SIDE = 8192
"""Of any map: coordinates, strides and padding must add up within 16 bits."""
MAX_REACH = 1 << 15
"""Of the pixels that a layer's windows cover on a side, padding included."""
MAX_COMMANDS = 1 << 18


def schedule(graph: Graph, config: Config, keep: Iterable[str] = ()) -> Schedule:
    """The tensors named in `keep` join the graph's outputs."""
    outputs = list(dict.fromkeys([*graph.outputs, *keep]))
    _check(graph, outputs)
    input_shape = graph.tensors[graph.input].shape
    graph = rewrites.without_dead_operators(graph, outputs)
    graph = rewrites.pool_before_concat(graph, outputs)
    graph = rewrites.flatten_input(graph, config, outputs)
    lowered = Lowering(graph, config, outputs)
    names = tuple(layer.name for layer in lowered.layers)
    _check_reach(lowered.layers)
    lanes.choose_pitches(config, lowered.layers)
    layers = chaining.chain(config, lowered.layers, lowered.input)
    plan = residency.plan(config, layers, lowered.input)

    shape, stream = graph.tensors[graph.input].shape, Stream(config)
    if lowered.input:
        transfers = Transfers(config, stream, placement(config, Region.INPUT, 0, shape))
        transfers.homes[lowered.input] = transfers.input
    else:
        transfers = Transfers(config, stream, image_placement(config, shape))
    placements = _place_outputs(graph, layers, plan, transfers)

    workspace = range(0)
    for at, layer in enumerate(layers):
        workspace = _emit(transfers, plan, layer, at, workspace)
        for name, planes in layer.exports.items():
            if planes.map in plan.places:
                transfers.export(planes, resident_buffer(plan, planes.map), placements[name])
        _check_length(layer, len(stream.commands))

    commands = b"".join(_encoded(command, config, names) for command in stream.commands)
    hazards.check(config, stream.commands, stream.intents, transfers.sizes)
    return Schedule(
        config=config,
        commands=commands,
        weights=b"".join(padded(data, ALIGNMENT) for data in transfers.constants),
        input=rewrites.unflattened(transfers.input, input_shape),
        outputs={name: placements[name] for name in outputs},
        output_bytes=transfers.sizes[Region.OUTPUT],
        scratch_bytes=transfers.sizes[Region.SCRATCH],
        layers=names,
        estimated_cycles=cost.estimate(config, stream.commands),
    )


def _check(graph: Graph, outputs: list[str]) -> None:
    for name in outputs:
        if name not in graph.tensors:
            raise Error(f"the model has no tensor {name!r}")
    for name, tensor in graph.tensors.items():
        _, height, width = tensor.shape
        if max(height, width) > MAX_SIDE:
            raise Error(f"{name} is {width}×{height}; a side can be at most {MAX_SIDE}")


def _check_reach(layers: list[Layer]) -> None:
    """Beyond this the hardware's coordinates would wrap round, and padding would read the map."""
    for layer in layers:
        reach = max(len(axis.reach) for one in layer.passes for axis in (one.y, one.x))
        if reach > MAX_REACH:
            raise Error(
                f"{layer.name}: its windows span {reach:,} pixels; the limit is {MAX_REACH:,}"
            )


def _check_length(layer: Layer, commands: int) -> None:
    if commands > MAX_COMMANDS:
        raise Error(f"{layer.name}: the model needs over {MAX_COMMANDS:,} commands")


def _fewest_commands(layer: Layer, tiling: Tiling) -> int:
    """Known before any is written, so that a hopeless layer is refused at once."""
    counts = [*map(ceil_div, map(len, layer.whole), (tiling.planes, tiling.rows, tiling.columns))]
    if split := tiling.split:
        shares = (math.prod(map(ceil_div, one.loops, split.taps)) for one in layer.passes)
        counts.append(min(shares))
    return math.prod(counts)


def _place_outputs(
    graph: Graph, layers: list[Layer], plan: Residency, transfers: Transfers
) -> dict[str, Placement]:
    """A map that is not on chip and holds an output lives among the outputs."""
    placements = {}
    for name, planes in (item for layer in layers for item in layer.exports.items()):
        shape = graph.tensors[name].shape
        if planes.map in plan.places:
            placements[name] = transfers.allocate(Region.OUTPUT, shape)
        else:
            home = transfers.home(planes.map, Region.OUTPUT)
            offset = home.offset + planes.range.start * home.plane_bytes
            placements[name] = replace(home, offset=offset, shape=shape)
    return placements


def _emit(transfers: Transfers, plan: Residency, layer: Layer, at: int, previous: range) -> range:
    """Returns the last workspace used, from which a store may still be reading."""
    config = transfers.config
    tiler = Tiler(config, layer, plan.places)
    room = plan.room(config, at)
    tiling = tiler.choose(room) or split_sums(tiler, room)
    _check_length(layer, len(transfers.stream.commands) + _fewest_commands(layer, tiling))
    # Clear of the neighbouring layers if there is room, so that transfers overlap them.
    crowds = ([*plan.taken(range(at - 1, at + 3)), previous], plan.taken(range(at, at + 1)))
    gap = next(
        gap
        for taken in crowds
        for gap in reversed(residency.gaps(config, taken))
        if len(gap) >= tiling.size
    )
    workspace = range(gap.stop - tiling.size, gap.stop)
    emit(transfers, plan, tiler, tiling, workspace.start)
    return workspace or previous


def _encoded(command: Command, config: Config, names: tuple[str, ...]) -> bytes:
    try:
        return encode(command, config)
    except Error as error:
        raise Error(f"{names[command.layer]}: {error}") from error
