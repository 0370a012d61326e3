"""docs/performance.png. It carries the values that it shows, as pixels vary with Matplotlib."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from figures.record import Record
from figures.speed_tables import DOUBLED, DPU_MS, SINGLE, of_preset

FILE = Path("docs/performance.png")
COLOURS = ("#003f66", "#0072b2", "#999999")
BAR_HEIGHT = 0.28
_KEY = "Description"

Series = dict[str, dict[str, str]]
"""Milliseconds, by the legend's label and the network."""


def series(record: Record) -> Series:
    def ours(preset: str) -> dict[str, str]:
        return {network: of_preset(record, preset)[network].ms for network in DPU_MS}

    return {
        f"LiteNPU {DOUBLED}: simulated, 200 and 400 MHz assumed": ours(DOUBLED),
        f"LiteNPU {SINGLE}: simulated, 200 MHz assumed": ours(SINGLE),
        "AMD DPU B4096: measured, 300 MHz, pipelined": {n: str(ms) for n, ms in DPU_MS.items()},
    }


def shown(path: Path) -> Series | None:
    try:
        with Image.open(path) as picture:
            return json.loads(picture.info[_KEY])
    except (OSError, KeyError):
        return None


def draw(values: Series) -> bytes:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(DPU_MS))
    for at, (label, colour) in enumerate(zip(values, COLOURS, strict=True)):
        texts = list(values[label].values())
        lengths = list(map(float, texts))
        bars = axes.barh(rows + BAR_HEIGHT * at, lengths, BAR_HEIGHT, color=colour, label=label)
        axes.bar_label(bars, texts, padding=3, fontsize=8)
    axes.set_yticks(rows + BAR_HEIGHT, list(DPU_MS))
    axes.set_xlabel("milliseconds a frame")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    figure.legend(loc="outside upper center", frameon=False, fontsize=9)
    png = BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={_KEY: json.dumps(values)})
    return png.getvalue()
