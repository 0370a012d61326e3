"""The cost model: how many cycles commands take, alone and side by side.

Memory's speed is `Config.beat_cycles`. The constants are read off the traces of `litenpu profile`,
with the ZC706's DDR3 behind LiteDRAM at 125 MHz and a 200 MHz accelerator.
"""

from collections import deque
from dataclasses import dataclass

from litenpu.commands import (
    COMMAND_BYTES,
    Command,
    Convolve,
    Opcode,
    Transfer,
    Unit,
    parameter_words,
)
from litenpu.config import Config
from litenpu.scheduler import image_fold

TURNAROUND = 1.08
"""How much slower memory is while it both reads and writes."""
TRANSFER_OVERHEAD = 52
"""From a transfer's start to its first beat, and from its last to the next command."""
PLANE_OVERHEAD = 20
"""Memory changes its bank or row for each plane of a transfer."""
FETCH_CYCLES = 26
"""For which fetching a command holds up the loads."""
FIRST_FETCH = 41
EARLY_FETCHES = slice(4, 32)
"""The commands that are fetched in between the first loads' beats."""


def convolve_overhead(config: Config) -> int:
    """Setting up the lanes, emptying the pipeline and starting the next command."""
    return 42 + config.pixels


@dataclass
class Job:
    """What is left of a running command: an overhead, then work that shares two resources."""

    overhead: float
    work: float
    memory: float
    """The share of memory's time that the work takes at full speed."""
    port: float
    """Likewise of the line buffer's shared port."""


def job(config: Config, command: Command) -> Job:
    if isinstance(command, Convolve):
        taps = command.in_planes * command.kernel_height * command.kernel_width
        sums = command.groups * command.pool_height * command.pool_width
        planes = 1 + command.paired
        plane = sums * max(taps, 2) - (taps == 1) + planes * parameter_words(config)
        port = min(1, 2 * planes * command.groups / plane)
        return Job(convolve_overhead(config), command.out_planes * plane, 0, port)
    assert isinstance(command, Transfer)
    steps = 1
    if command.opcode == Opcode.LOAD_TABLE:
        steps = config.beat_bytes
    elif command.opcode == Opcode.LOAD_IMAGE:
        steps = image_fold.span(config) // (1 + command.fold_by_two)
    beats = command.total_beats
    memory = beats * config.planned_beat_cycles + (command.planes - 1) * PLANE_OVERHEAD
    work = max(memory, beats * steps)
    uses_port = command.opcode not in (Opcode.LOAD_WEIGHTS, Opcode.LOAD_TABLE)
    return Job(TRANSFER_OVERHEAD, work, memory / work, beats * steps * uses_port / work)


def estimate(config: Config, commands: list[Command]) -> int:
    """Plays the program from event to event."""
    fetch_cycles = max(FETCH_CYCLES, COMMAND_BYTES / config.beat_bytes * config.planned_beat_cycles)
    queues = {unit: deque[tuple[float, Command]]() for unit in Unit}
    for index, command in enumerate(commands):
        queues[command.unit].append((FIRST_FETCH + (index + 1) * fetch_cycles, command))
    finished = dict.fromkeys(Unit, 0)
    running: dict[Unit, Job] = {}
    now = 0.0
    while running or any(queues.values()):
        for unit, queue in queues.items():
            if queue and unit not in running:
                fetched, command = queue[0]
                if all(finished[other] >= count for other, count in command.waits.items()):
                    queue.popleft()
                    running[unit] = job(config, command)
                    running[unit].overhead += max(0, fetched - now)
        speeds = _speeds({unit: one for unit, one in running.items() if not one.overhead})
        ends = {
            unit: one.overhead or one.work / speeds[unit]
            for unit, one in running.items()
            if one.overhead or speeds[unit]
        }
        step = min(ends.values())
        now += step
        for unit in ends:
            if running[unit].overhead:
                running[unit].overhead -= step
            elif ends[unit] > step:
                running[unit].work -= step * speeds[unit]
            else:
                del running[unit]
                finished[unit] += 1
    return round(now + len(commands[EARLY_FETCHES]) * fetch_cycles)


def _speeds(working: dict[Unit, Job]) -> dict[Unit, float]:
    """The array never waits; the transfers share memory, and what it leaves of the port."""
    transfers = {unit: one for unit, one in working.items() if unit is not Unit.COMPUTE}
    free_port = 1 - working[Unit.COMPUTE].port if Unit.COMPUTE in working else 1
    port = sum(one.port for one in transfers.values())
    speeds = {unit: min(1, free_port / port) if one.port else 1 for unit, one in transfers.items()}
    memory = sum(one.memory * speeds[unit] for unit, one in transfers.items())
    slowdown = max(1, memory * (TURNAROUND if len(transfers) > 1 else 1))
    return {unit: speed / slowdown for unit, speed in speeds.items()} | {Unit.COMPUTE: 1}
