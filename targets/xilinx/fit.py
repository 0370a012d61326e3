"""Holds a synthesised design against its part and the project's limits."""

import json
from collections import Counter
from dataclasses import dataclass

from litenpu.config import Config
from litenpu.errors import Error
from litenpu.targets.xilinx.parts import Part
from litenpu.targets.xilinx.synthesis import ACCELERATOR, Measurements
from litenpu.util.text import table

SHARES = {"dsp": 0.95, "bram36": 0.85, "lut": 0.60, "ff": 1.0}
"""Of the part. The rest is the room that placing and routing need."""
LOGIC_DELAY_NS = 3.0
FAN_OUT = 256
BUFFER_BITS = 4096
"""A memory of this size is a buffer. An activation table has half as many bits."""

_LUTS = {
    **dict.fromkeys(
        ("INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "SRL16E", "SRLC32E"), 1
    ),
    **dict.fromkeys(("RAM32X1S", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
}
"""The LUTs that each primitive takes."""
_TITLES = {"dsp": "DSP48E1", "bram36": "Block RAM, 36 Kibit", "lut": "LUTs", "ff": "Flip-flops"}


@dataclass(frozen=True)
class Check:
    title: str
    value: float
    limit: float
    available: int | None = None
    exact: bool = False
    culprit: str = ""

    @property
    def holds(self) -> bool:
        return self.value == self.limit if self.exact else self.value <= self.limit

    def row(self) -> list[str]:
        share = ["", ""]
        if self.available:
            share = [f"{self.available:,}", f"{self.value / self.available:.1%}"]
        limit = f"{'= ' * self.exact}{self.limit:,}"
        verdict = "ok" if self.holds else f"FAILS {self.culprit}"
        return [self.title, f"{self.value:,}", *share, limit, verdict]


def resources(cells: Counter[str]) -> dict[str, float]:
    return {
        "dsp": cells["DSP48E1"],
        "bram36": cells["RAMB36E1"] + cells["RAMB18E1"] / 2,
        "lut": sum(cells[kind] * luts for kind, luts in _LUTS.items()),
        "ff": sum(count for kind, count in cells.items() if kind.startswith("FD")),
    }


class Fit:
    def __init__(self, part: Part, config: Config, measured: Measurements) -> None:
        self.part, self.measured = part, measured
        cells = measured.cells
        self.resources = resources(cells)
        array_dsps = sum(
            measured.module_cells[ACCELERATOR][name] * inner["DSP48E1"]
            for name, inner in measured.module_cells.items()
            if name.startswith("litenpu_mac_lane")
        )
        stray = [name for name, bits in measured.outside_block_ram.items() if bits >= BUFFER_BITS]
        self.checks = [
            *(
                Check(
                    _TITLES[name],
                    used,
                    int(SHARES[name] * getattr(part, name)),
                    getattr(part, name),
                )
                for name, used in self.resources.items()
            ),
            Check("Latches", sum(n for kind, n in cells.items() if kind.startswith("LD")), 0),
            Check("Buffers outside block RAM", len(stray), 0, culprit=", ".join(stray)),
            Check(
                f"DSPs for {config.macs:,} products",
                array_dsps,
                config.macs // (2 * config.clock_ratio),
                exact=True,
            ),
            Check("Accelerator's logic delay, ns", measured.logic_delay_ns, LOGIC_DELAY_NS),
            Check("Accelerator's fan-out", measured.fan_out, FAN_OUT, culprit=measured.busiest_net),
        ]
        if measured.dsp_delay_ns is not None:
            self.checks.append(
                Check(
                    "DSP clock's logic delay, ns",
                    measured.dsp_delay_ns,
                    LOGIC_DELAY_NS / config.clock_ratio,
                )
            )

    def table(self) -> str:
        header = [self.part.device, "Used", "Of", "Share", "Limit", ""]
        return table([header, *(check.row() for check in self.checks)], left=(0, 5))

    def json(self) -> str:
        delay = {"logic_delay_ns": self.measured.logic_delay_ns}
        return json.dumps({"part": self.part.device, **self.resources, **delay}, indent=2) + "\n"

    def insist(self) -> None:
        broken = [check.title for check in self.checks if not check.holds]
        if broken:
            raise Error(f"the design is past its limits: {'; '.join(broken)}")
