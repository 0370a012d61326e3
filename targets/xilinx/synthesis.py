"""Synthesises a design with Yosys, and measures it.

The accelerator's modules stay apart, so that each is synthesised once. They are flattened
afterwards, for timing.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

from litenpu.targets.xilinx import timing, yosys
from litenpu.targets.xilinx.timing import Timing
from litenpu.targets.xilinx.yosys import ACCELERATOR
from litenpu.util.files import make_folder
from litenpu.util.progress import step
from litenpu.util.tools import require

SYNTHESISE = "synth_xilinx -flatten"

_SYNTHESIS = """\
{reads}
{synthesise} -top {top} -run :map_memory
json -o {folder}/memories.json litenpu_*/t:$mem_v2
{synthesise} -top {top} -run map_memory:map_ffs
setattr -unset src
write_rtlil {folder}/{soc_netlist}
{synthesise} -top {top} -run map_ffs:
tee -q -o {folder}/cells.json stat -json -top {top}
select -write {folder}/block_rams.txt t:RAMB*
hierarchy -top {accelerator}
setattr -unset src
write_rtlil {folder}/{accelerator_netlist}
"""


@dataclass(frozen=True)
class Measurements:
    cells: Counter[str]
    """Of the whole design, by type."""
    module_cells: dict[str, Counter[str]]
    """Of each module itself; the modules that it places count as cells."""
    outside_block_ram: dict[str, int]
    """The bits of each of the accelerator's memories that became LUT RAM or flip-flops."""
    timing: Timing


def synthesise(
    sources: Sequence[Path], top: str, workplace: Path, dsp_clock: bool = False
) -> Measurements:
    """Yosys runs in `workplace`, where the memories' contents lie, and writes to `yosys` in it."""
    require("yosys")
    folder = make_folder(workplace / "yosys")
    script = _SYNTHESIS.format(
        reads="\n".join(f'read_verilog "{source}"' for source in sources),
        synthesise=SYNTHESISE,
        top=top,
        folder=folder.name,
        accelerator=ACCELERATOR,
        soc_netlist=timing.SOC_NETLIST,
        accelerator_netlist=timing.ACCELERATOR_NETLIST,
    )
    with step("Synthesising with Yosys"):
        yosys.run(script, folder / "synthesis.ys", workplace)
    return Measurements(
        *_count(folder), _outside_block_ram(folder), timing.measure(folder, top, dsp_clock)
    )


def _count(folder: Path) -> tuple[Counter[str], dict[str, Counter[str]]]:
    # Yosys 0.23 prints lines of the hierarchy in the middle of its JSON.
    report = json.loads(re.sub(r"(?m)^ +\w+ +\d+$", "", (folder / "cells.json").read_text()))
    return Counter(report["design"]["num_cells_by_type"]), {
        name.removeprefix("\\"): Counter(module["num_cells_by_type"])
        for name, module in report["modules"].items()
    }


def _outside_block_ram(folder: Path) -> dict[str, int]:
    # A memory's blocks are named after it: module/memory.row.column
    mapped = {block.rsplit(".", 2)[0] for block in (folder / "block_rams.txt").read_text().split()}
    memories = {
        f"{module_name}/{name}": prod(int(cell["parameters"][key], 2) for key in ("SIZE", "WIDTH"))
        for module_name, module in yosys.modules(folder / "memories.json").items()
        for name, cell in module["cells"].items()
    }
    return {name: bits for name, bits in memories.items() if name not in mapped}
