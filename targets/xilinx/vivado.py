"""LiteX's Vivado flow, with bounded clock crossings and no bitstream unless timing is met."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from litex.build.xilinx.vivado import XilinxVivadoToolchain
from migen import Signal

from litenpu.errors import Error

DEDICATED = "ps7_"
"""Starts the names of the ARM's own ports. Its IP core brings their constraints."""
SLACK_FILE = "slack.txt"

_CHECK_SLACK = f"""
# Write each clock's worst slack, and stop before the bitstream if any is negative.
set report [open {SLACK_FILE} w]
set failed 0
foreach clock [get_clocks] {{
    set name [get_property NAME $clock]
    if {{[dict exists $domains $name]}} {{set name [dict get $domains $name]}}
    foreach check {{setup hold}} {{
        foreach path [get_timing_paths -quiet -$check -to $clock] {{
            set slack [get_property SLACK $path]
            if {{$slack eq ""}} continue
            puts $report "$name $check $slack"
            if {{$slack < 0}} {{set failed 1}}
        }}
    }}
}}
close $report
if {{$failed}} {{exit 1}}
"""


@dataclass(frozen=True)
class Clock:
    name: str
    signal: Signal
    frequency: float
    flag: str | None = None
    """The option that sets the frequency. Clocks that share one are in step."""
    multiple: int = 1
    """Of the option's value."""


class Toolchain(XilinxVivadoToolchain):
    """Every path between two unrelated clocks is bounded by the shorter period.

    A false path would let the bits of a Gray-coded count drift apart.
    """

    named_sc: list[tuple]

    def __init__(self) -> None:
        super().__init__()
        self._named: list[Clock] = []

    def name_clock(self, clock: Clock) -> None:
        clock.signal.attr.add("keep")
        self._named.append(clock)

    def finalize(self) -> None:
        super().finalize()  # Creates the clocks that the commands below look up.
        for source, sink in permutations(self._named, 2):
            if source.flag and source.flag == sink.flag:
                continue
            period = 1e9 / max(source.frequency, sink.frequency)
            self.platform.add_platform_command(
                f"set_max_delay {period:.3f} -datapath_only "
                f"-from {self._lookup(source)} -to {self._lookup(sink)}"
            )
        names = (f"[get_property NAME {self._lookup(c)}] {c.name}" for c in self._named)
        script = f"set domains [dict create {' '.join(names)}]{_CHECK_SLACK}"
        self.bitstream_commands.append(script.replace("{", "{{").replace("}", "}}"))

    def _lookup(self, clock: Clock) -> str:
        return f"[get_clocks -of_objects [get_nets {self._vns.get_name(clock.signal)}]]"

    def build_io_constraints(self) -> tuple[str, str]:
        self.named_sc = [port for port in self.named_sc if not port[0].startswith(DEDICATED)]
        return super().build_io_constraints()

    def implement(self, bitstream: Path) -> None:
        """Runs Vivado on the project that has been written beside `bitstream`."""
        slacks = bitstream.with_name(SLACK_FILE)
        for stale in (bitstream, slacks):
            stale.unlink(missing_ok=True)
        script = f"build_{bitstream.stem}.sh"
        failed = subprocess.run(["bash", script], cwd=bitstream.parent).returncode
        lines = slacks.read_text().splitlines() if slacks.exists() else []
        misses = [self._miss(*line.split()) for line in lines if float(line.split()[-1]) < 0]
        if misses:
            report = bitstream.with_name(f"{bitstream.stem}_timing.rpt")
            raise Error(
                "\n".join(
                    [
                        "timing is not met, so no bitstream was made",
                        *misses,
                        f"The paths are in {report}",
                    ]
                )
            )
        if failed or not lines or not bitstream.exists():
            raise Error(f"Vivado did not finish; see {bitstream.with_name('vivado.log')}")

    def _miss(self, name: str, check: str, slack: str) -> str:
        message = f"The {name} clock has a {check} slack of {slack} ns."
        clock = next((clock for clock in self._named if clock.name == name), None)
        if clock and clock.flag and check == "setup":
            reachable = 1e3 / (1e9 / clock.frequency - float(slack)) / clock.multiple
            message += f" Lower it with {clock.flag} {5 * int(reachable / 5)}e6."
        return message


def is_installed() -> bool:
    """By LiteX's own test."""
    return bool(shutil.which("vivado") or os.environ.get("LITEX_ENV_VIVADO"))
