"""Build products, kept by the content that they are made from."""

import json
import os
import shutil
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from litenpu.errors import Error
from litenpu.util.files import explained
from litenpu.util.progress import step
from litenpu.util.tools import TOOL_SECONDS
from litenpu.util.user_cache import add_to_cache, cache_paths

Inputs = Sequence[str | Path]

KEPT = 40
"""Products of one kind; the least recently used go first."""
ATTEMPTS = 5
CHECKSUMS = ".checksums.json"
"""In each product, of the files that it was made with."""


def cached(kind: str, inputs: Inputs, title: str, make: Callable[[Path], None]) -> Path:
    """The folder that `make` filled for these texts and files, now or in an earlier run.

    A folder gets its name only once it is complete, and one process at a time works on it. One
    whose files have since been lost or damaged is made again.
    """
    for _ in range(ATTEMPTS):
        with explained("read", f"the sources of the simulator's {kind}"):
            name = f"sim/{kind}/{_digest(inputs)}"
        if not (product := _find(name)):
            with step(title):
                add_to_cache(name, lambda place: _make_once(place, inputs, make))
            product = _find(name)
        if product:
            return product
    raise Error("the source files keep changing while the simulator is being built")


def _find(name: str) -> Path | None:
    product = next(filter(_is_whole, cache_paths(name)), None)
    if product:
        with suppress(OSError):  # A read-only cache is never pruned.
            os.utime(product)
    return product


def _is_whole(product: Path) -> bool:
    try:
        recorded = json.loads((product / CHECKSUMS).read_bytes())
        return all(_checksum(product / name) == value for name, value in recorded.items())
    except (OSError, ValueError):
        return False


def _record_checksums(work: Path) -> None:
    files = (path for path in work.rglob("*") if path.is_file())
    checksums = {str(path.relative_to(work)): _checksum(path) for path in files}
    (work / CHECKSUMS).write_text(json.dumps(checksums))


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def _digest(inputs: Inputs) -> str:
    contents = (item.encode() if isinstance(item, str) else item.read_bytes() for item in inputs)
    return sha256(b"".join(sha256(content).digest() for content in contents)).hexdigest()[:24]


def final_place(work: Path) -> Path:
    """Where the folder given to a `make` function will stand."""
    return work.with_suffix("")


def plain_name(folder: Path) -> Path:
    """A link to `folder`, whose path holds nothing that make or a shell would take apart."""

    def leads_there(link: Path) -> bool:
        return os.path.islink(link) and link.readlink() == folder

    def create(link: Path) -> None:
        if not leads_there(link):
            link.unlink(missing_ok=True)
        with suppress(FileExistsError):  # Another process was quicker.
            link.symlink_to(folder)

    name = f"sim/links/{_digest([str(folder)])}"
    return next(filter(leads_there, cache_paths(name)), None) or add_to_cache(name, create)


def _make_once(product: Path, inputs: Inputs, make: Callable[[Path], None]) -> None:
    if len(str(product).split()) > 1:
        raise Error(
            f"make cannot build in {product.parent}: set LITENPU_CACHE to a path without spaces"
        )
    work = product.with_suffix(".partial")
    try:
        with FileLock(product.with_suffix(".lock"), timeout=TOOL_SECONDS):
            if _is_whole(product):
                return
            shutil.rmtree(work, ignore_errors=True)
            try:
                work.mkdir()
                make(work)
                if _digest(inputs) == product.name:  # No file was edited meanwhile.
                    _record_checksums(work)
                    if product.exists():
                        shutil.rmtree(product)
                    work.rename(product)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except Timeout as error:
        raise Error(f"another process has been building {product} for too long") from error
    _prune(product.parent)


def _prune(folder: Path) -> None:
    with FileLock(folder / "prune.lock"):
        products = [path for path in folder.iterdir() if not path.suffix]
        for product in sorted(products, key=os.path.getmtime)[:-KEPT]:
            # Renamed first, so that an interruption leaves no incomplete product.
            product.rename(product.with_suffix(".old"))
            product.with_suffix(".lock").unlink(missing_ok=True)
        for remains in list(folder.glob("*.old")):
            shutil.rmtree(remains)
