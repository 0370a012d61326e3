"""The benchmarks' cycles: estimated by the compiler, and counted in the simulated SoC."""

from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import litenpu
from figures.record import Job, Record, data_folder
from litenpu import zoo
from litenpu.analysis.benchmarks import GOALS, Goal, measure, missed
from litenpu.config import CONFIGS
from litenpu.device.backend import Mode
from litenpu.errors import Error
from litenpu.program import Program
from litenpu.session import open_backend

TINY_YOLO = "yolov3-tiny-face"
FROM_DATA = "ultraface-slim-320"
"""The one network that is not in the zoo."""
NETWORKS = (*zoo.BENCH, FROM_DATA)
WITH_STEP_MODE = ("xc7z100", "xc7z100-2x")
ESTIMATE_ERROR = 0.05
"""The share of the counted cycles by which an estimate may be off, beyond `SHORT_RUN`."""
SHORT_RUN = 10_000
"""In fewer cycles than these, one refresh of the DRAM more or less shows."""


class Benchmark(NamedTuple):
    preset: str
    network: str
    size: tuple[int, int] | None = None
    """Width and height, if they are not the network's usual ones."""

    def __str__(self) -> str:
        size = "@{}x{}".format(*self.size) if self.size else ""
        return f"{self.preset}:{self.network}{size}"

    @property
    def goal(self) -> Goal | None:
        return None if self.size else GOALS.get(CONFIGS[self.preset], {}).get(self.network)

    @property
    def needs_data(self) -> bool:
        return self.network == FROM_DATA

    def compile(self) -> Program:
        return replace(_quantised(self.network, self.size), config=CONFIGS[self.preset])


RESIZED = (
    Benchmark("xc7z100", TINY_YOLO, (160, 128)),
    Benchmark("xc7z100", TINY_YOLO, (1280, 736)),
    Benchmark("xc7z100", TINY_YOLO, (1312, 1312)),
    Benchmark("xc7z100", "mobilenetv2", (330, 330)),
    Benchmark("xc7z100", "yunet-s", (1280, 736)),
    Benchmark("xc7z100-2x", TINY_YOLO, (160, 128)),
    Benchmark("xc7z100-2x", TINY_YOLO, (1280, 736)),
)
BENCHMARKS = (*(Benchmark(preset, network) for preset in CONFIGS for network in NETWORKS), *RESIZED)


@cache
def _quantised(network: str, size: tuple[int, int] | None) -> Program:
    """As `litenpu bench` compiles it. Only the commands differ between presets."""
    model = data_folder() / "models" / f"{network}.onnx" if network == FROM_DATA else network
    return litenpu.compile(model, size=size and size[::-1], timing=True)


def estimate(benchmark: Benchmark) -> Record:
    cycles = benchmark.compile().schedule.estimated_cycles
    if miss := missed(benchmark.network, cycles, benchmark.goal):
        raise Error(f"by the estimate, {miss}")
    return {f"estimates:{benchmark}": {"cycles": cycles}}


def simulate(benchmark: Benchmark) -> Record:
    """Renews the estimate too."""
    program = benchmark.compile()
    modes = {"cycles": Mode.QUEUE}
    if benchmark.preset in WITH_STEP_MODE and not benchmark.size:
        modes["step_cycles"] = Mode.STEP
    entry = {"macs": program.macs, "estimate": program.schedule.estimated_cycles}
    with closing(open_backend(program, "sim")) as backend:
        for name, mode in modes.items():
            result = measure(program, backend, mode)
            if result.mismatch:
                raise Error(f"in {mode} mode, {result.mismatch}")
            entry[name] = result.cycles
    counted, estimated = entry["cycles"], entry["estimate"]
    if miss := missed(benchmark.network, counted, benchmark.goal):
        raise Error(miss)
    if counted > SHORT_RUN and abs(estimated - counted) > ESTIMATE_ERROR * counted:
        raise Error(f"it takes {counted:,} cycles, far from the estimate of {estimated:,}")
    return {f"bench:{benchmark}": entry, f"estimates:{benchmark}": {"cycles": estimated}}


JOBS = {
    f"{part}:{benchmark}": Job(partial(function, benchmark), benchmark.needs_data)
    for part, function in (("estimates", estimate), ("bench", simulate))
    for benchmark in BENCHMARKS
}
