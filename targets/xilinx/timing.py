"""Times each clock's logic with Yosys's `sta`: the cells' delays, without routing.

`sta` knows no clock domains, and follows whatever leads on from an input. So each script makes one
clock the only input, and deletes the registers of the others.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from litenpu.errors import Error
from litenpu.targets.xilinx import yosys
from litenpu.targets.xilinx.yosys import ACCELERATOR
from litenpu.util.files import write_atomically
from litenpu.util.progress import step

ACCELERATOR_NETLIST = "accelerator.il"
"""The accelerator's modules, fully mapped."""
SOC_NETLIST = "soc.il"
"""The whole design, before its gates are mapped to LUTs."""

_FLATTEN = f"""\
setattr -mod -unset keep_hierarchy
techmap -map "{Path(__file__).with_name("timing_models.v")}"
flatten"""

_ACCELERATOR = f"""\
read_rtlil {ACCELERATOR_NETLIST}
{_FLATTEN}
read_verilog -lib -specify -overwrite +/xilinx/cells_sim.v
cd {ACCELERATOR}
delete w:sys_clk %co1:+[C] t:FD* %i
delete -port x:* w:npu_clk w:dsp_clk %u %d
setattr -set keep 1 t:FD* t:RAM*
opt_clean
tee -q -o timing.txt sta
json -o timed.json
"""

_GATES = "INV,LUT1,LUT2,LUT3,LUT4,LUT5,LUT6,MUXF7,MUXF8,CARRY4"
# What is left are the paths that start or end in the DSPs' clock.
_DSPS = f"""\
select -set fast w:dsp_clk %co1:+[C,CLK] c:* %i
select -set before @fast %ci1 %ci*:+{_GATES} %ci1
select -set after @fast %co1 %co*:+{_GATES} %co1
delete c:* @before @after %u %d
setattr -unset sta_arrival w:*
tee -q -o dsp_timing.txt sta
"""

# Yosys's usual mapper counts levels of LUTs and not their delays. The accelerator's short stages
# bear that, but the deep logic of LiteDRAM and of the CPU is mapped for delay, by ABC9. That
# cannot see the long setup time of a reset pin, so resets become logic.
_SYSTEM = f"""\
read_rtlil {SOC_NETLIST}
read_verilog -lib -specify -overwrite +/xilinx/cells_sim.v +/xilinx/cells_xtra.v
delete {ACCELERATOR}/t:litenpu_* {ACCELERATOR}/w:sys_clk %co1 %d
hierarchy -top {{top}}
{_FLATTEN}
cd {{top}}
delete t:*BUF*
delete -port x:*
add -input edge 1
connect -nounset -set {ACCELERATOR}.sys_clk edge
setattr -set keep 1 c:* t:$* t:CARRY4 %u %d t:$_*DFF* %u
opt_clean
delete t:$_*DFF* t:FD* t:SRL* %u %u w:edge %co1 %d
opt_clean
cd
dffunmap -srst-only
synth_xilinx -abc9 -run map_ffs:finalize
cd {{top}}
select -set timed t:{_GATES.replace(",", " t:")} t:FD* t:SRL* t:RAM* t:DSP*
delete c:* @timed %d
sta
json -o system.json
"""

_SYSTEM_AGAIN = """\
read_json system.json
read_verilog -lib -specify +/xilinx/cells_sim.v
tee -q -o system_timing.txt sta
"""


@dataclass(frozen=True)
class Timing:
    logic_delay_ns: float
    """In the accelerator's clock domain, as are the next two."""
    fan_out: int
    busiest_net: str
    dsp_delay_ns: float | None
    """Of the paths that touch the DSPs' clock, if they have one."""
    system_delay_ns: float
    """In the system's clock domain, which has the CPU, LiteDRAM and the accelerator's ports."""


def measure(folder: Path, top: str, dsp_clock: bool) -> Timing:
    """Times the two netlists in `folder`, and leaves each clock's slowest path in their place."""
    with step("Timing the accelerator"):
        yosys.run(_ACCELERATOR + _DSPS * dsp_clock, folder / "timing.ys", folder)
        fan_out, busiest_net = _busiest(yosys.modules(folder / "timed.json")[ACCELERATOR])
    with step("Timing the system"):
        yosys.run(_SYSTEM.replace("{top}", top), folder / "system_mapping.ys", folder)
        system = yosys.modules(folder / "system.json")[top]
        _order_lut_inputs(system)
        write_atomically(folder / "system.json", json.dumps({"modules": {top: system}}))
        yosys.run(_SYSTEM_AGAIN, folder / "system_timing.ys", folder)
    for large in (ACCELERATOR_NETLIST, SOC_NETLIST, "timed.json", "system.json"):
        (folder / large).unlink()
    return Timing(
        logic_delay_ns=_delay(folder / "timing.txt"),
        fan_out=fan_out,
        busiest_net=busiest_net,
        dsp_delay_ns=_delay(folder / "dsp_timing.txt") if dsp_clock else None,
        system_delay_ns=_delay(folder / "system_timing.txt"),
    )


def _order_lut_inputs(module: Any) -> None:
    """Gives each LUT's latest input its fastest pin, the highest, as a router does.

    ABC9 counts on that, and leaves it undone. The result serves only for timing, since the LUTs'
    contents stay as they are. The first arrival times go, or `sta` would start from them.
    """
    arrivals = {
        bit: int(arrival)
        for wire in module["netnames"].values()
        for bit, arrival in zip(
            wire["bits"], wire["attributes"].pop("sta_arrival", "").split(), strict=False
        )
    }
    for cell in module["cells"].values():
        if cell["type"].startswith("LUT"):
            nets = cell["connections"]
            pins = sorted(nets.keys() - {"O"})
            by_arrival = sorted((nets[pin] for pin in pins), key=lambda n: arrivals.get(n[0], -1))
            nets.update(zip(pins, by_arrival, strict=True))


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
