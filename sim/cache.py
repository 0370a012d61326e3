"""Build products, kept by the content that they are made from."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from litenpu.errors import Error
from litenpu.util.files import cache_folder, explained
from litenpu.util.progress import step
from litenpu.util.tools import TOOL_SECONDS

Inputs = Sequence[str | Path]

KEPT = 40
"""Products of one kind; the least recently used go first."""
ATTEMPTS = 5


def cached(kind: str, inputs: Inputs, title: str, make: Callable[[Path], None]) -> Path:
    """The folder that `make` filled for these texts and files, now or in an earlier run.

    A folder gets its name only once it is complete, and one process at a time works on it.
    """
    folder = cache_folder(f"sim/{kind}")
    with explained("build in", folder):
        for _ in range(ATTEMPTS):
            product = folder / _digest(inputs)
            if not product.is_dir():
                with step(title):
                    _make_once(product, inputs, make)
                _prune(folder)
            if product.is_dir():
                os.utime(product)
                return product
    raise Error("the source files keep changing while the simulator is being built")


def _digest(inputs: Inputs) -> str:
    contents = (item.encode() if isinstance(item, str) else item.read_bytes() for item in inputs)
    return sha256(b"".join(sha256(content).digest() for content in contents)).hexdigest()[:24]


def final_place(work: Path) -> Path:
    """Where the folder given to a `make` function will stand."""
    return work.with_suffix("")


def plain_name(folder: Path) -> Path:
    """A link to `folder`, whose path holds nothing that make or a shell would take apart."""
    link = cache_folder("sim/links") / _digest([str(folder)])
    with explained("create", link), suppress(FileExistsError):
        link.symlink_to(folder)
    return link


def _make_once(product: Path, inputs: Inputs, make: Callable[[Path], None]) -> None:
    if len(str(product).split()) > 1:
        raise Error(
            f"make cannot build in {product.parent}: set LITENPU_CACHE to a path without spaces"
        )
    work = product.with_suffix(".partial")
    try:
        with FileLock(product.with_suffix(".lock"), timeout=TOOL_SECONDS):
            if product.is_dir():
                return
            shutil.rmtree(work, ignore_errors=True)
            try:
                work.mkdir()
                make(work)
                if _digest(inputs) == product.name:  # No file was edited meanwhile.
                    work.rename(product)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except Timeout as error:
        raise Error(f"another process has been building {product} for too long") from error


def _prune(folder: Path) -> None:
    with FileLock(folder / "prune.lock"):
        products = [path for path in folder.iterdir() if not path.suffix]
        for product in sorted(products, key=os.path.getmtime)[:-KEPT]:
            # Renamed first, so that an interruption leaves no incomplete product.
            product.rename(product.with_suffix(".old"))
            product.with_suffix(".lock").unlink(missing_ok=True)
        for remains in list(folder.glob("*.old")):
            shutil.rmtree(remains)
