"""Draws docs/performance.png from the first table of docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
ROW = re.compile(r"^\| `(\S+)` \| [\d,]+ \| ([\d.]+) \|.*\| ([\d.]+) \|$", re.MULTILINE)
"""A network, its cycles, its milliseconds, and in the last column the DPU's."""


def main() -> None:
    names, *columns = zip(*ROW.findall(PAGE.read_text()), strict=True)
    series = (
        ("LiteNPU xc7z100: simulated, 200 MHz assumed", "#0072b2"),
        ("AMD DPU B4096: measured, 300 MHz, pipelined", "#999999"),
    )
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(names))
    for at, ((label, colour), column) in enumerate(zip(series, columns, strict=True)):
        bars = axes.barh(rows + 0.4 * at, list(map(float, column)), 0.4, color=colour, label=label)
        axes.bar_label(bars, column, padding=3, fontsize=8)
    axes.set_yticks(rows + 0.2, names)
    axes.set_xlabel("milliseconds a frame")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    figure.legend(loc="outside upper center", frameon=False, fontsize=9)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
