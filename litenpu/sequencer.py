"""Drives the accelerator from Python, through its CSRs, as the firmware does from C."""

import struct
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from litenpu.bundle import ADDRESS, Bundle
from litenpu.commands import COMMAND_WORDS, FORMAT_VERSION, Command, Region, decode
from litenpu.device.backend import Frame, Mode
from litenpu.device.link import Link
from litenpu.errors import Error
from litenpu.ir.numbers import Int8
from litenpu.program import Program
from litenpu.registers import (
    COUNTERS,
    FAULT_MESSAGES,
    FAULT_OFFSET,
    TRACE_DEPTH,
    Control,
    Fault,
    Status,
)

RUN_SECONDS = 1800.0
"""Allows for a simulated SoC. The hardware's own cycle limit normally ends a stuck run first."""


class Loaded:
    """A program in a SoC's DRAM, where the BIOS commands find it too."""

    def __init__(self, link: Link, program: Program, trusted: bool = False) -> None:
        if (version := link.get("format_version")) != FORMAT_VERSION:
            raise Error(f"the SoC takes commands of format {version}, not {FORMAT_VERSION}")
        program.check_hardware({name: link.get(name) for name in program.config.geometry})
        self.link, self.program = link, program
        self.bundle = bundle = Bundle(program, trusted=trusted)
        if bundle.end > link.map.memory.size:
            raise Error(
                f"{program.name} needs {bundle.end:,} bytes of DRAM, "
                f"and the SoC has {link.map.memory.size:,}"
            )
        self.check_idle()
        link.write(ADDRESS, bundle.image)

    def check_idle(self) -> None:
        if self.link.get("status") & Status.BUSY:
            raise Error("the accelerator is busy with another run; wait, or use npu_reset")

    def write_input(self, values: Int8) -> None:
        place = self.program.schedule.input
        if values.shape != place.shape:
            raise Error(f"the input has the shape {values.shape}, not {place.shape}")
        self.link.write(self.bundle.bases[place.region] + place.offset, place.pack(values))

    def read(self, tensor: str) -> Int8:
        """An output, or an intermediate tensor that `Program.keep` names."""
        places = self.program.schedule.outputs
        if tensor not in places:
            raise Error(f"{tensor!r} does not reach memory; name it in the program's `keep`")
        place = places[tensor]
        address = self.bundle.bases[place.region] + place.offset
        return place.unpack(self.link.read(address, place.size))

    def outputs(self) -> dict[str, Int8]:
        return {tensor: self.read(tensor) for tensor in self.program.schedule.outputs}

    def counters(self) -> dict[str, int]:
        """Of the last run, or the last step."""
        return {name: self.link.get(name) for name in COUNTERS}

    def trace(self, skipped: int) -> tuple[int, ...]:
        """The entries that the last run kept."""
        entries = []
        for index in range(min(self.link.get("trace_length") - skipped, TRACE_DEPTH)):
            self.link.set("trace_index", index)
            entries.append(self.link.get("trace_entry"))
        return tuple(entries)


@dataclass(frozen=True)
class Step:
    """A command that has run."""

    command: Command
    counters: dict[str, int]


class Sequencer(Loaded):
    """Uploads a program once, and runs it any number of times. The CPU takes no part."""

    def run(self, values: Int8, mode: Mode = Mode.QUEUE, trace_skip: int | None = None) -> Frame:
        if mode == Mode.STEP:
            total: Counter[str] = Counter()
            for step in self.steps(values):
                total.update(step.counters)
            counters = dict(total)
        else:
            self._prepare(values)
            self.link.set("trace_skip", trace_skip or 0)
            self._execute(Control.START)
            counters = self.counters()
        trace = () if trace_skip is None or mode == Mode.STEP else self.trace(trace_skip)
        return Frame(
            outputs=self.outputs(), cycles=counters["cycles"], counters=counters, trace=trace
        )

    def steps(self, values: Int8) -> Iterator[Step]:
        """Run one command for each item taken."""
        self._prepare(values)
        commands = struct.Struct(f"<{COMMAND_WORDS}I")
        for index, words in enumerate(commands.iter_unpack(self.program.schedule.commands)):
            self.link.set("command0", *words)
            self._execute(Control.START | Control.STEP, index)
            yield Step(decode(commands.pack(*words), self.program.config), self.counters())

    def abort(self) -> None:
        self.link.set("control", Control.ABORT)

    def _prepare(self, values: Int8) -> None:
        self.check_idle()
        self.write_input(values)
        bundle = self.bundle
        settings = {f"{region.name.lower()}_base": bundle.bases[region] for region in Region}
        settings |= {
            "queue_address": bundle.queue_address,
            "queue_length": self.program.schedule.length,
            "window_start": bundle.window[0],
            "window_end": bundle.window[1],
            "cycle_limit": bundle.cycle_limit,
        }
        for name, value in settings.items():
            self.link.set(name, value)

    def _execute(self, control: int, step: int | None = None) -> None:
        self.link.set("control", control)
        deadline = time.monotonic() + RUN_SECONDS
        while (status := self.link.get("status")) & Status.BUSY:
            if time.monotonic() > deadline:
                self.abort()
                raise Error(f"the accelerator did not finish within {RUN_SECONDS:.0f} s")
        if not status & Status.DONE:
            raise Error("the accelerator did not start, or the SoC was reset")
        if fault := status >> FAULT_OFFSET:
            index = self.link.get("fault_command") if step is None else step
            cause = FAULT_MESSAGES[Fault(fault)] if fault in FAULT_MESSAGES else f"fault {fault}"
            raise Error(f"the accelerator stopped at command {index}: {cause}")
