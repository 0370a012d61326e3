"""Runs Yosys for the fit, and reads what it writes."""

import json
from pathlib import Path
from typing import Any

from litenpu.util.files import write_atomically
from litenpu.util.tools import run_tool

ACCELERATOR = "litenpu_core"
"""The name of its module, and of the one instance."""


def run(script: str, path: Path, workplace: Path) -> None:
    """The script stays in `path`, with its log beside it."""
    write_atomically(path, script)
    run_tool(["yosys", "-q", "-l", path.with_suffix(".log"), path], workplace)


def modules(path: Path) -> Any:
    return json.loads(path.read_bytes())["modules"]
