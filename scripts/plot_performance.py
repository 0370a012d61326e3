"""Draws docs/performance.png from the first two tables of docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
ROW = re.compile(r"^\| `(\S+)` \| [\d,]+ \| ([\d.]+) \|.*\| ([\d.]+) \|$", re.MULTILINE)
"""A network, its cycles, its milliseconds, and in the last column the DPU's."""
DOUBLED_ROW = re.compile(r"^\| `(\S+)` \| [\d,]+ \| ([\d.]+) \|.*× \|$", re.MULTILINE)
HEIGHT = 0.28


def main() -> None:
    names, *columns = zip(*ROW.findall(PAGE.read_text()), strict=True)
    doubled = dict(DOUBLED_ROW.findall(PAGE.read_text()))
    columns.insert(0, tuple(doubled[name] for name in names))
    series = (
        ("LiteNPU xc7z100-2x: simulated, 200 and 400 MHz assumed", "#003f66"),
        ("LiteNPU xc7z100: simulated, 200 MHz assumed", "#0072b2"),
        ("AMD DPU B4096: measured, 300 MHz, pipelined", "#999999"),
    )
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(names))
    for at, ((label, colour), column) in enumerate(zip(series, columns, strict=True)):
        bars = axes.barh(
            rows + HEIGHT * at, list(map(float, column)), HEIGHT, color=colour, label=label
        )
        axes.bar_label(bars, column, padding=3, fontsize=8)
    axes.set_yticks(rows + HEIGHT, names)
    axes.set_xlabel("milliseconds a frame")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    figure.legend(loc="outside upper center", frameon=False, fontsize=9)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
