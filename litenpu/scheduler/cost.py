"""The cost model: how many cycles commands take, alone and overlapped.

Memory is the ZC706's DDR3 behind LiteDRAM at 125 MHz, seen from a 200 MHz accelerator.
"""

from litenpu.commands import Command, Convolve, Opcode, Transfer, Unit, parameter_words
from litenpu.config import Config
from litenpu.scheduler import folding

BEAT_CYCLES = 1.75
"""A beat in a long run."""
TRANSFER_OVERHEAD = 70
"""From a transfer's start to its first beat, and from its last to the next command."""
PLANE_OVERHEAD = 20
"""Memory changes its bank or row for each plane of a transfer."""
FETCH_CYCLES = 26
FIRST_FETCH = 70


def convolve_overhead(config: Config) -> int:
    """Setting up the lanes, emptying the pipeline and starting the next command."""
    return 42 + config.pixels


def duration(config: Config, command: Command) -> float:
    """With no other unit at work."""
    if isinstance(command, Convolve):
        taps = command.in_planes * command.kernel_height * command.kernel_width
        sums = command.groups * command.pool_height * command.pool_width
        plane = sums * max(taps, 2) - (taps == 1) + parameter_words(config)
        return convolve_overhead(config) + command.out_planes * plane
    assert isinstance(command, Transfer)
    steps = 1
    if command.opcode == Opcode.LOAD_TABLE:
        steps = config.beat_bytes
    elif command.opcode == Opcode.LOAD_IMAGE:
        steps = folding.span(config) // (1 + command.fold_by_two)
    plane = command.rows * command.beats * max(steps, BEAT_CYCLES)
    return TRANSFER_OVERHEAD + command.planes * plane + (command.planes - 1) * PLANE_OVERHEAD


def estimate(config: Config, commands: list[Command]) -> int:
    finished: dict[Unit, list[float]] = {unit: [0.0] for unit in Unit}
    memory_free = 0.0
    for index, command in enumerate(commands):
        waits = (command.after_loads, command.after_computes, command.after_stores)
        start = max(
            FIRST_FETCH + (index + 1) * FETCH_CYCLES,
            finished[command.unit][-1],
            *(finished[unit][count] for unit, count in zip(Unit, waits, strict=True)),
        )
        finished[command.unit].append(start + duration(config, command))
    del memory_free
    return round(max(times[-1] for times in finished.values()))
