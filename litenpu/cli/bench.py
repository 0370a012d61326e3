"""Run networks on the accelerator, count their cycles, and compare every output byte with the
NumPy reference. Seeded weights stand in where the real ones are not at hand. It fails if a byte
differs, or if a network misses its target."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from litenpu import compiler, zoo
from litenpu.analysis.benchmarks import GOALS, NETWORKS, Goal, measure, missed
from litenpu.cli import flags
from litenpu.clocks import milliseconds
from litenpu.config import DEFAULT_CONFIG, get_config
from litenpu.device.backend import Mode
from litenpu.errors import Error
from litenpu.program import Program
from litenpu.session import open_backend
from litenpu.util.exits import complain
from litenpu.util.text import printable

ROW = "{:<18}{:>15}{:>12}{:>8}{:>13}{:>7}{:>12}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(zoo.BENCH | zoo.KNOWN)
    parser.add_argument(
        "networks",
        nargs="*",
        metavar="NETWORK",
        help=f"{names}, or a model's file (default: those with a target)",
    )
    flags.add_config(parser)
    flags.add_size(parser)
    flags.add_backend(parser, flags.HARDWARE_BACKENDS)
    parser.add_argument("--step", action="store_true", help="measure step mode too")
    parser.add_argument("--json", action="store_true", help="print one object for each network")


def execute(arguments: argparse.Namespace) -> None:
    networks = arguments.networks or NETWORKS
    for network in networks:
        if network not in zoo.BENCH | zoo.KNOWN and not Path(network).is_file():
            raise Error(f"unknown network {network!r}; choose from {', '.join(zoo.BENCH)}")
    config, clock = flags.config_from(arguments), flags.clock_from(arguments)
    goals = {} if arguments.size else GOALS.get(get_config(config or DEFAULT_CONFIG), {})
    has_goal = not goals.keys().isdisjoint(networks)
    if not arguments.json:
        heading = ROW.format("network", "MACs", "cycles", "ms", "utilisation", "exact", "estimate")
        heading += f"{'step mode':>12}" * arguments.step + "  target; best published" * has_goal
        print(heading)
    failures = []
    for network in networks:
        program = compiler.compile(network, None, config, size=arguments.size, timing=True)
        row: dict[str, Any] = {"network": network} | run(program, arguments)
        goal = goals.get(network)
        line = json.dumps(row) if arguments.json else in_words(row, program, clock, goal)
        print(line, flush=True)
        if not row["exact"]:
            failures.append(f"{network} is not exact")
        if miss := missed(network, row["cycles"], goal):
            failures.append(miss)
    if not arguments.json:
        print(f"Milliseconds assume a clock of {clock / 1e6:g} MHz.")
    if failures:
        raise Error("; ".join(failures))


def run(program: Program, arguments: argparse.Namespace) -> dict[str, Any]:
    modes = [Mode.QUEUE, Mode.STEP] if arguments.step else [Mode.QUEUE]
    settings = flags.backend_options(arguments)
    with closing(open_backend(program, arguments.backend, **settings)) as backend:
        results = {mode: measure(program, backend, mode) for mode in modes}
    for mode, result in results.items():
        if result.mismatch:
            complain(f"{program.name} in {mode} mode: {result.mismatch}")
    cycles = results[Mode.QUEUE].cycles
    return {
        "macs": program.macs,
        "cycles": cycles,
        "utilisation": program.utilisation(cycles),
        "exact": not any(result.mismatch for result in results.values()),
    } | ({"step_cycles": results[Mode.STEP].cycles} if arguments.step else {})


def in_words(row: dict[str, Any], program: Program, clock: int, goal: Goal | None) -> str:
    line = ROW.format(
        printable(row["network"]),
        f"{row['macs']:,}",
        f"{row['cycles']:,}",
        f"{milliseconds(row['cycles'], clock):.3f}",
        f"{row['utilisation']:.1%}",
        "yes" if row["exact"] else "NO",
        f"{program.schedule.estimated_cycles:,}",
    )
    if "step_cycles" in row:
        line += f"{row['step_cycles']:>12,}"
    if goal:
        verdict = "MISSED" if missed(row["network"], row["cycles"], goal) else "met"
        line += f"  {goal.cycles:,} {verdict}; {goal.peer}".rstrip("; ")
    return line
