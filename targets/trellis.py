"""Runs LiteX's ECP5 flow with nextpnr from PyPI, and makes no bitstream unless timing is met."""

import json
import shlex
import shutil
from pathlib import Path
from typing import Any

from litenpu.errors import Error
from litenpu.progress import step
from litenpu.text import table
from litenpu.tools import require, run_tool, search_path

PREFIX = "yowasp-"
REPORT_FILE = "report.json"
_RESOURCES = {
    "TRELLIS_COMB": "LUTs",
    "TRELLIS_FF": "Flip-flops",
    "DP16KD": "Block RAM, 18 Kibit",
    "MULT18X18D": "Multipliers",
}


def require_tools() -> None:
    require("yosys")
    if not shutil.which(f"{PREFIX}nextpnr-ecp5", path=search_path()):
        raise Error(f"cannot find {PREFIX}nextpnr-ecp5; run: pip install {PREFIX}nextpnr-ecp5")


def implement(bitstream: Path, flags: dict[str, str]) -> None:
    """Builds the project beside `bitstream`. `flags` gives the option that sets each clock."""
    folder = bitstream.parent
    bitstream.unlink(missing_ok=True)
    script = (folder / f"build_{bitstream.stem}.sh").read_text()
    synthesise, route, pack = map(shlex.split, script.strip().splitlines()[-3:])
    with step("Synthesising with Yosys"):
        run_tool(synthesise, folder)
    with step("Placing and routing"):
        reports = ["--report", REPORT_FILE, "--log", "nextpnr.log"]
        run_tool([PREFIX + route[0], *route[1:], *reports], folder)
    report = json.loads((folder / REPORT_FILE).read_text())
    print(_table(report))
    insist_on_timing(report, flags)
    run_tool([PREFIX + pack[0], *pack[1:]], folder)


def insist_on_timing(report: Any, flags: dict[str, str]) -> None:
    misses = [
        f"The {name} clock reaches {clock['achieved']:.1f} MHz of {clock['constraint']:.1f}."
        + (f" Lower it with {flags[name]}." if name in flags else "")
        for name, clock in _clocks(report).items()
        if clock["achieved"] < clock["constraint"]
    ]
    misses += [f"The {name} clock was not timed." for name in flags.keys() - _clocks(report).keys()]
    if misses:
        raise Error("\n".join(["timing is not met, so no bitstream was made", *misses]))


def _clocks(report: Any) -> dict[str, Any]:
    return {
        net.removeprefix("$glbnet$").removesuffix("_clk"): clock
        for net, clock in report["fmax"].items()
    }


def _table(report: Any) -> str:
    rows = [["", "Used", "Of"]]
    for kind, title in _RESOURCES.items():
        count = report["utilization"][kind]
        rows.append([title, f"{count['used']:,}", f"{count['available']:,}"])
    for name, clock in _clocks(report).items():
        rows.append(
            [f"{name} clock, MHz", f"{clock['constraint']:.1f}", f"{clock['achieved']:.1f}"]
        )
    return table(rows)
