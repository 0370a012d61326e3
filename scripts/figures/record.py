"""docs/figures.json, which holds each result under the name of the job that measures it."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from litenpu.errors import Error
from litenpu.util.files import read_text, write_atomically

ROOT = Path(__file__).parents[2]
FILE = Path("docs/figures.json")
WORKPLACE = Path("build/figures")

Record = dict[str, dict[str, Any]]


class Job(NamedTuple):
    measure: Callable[[], Record]
    """Gives the entries that it renews. It raises `Error` if they miss a target."""
    needs_data: bool = False


def load(root: Path = ROOT) -> Record:
    try:
        return json.loads(read_text(root / FILE))
    except json.JSONDecodeError as error:
        raise Error(f"{root / FILE} is damaged: {error}") from error


def save(record: Record, root: Path) -> None:
    """An entry to a line, so that two people's results merge."""
    lines = [f"{json.dumps(name)}: {json.dumps(record[name])}" for name in sorted(record)]
    write_atomically(root / FILE, "{\n" + ",\n".join(lines) + "\n}\n")


def data_folder() -> Path:
    """The real models and photos, which are not part of the project."""
    folder = os.environ.get("LITENPU_TEST_DATA")
    if not folder or not Path(folder, "models").is_dir():
        raise Error("set LITENPU_TEST_DATA to the folder of real models and photos")
    return Path(folder)
