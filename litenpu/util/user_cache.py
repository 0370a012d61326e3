"""The user's cache. What it will not take goes to a temporary folder, for this run only."""

import atexit
import errno
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from litenpu.errors import Error
from litenpu.util.files import explained, is_read_only
from litenpu.util.progress import say

_stand_ins: dict[Path, Path] = {}
"""The temporary folder of each cache that has needed one."""


def cache_paths(name: str) -> list[Path]:
    """Where the entry `name`, such as "models/a.onnx", may be. Nothing is created."""
    root = _root()
    return [folder / name for folder in (root, _stand_ins.get(root)) if folder]


def add_to_cache(name: str, write: Callable[[Path], None]) -> Path:
    """Have `write` create the entry `name`, in place of any older file, and return its path."""
    root = _root()
    try:
        return _add(root / name, write)
    except (OSError, Error) as error:
        if not (reason := _storage_failure(error)):
            raise
    if root not in _stand_ins:
        say(
            f"warning: cannot write in the cache {root}: {reason}. "
            "Nothing is kept for the next run; LITENPU_CACHE moves the cache"
        )
        with explained("create", "a temporary folder"):
            _stand_ins[root] = Path(tempfile.mkdtemp(prefix="litenpu-"))
        atexit.register(shutil.rmtree, _stand_ins[root], ignore_errors=True)
    with explained("write", _stand_ins[root] / name):
        return _add(_stand_ins[root] / name, write)


def _root() -> Path:
    return Path(os.environ.get("LITENPU_CACHE") or user_cache_path("litenpu")).absolute()


def _add(path: Path, write: Callable[[Path], None]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file() and is_read_only(path):  # The entry is ours, whatever its mode.
        path.unlink(missing_ok=True)
    write(path)
    return path


def _storage_failure(error: BaseException) -> str | None:
    """Why a file could not be written, or None if the failure is of another kind."""
    cause = error.__cause__ or error
    if isinstance(cause, OSError) and cause.errno:
        return cause.strerror
    full = (os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT))
    return next((reason for reason in full if reason in str(error)), None)  # As a tool printed it.
