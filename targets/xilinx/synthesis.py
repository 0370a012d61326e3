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
from typing import Any

from litenpu.errors import Error
from litenpu.util.files import make_folder, write_atomically
from litenpu.util.progress import step
from litenpu.util.tools import require, run_tool

ACCELERATOR = "litenpu_core"
SYNTHESISE = "synth_xilinx -flatten"
_LUT_RAM_TIMING = Path(__file__).with_name("lut_ram_timing.v")

_SYNTHESIS = """\
{reads}
{synthesise} -top {top} -run :map_memory
json -o {folder}/memories.json litenpu_*/t:$mem_v2
{synthesise} -top {top} -run map_memory:
tee -q -o {folder}/cells.json stat -json -top {top}
select -write {folder}/block_rams.txt t:RAMB*
hierarchy -top {accelerator}
setattr -unset src
write_rtlil {folder}/accelerator.il
"""

# `sta` knows no clock domains, and follows whatever leads on from an input.
_TIMING = """\
read_rtlil accelerator.il
setattr -mod -unset keep_hierarchy
techmap -map "{lut_ram}"
flatten
read_verilog -lib -specify -overwrite +/xilinx/cells_sim.v
cd {accelerator}
delete w:sys_clk %co1:+[C] t:FD* %i
delete -port x:* w:npu_clk w:dsp_clk %u %d
setattr -set keep 1 t:FD* t:RAM*
opt_clean
tee -q -o timing.txt sta
json -o timed.json
"""

# What is left are the paths that start or end in the DSPs' clock.
_DSP_TIMING = """\
select -set fast w:dsp_clk %co1:+[C,CLK] c:* %i
select -set before @fast %ci1 %ci*:+{gates} %ci1
select -set after @fast %co1 %co*:+{gates} %co1
delete c:* @before @after %u %d
setattr -unset sta_arrival w:*
tee -q -o dsp_timing.txt sta
"""
_GATES = "INV,LUT1,LUT2,LUT3,LUT4,LUT5,LUT6,MUXF7,MUXF8,CARRY4"


@dataclass(frozen=True)
class Measurements:
    cells: Counter[str]
    """Of the whole design, by type."""
    module_cells: dict[str, Counter[str]]
    """Of each module itself; the modules that it places count as cells."""
    outside_block_ram: dict[str, int]
    """The bits of each of the accelerator's memories that became LUT RAM or flip-flops."""
    logic_delay_ns: float
    """In the accelerator's clock domain, as are the next two."""
    fan_out: int
    busiest_net: str
    dsp_delay_ns: float | None
    """Of the paths that touch the DSPs' clock, if they have one."""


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
    )
    with step("Synthesising with Yosys"):
        _yosys(script, folder / "synthesis.ys", workplace)
    with step("Timing the accelerator"):
        script = _TIMING.format(lut_ram=_LUT_RAM_TIMING, accelerator=ACCELERATOR)
        script += _DSP_TIMING.format(gates=_GATES) * dsp_clock
        _yosys(script, folder / "timing.ys", folder)
        timed = _modules(folder / "timed.json")[ACCELERATOR]
    for large in ("accelerator.il", "timed.json"):
        (folder / large).unlink()
    return Measurements(
        *_count(folder),
        _outside_block_ram(folder),
        _delay(folder / "timing.txt"),
        *_busiest(timed),
        _delay(folder / "dsp_timing.txt") if dsp_clock else None,
    )


def _yosys(script: str, path: Path, workplace: Path) -> None:
    write_atomically(path, script)
    run_tool(["yosys", "-q", "-l", path.with_suffix(".log"), path], workplace)


def _modules(path: Path) -> Any:
    return json.loads(path.read_bytes())["modules"]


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
        for module_name, module in _modules(folder / "memories.json").items()
        for name, cell in module["cells"].items()
    }
    return {name: bits for name, bits in memories.items() if name not in mapped}


def _delay(path: Path) -> float:
    report = path.read_text()
    untimed = re.findall(r"Module '(\w+)' has no timing arcs", report)
    latest = re.search(r"Latest arrival time in \S+ is (\d+)", report)
    if untimed or not latest:
        raise Error(f"Yosys cannot time {', '.join(untimed) or 'the design'}; see {path}")
    return int(latest[1]) / 1000


def _busiest(module: Any) -> tuple[int, str]:
    """Among the nets that the clock's edge reaches. Neither it nor the reset is one of them."""
    loads = Counter(
        bit
        for cell in module["cells"].values()
        for pin, bits in cell["connections"].items()
        if cell["port_directions"][pin] == "input"
        for bit in bits
    )
    return max(
        (loads[bit], name)
        for name, wire in module["netnames"].items()
        for bit, arrival in zip(
            wire["bits"], wire["attributes"].get("sta_arrival", "").split(), strict=False
        )
        if int(arrival) > 0
    )
