"""Measuring a network on the accelerator, and what it is measured against."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from litenpu.compiler import flow
from litenpu.config import CONFIGS
from litenpu.device.backend import Backend, Mode
from litenpu.ir import reference
from litenpu.program import Program


class Goal(NamedTuple):
    """For a network at its usual size."""

    cycles: int
    peer: str = ""
    """The best published measurement; docs/performance.md has the sources."""


_XC7Z100_GOALS = {
    "yolov3-tiny-face": Goal(840_000, "6.03 ms, AMD DPU"),
    "yolov4-tiny": Goal(1_080_000),
    "resnet18": Goal(700_000, "4.67 ms, AMD DPU"),
    "mobilenetv2": Goal(330_000, "3.33 ms, AMD DPU"),
    "squeezenet1.1": Goal(150_000, "1.32 ms, AMD DPU"),
    "zynqnet": Goal(240_000, "1,700 ms, ZynqNet"),
    "yunet-s": Goal(250_000),
    "yoloface-500k": Goal(160_000),
    "mnist": Goal(6_000),
    "fc-392x32": Goal(1_000, "0.566 ms, HLS"),
}
NETWORKS = tuple(_XC7Z100_GOALS)
GOALS = {
    CONFIGS["xc7z100"]: _XC7Z100_GOALS,
    # A third of the 6.84 ms that SATAY's tools estimate for a VCU118.
    CONFIGS["xc7z100-2x"]: _XC7Z100_GOALS | {"yolov3-tiny-face": Goal(456_000, "6.03 ms, AMD DPU")},
}
INPUT_SEED = 100
"""Not one that calibration saw."""


def missed(network: str, cycles: int, goal: Goal | None) -> str | None:
    """The complaint, if `cycles` are more than the goal's."""
    if goal and cycles > goal.cycles:
        return f"{network} takes {cycles:,} cycles, and misses its target of {goal.cycles:,}"
    return None


@dataclass(frozen=True)
class Measurement:
    cycles: int
    mismatch: str | None
    """Where the outputs first differ from the reference's; None if every byte is equal."""


def measure(program: Program, backend: Backend, mode: Mode) -> Measurement:
    """One frame of seeded noise."""
    values = program.saturate(flow.noise(program, INPUT_SEED))
    frame = backend.run(values, mode, decode=False)
    assert frame.cycles is not None
    expected = reference.evaluate(program.graph, values)
    for name in program.graph.outputs + program.keep:
        found = frame.outputs[name]
        if not np.array_equal(found, expected[name]):
            wrong = np.argwhere(found != expected[name])
            at = tuple(wrong[0].tolist())
            return Measurement(
                frame.cycles,
                f"{len(wrong)} of {found.size} bytes of {name!r} differ from the reference; "
                f"the first, at {at}, is {found[at]} and should be {expected[name][at]}",
            )
    return Measurement(frame.cycles, None)
