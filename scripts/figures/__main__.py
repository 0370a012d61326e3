"""Measure the manual's figures, record them in docs/figures.json, and rewrite the pages. A result
that misses its target is not recorded; the others are, and the command fails at the end."""

import argparse
import json
import os
import sys
from pathlib import Path

from figures import accuracy, boards, pages, record, speed
from figures.record import ROOT, Job
from litenpu.errors import Error
from litenpu.util.exits import complain, guarded

JOBS = speed.JOBS | accuracy.JOBS | boards.JOBS
EVERYTHING = ["bench", "accuracy", "fit", "ulx3s"]
"""`bench` renews the estimates too."""
PAGES = "pages"
"""The part that measures nothing."""


def select(parts: list[str]) -> dict[str, Job]:
    """A part is a job's name, or the first of its words: `bench`, `bench:small`."""
    jobs = {}
    for part in (part for part in parts if part != PAGES):
        chosen = {name: job for name, job in JOBS.items() if f"{name}:".startswith(f"{part}:")}
        if not chosen:
            raise Error(f"there is no part {part!r}; choose from {', '.join(_near(part))}")
        jobs |= chosen
    return jobs


def _near(part: str) -> list[str]:
    """The parts that differ from this one only from its first wrong word on."""
    parent = part.rpartition(":")[0]
    depth = part.count(":") + 1
    names = [name for name in (*JOBS, PAGES) if not parent or name.startswith(f"{parent}:")]
    return list(dict.fromkeys(":".join(name.split(":")[:depth]) for name in names)) or _near(parent)


def run(jobs: dict[str, Job], root: Path) -> None:
    if any(job.needs_data for job in jobs.values()):
        os.environ.setdefault("LITENPU_MODELS", str(record.data_folder() / "models"))
    pages.publish({}, root)  # A broken marker shows before the long work.
    failed = []
    for name, job in jobs.items():
        started = _cpu_seconds()
        try:
            entries = job.measure()
        except Error as error:
            complain(f"{name}: {error}")
            failed.append(name)
            continue
        before = record.load(root).get(name)
        pages.publish(entries, root)
        change = "as before" if before == entries[name] else f"was {json.dumps(before)}"
        seconds = _cpu_seconds() - started
        print(f"{name}: {json.dumps(entries[name])}, {change}; {seconds:.0f} s of CPU", flush=True)
    if failed:
        raise Error(f"failed, and not recorded: {' '.join(failed)}")


def _cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(prog="figures", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="see docs/performance.md")
    parser.add_argument(
        "--check-fits", action="store_true", help="only say whether the gateware has changed"
    )
    arguments = parser.parse_args()
    if arguments.check_fits:
        boards.check(record.load())
    else:
        run(select(arguments.parts or EVERYTHING), ROOT)


if __name__ == "__main__":
    sys.exit(guarded(main))
