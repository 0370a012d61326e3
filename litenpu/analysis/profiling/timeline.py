"""When each command ran."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from litenpu.commands import Command, Opcode, Unit
from litenpu.device.backend import Backend, Frame
from litenpu.errors import Error
from litenpu.ir.numbers import Int8
from litenpu.registers import TRACE_DEPTH, TRACE_TIME_BITS
from litenpu.scheduler.result import Schedule
from litenpu.util.progress import say


@dataclass(frozen=True)
class Span:
    command: Command
    start: int
    end: int


Timeline = dict[Unit, list[Span]]
"""Each unit's commands, in order."""


def record(
    start: Callable[[], Backend], schedule: Schedule, values: Int8
) -> tuple[Frame, Timeline]:
    """Run as often as it takes to read the whole trace; the frame is that of the last run.

    Each run has a backend of its own. A simulation that starts afresh refreshes its DRAM at the
    same cycles, so the pieces of the trace join exactly.
    """
    commands = schedule.decoded()
    edges: dict[Unit, list[int]] = {unit: [] for unit in Unit}
    entries = 0
    while True:
        if entries:
            say(f"Running again for the trace from entry {entries} of about {2 * len(commands)}")
        with closing(start()) as backend:
            frame = backend.run(values, trace_skip=entries, decode=False)
        add_edges(edges, frame.trace)
        entries += len(frame.trace)
        if len(frame.trace) < TRACE_DEPTH:
            return frame, pair(edges, commands)


def add_edges(edges: dict[Unit, list[int]], trace: Sequence[int]) -> None:
    """Append the cycles at which each unit turned busy or idle."""
    now = max((times[-1] for times in edges.values() if times), default=0)
    for entry in trace:
        busy, cycle = divmod(entry, 1 << TRACE_TIME_BITS)
        now = max(now, cycle)  # Runs on a board differ by a few cycles.
        for unit, times in edges.items():
            if busy >> unit & 1 != len(times) % 2:
                times.append(now)


def pair(edges: dict[Unit, list[int]], commands: Sequence[Command]) -> Timeline:
    timeline = {}
    for unit, times in edges.items():
        own = [command for command in commands if command.unit is unit]
        if len(times) != 2 * len(own):
            raise Error(
                f"the trace shows {len(times) / 2:g} {unit.name.lower()} commands, "
                f"and the program has {len(own)}; on a board, the runs of a long trace can differ"
            )
        timeline[unit] = list(map(Span, own, times[::2], times[1::2]))
    return timeline


def perfetto(timeline: Timeline, layers: Sequence[str], clock: int) -> str:
    """The timeline in Chrome's trace event format: one track for each unit."""
    microseconds = 1e6 / clock
    events: list[dict[str, object]] = []
    for unit, spans in timeline.items():
        track: dict[str, object] = {"pid": 1, "tid": unit + 1}
        events.append({"ph": "M", "name": "thread_name", "args": {"name": unit.name}} | track)
        events += [
            {
                "ph": "X",
                "name": layers[span.command.layer],
                "cat": Opcode(span.command.opcode).name,
                "ts": span.start * microseconds,
                "dur": (span.end - span.start) * microseconds,
                "args": {"start_cycle": span.start, "cycles": span.end - span.start},
            }
            | track
            for span in spans
        ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"})
