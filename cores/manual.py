"""Redraws the manual's timing diagrams: `python -m litenpu.cores.manual docs/gateware.md`."""

import re
import sys
from pathlib import Path

from litenpu import timing
from litenpu.config import CONFIGS, DEFAULT_CONFIG, Config
from litenpu.util.text import markdown

_GENERATED = re.compile(r"(?s)(<!-- Generated: [^\n]* -->\n).*?(<!-- End -->)")
_NAME_COLUMNS = 16

Bar = tuple[str, int, int]
"""A name, a first cycle and a number of cycles."""


def updated(page: str) -> str:
    config = CONFIGS[DEFAULT_CONFIG]
    parts = [
        f"One tap on `{config.name}`, which is the last of its command:",
        _diagram(_convolution(config)),
        "The stages that depend on the configuration, and what a convolution costs beyond its "
        "headers\nand taps:",
        _overheads(),
        "One step of a load or a store, which is granted in cycle 0:",
        _diagram(_transfer()),
    ]
    text = "\n\n".join(parts)
    return _GENERATED.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", page)


def _in_sequence(first: int, stages: dict[str, int]) -> list[Bar]:
    bars = []
    for name, cycles in stages.items():
        bars.append((name, first, cycles))
        first += cycles
    return bars


def _convolution(config: Config) -> list[list[Bar]]:
    at = timing.arrivals(config)
    weights = {"weight_buffer": timing.WEIGHT_BUFFER, "broadcast": timing.WEIGHT_LEAD}
    return [
        _in_sequence(0, timing.stages(config)),
        _in_sequence(timing.weight_read(config), weights),
        [
            ("write notice", at.shared_port - timing.WRITE_NOTICE, timing.WRITE_NOTICE),
            ("handover", timing.convolve_done(config), timing.HANDOVER),
        ],
    ]


def _transfer() -> list[list[Bar]]:
    port = {"shared_port": timing.SHARED_PORT}
    return [
        _in_sequence(0, {"loops": timing.LOOPS, "image_fold": timing.ACCESS - timing.LOOPS} | port),
        [
            ("load: write", timing.ACCESS + timing.SHARED_PORT, timing.LINE_BUFFER_WRITE),
            ("store: read", timing.ACCESS + timing.SHARED_PORT, timing.LINE_BUFFER_READ),
        ],
    ]


def _diagram(groups: list[list[Bar]]) -> str:
    """Two columns for each cycle, and a blank line between groups."""
    end = max(first + cycles for group in groups for _, first, cycles in group)
    ticks = "".join(f"{cycle:<10}" for cycle in range(0, end + 1, 5))
    lines = ["```text", f"{'cycle':<{_NAME_COLUMNS}}{ticks}".rstrip()]
    for group in groups:
        for name, first, cycles in group:
            lines.append(f"{name:<{_NAME_COLUMNS}}{'· ' * first}{'■ ' * cycles}".rstrip())
        lines.append("")
    return "\n".join([*lines[:-1], "```"])


def _overheads() -> str:
    header = ["Cycles", *(f"`{name}`" for name in CONFIGS)]
    configs = list(CONFIGS.values())
    rows: list[list[object]] = []
    for stage in timing.stages(configs[0]):
        cycles = [timing.stages(config)[stage] for config in configs]
        if len(set(cycles)) > 1:
            rows.append([f"`{stage}`", *cycles])
    rows += [
        ["Setting up the lanes", *map(timing.lane_setup, configs)],
        ["From the last tap to `done`", *map(timing.convolve_done, configs)],
        ["With the handover: the overhead", *map(timing.convolve_overhead, configs)],
    ]
    return markdown(header, rows)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
