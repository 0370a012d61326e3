"""The tables of docs/performance.md, and the README's."""

from dataclasses import dataclass
from math import ceil

from figures.record import Record
from figures.speed import (
    BENCHMARKS,
    NETWORKS,
    RESIZED,
    SHORT_RUN,
    TINY_YOLO,
    WITH_STEP_MODE,
    Benchmark,
)
from litenpu.clocks import milliseconds
from litenpu.config import CONFIGS
from litenpu.util.text import markdown

SINGLE, DOUBLED = WITH_STEP_MODE
DPU_MS = {
    TINY_YOLO: 6.03,
    "resnet18": 4.67,
    "resnet50": 11.8,
    "mobilenetv2": 3.33,
    "squeezenet1.1": 1.32,
}
"""AMD's DPU B4096 on the KV260, pipelined. docs/performance.md has the sources."""
DPU_ONE_FRAME_MS = 7.92
"""Tiny YOLO on the same."""
HEADLINES = {
    TINY_YOLO: "YOLOv3-tiny, one class, 416×416",
    "resnet18": "ResNet-18",
    "mobilenetv2": "MobileNetV2",
    "yunet-s": "YuNet-s, the default face model",
}


@dataclass(frozen=True)
class Result:
    """A recorded benchmark. Its properties are cells of a table."""

    benchmark: Benchmark
    macs: int
    estimate: int
    cycles: int
    step_cycles: int | None = None

    @property
    def ideal(self) -> float:
        return self.macs / CONFIGS[self.benchmark.preset].macs

    @property
    def ms(self) -> str:
        time = milliseconds(self.cycles)
        return f"{time:.2f}" if time >= 0.1 else f"{time:.3f}"

    @property
    def utilisation(self) -> str:
        return f"{self.ideal / self.cycles:.1%}"

    @property
    def cells(self) -> list[str]:
        return [f"`{self.benchmark.network}`", f"{self.cycles:,}", self.ms, self.utilisation]

    @property
    def target_and_step(self) -> list[str]:
        goal = self.benchmark.goal
        return [f"{count:,}" if count else "" for count in (goal and goal.cycles, self.step_cycles)]


def results(record: Record) -> dict[Benchmark, Result]:
    """Those that are recorded."""
    entries = {benchmark: record.get(f"bench:{benchmark}") for benchmark in BENCHMARKS}
    return {benchmark: Result(benchmark, **entry) for benchmark, entry in entries.items() if entry}


def of_preset(record: Record, preset: str) -> dict[str, Result]:
    """By network, at its usual size."""
    return {
        benchmark.network: result
        for benchmark, result in results(record).items()
        if benchmark.preset == preset and not benchmark.size
    }


_COLUMNS = ["Network", "Cycles", "ms", "Utilisation", "Target", "Step mode"]


def single_rate(record: Record) -> str:
    rows = (
        [*result.cells, *result.target_and_step, f"{ceil(result.ideal):,}", DPU_MS.get(name, "")]
        for name, result in of_preset(record, SINGLE).items()
    )
    return markdown([*_COLUMNS, "Ideal", "DPU, ms"], rows)


def doubled(record: Record) -> str:
    single = of_preset(record, SINGLE)
    rows = (
        [*result.cells, *result.target_and_step, f"{single[name].cycles / result.cycles:.2f}×"]
        for name, result in of_preset(record, DOUBLED).items()
    )
    return markdown([*_COLUMNS, f"Gain over `{SINGLE}`"], rows)


def other_presets(record: Record) -> str:
    presets = {name: of_preset(record, name) for name in CONFIGS if name not in WITH_STEP_MODE}
    header, rows = ["Network"], [[f"`{network}`"] for network in NETWORKS]
    for preset, own in presets.items():
        header += [f"`{preset}`: cycles", "Utilisation"]
        for network, row in zip(NETWORKS, rows, strict=True):
            result = own.get(network)
            row += [f"{result.cycles:,}", result.utilisation] if result else ["", ""]
    return markdown(header, rows)


def other_inputs(record: Record) -> str:
    rows = (
        [f"`{benchmark.preset}`", "{}×{}".format(*benchmark.size), *result.cells]
        for benchmark, result in results(record).items()
        if benchmark in RESIZED
    )
    return markdown(["Accelerator", "Input", *_COLUMNS[:4]], rows)


def estimates(record: Record) -> str:
    worst = dict.fromkeys(CONFIGS, 0.0)
    for benchmark, result in results(record).items():
        if result.cycles > SHORT_RUN:
            error = abs(result.estimate / result.cycles - 1)
            worst[benchmark.preset] = max(worst[benchmark.preset], error)
    row = [
        f"Worst error, above {SHORT_RUN:,} cycles",
        *(f"{error:.1%}" for error in worst.values()),
    ]
    return markdown(["", *(f"`{preset}`" for preset in worst)], [row])


def beside_peers(record: Record) -> str:
    rows = []
    for preset in (DOUBLED, SINGLE):
        result, dsps = of_preset(record, preset)[TINY_YOLO], record[f"fit:{preset}"]["dsp"]
        time = milliseconds(result.cycles)
        ratio = f"{DPU_ONE_FRAME_MS / time:.2f}×"
        rows.append([f"`{preset}`", f"{dsps:,}", result.ms, f"{1000 / time:.0f}", ratio])
    header = ["LiteNPU, simulated", "DSPs", "ms", "Frames a second", "Speed, to a DPU on one frame"]
    return markdown(header, rows)


def headline(record: Record) -> str:
    presets, rows = [of_preset(record, preset) for preset in (SINGLE, DOUBLED)], []
    for network, title in HEADLINES.items():
        dpu = f"{DPU_MS[network]} ms pipelined" if network in DPU_MS else ""
        if network == TINY_YOLO:
            dpu = f"{DPU_ONE_FRAME_MS} ms; {dpu}"
        rows.append([title, *(f"{preset[network].ms} ms" for preset in presets), dpu])
    header = ["Network", f"`{SINGLE}`, 200 MHz", f"`{DOUBLED}`, DSPs at 400", "AMD's DPU B4096"]
    return markdown(header, rows)


BLOCKS = {
    "headline": headline,
    "estimates": estimates,
    "single-rate": single_rate,
    "doubled": doubled,
    "peers": beside_peers,
    "other-presets": other_presets,
    "other-inputs": other_inputs,
}
