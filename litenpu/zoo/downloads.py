"""Finds the files of known models: in `LITENPU_MODELS`, in the cache, or at their makers'."""

import hashlib
import http.client
import os
import subprocess
import sys
import tempfile
import urllib.request
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from litenpu.errors import Error
from litenpu.util.files import read_bytes, write_atomically
from litenpu.util.progress import step
from litenpu.util.user_cache import add_to_cache, cache_paths

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Download(ABC):
    name: str
    size: int
    sha256: str

    @abstractmethod
    def fetch(self) -> bytes: ...

    def at_hand(self) -> Path | None:
        folder = os.environ.get("LITENPU_MODELS")
        if folder and (path := Path(folder, self.name)).is_file():
            self._verify(read_bytes(path), str(path))
            return path
        kept = filter(os.path.isfile, cache_paths(f"models/{self.name}"))
        return next((path for path in kept if _hash(read_bytes(path)) == self.sha256), None)

    def path(self) -> Path:
        if found := self.at_hand():
            return found
        with step(f"Downloading {self.name}"):
            data = self.fetch()
        self._verify(data, f"the download of {self.name}")
        return add_to_cache(f"models/{self.name}", lambda path: write_atomically(path, data))

    def _verify(self, data: bytes, what: str) -> None:
        if (found := _hash(data)) != self.sha256:
            raise Error(
                f"{what} is not the known file: it has {len(data)} bytes and SHA-256 {found}, "
                f"not {self.size} and {self.sha256}"
            )

    def _failure(self, source: str, reason: object) -> Error:
        return Error(
            f"cannot download {self.name} from {source}: {reason}. "
            "If you have the file, set LITENPU_MODELS to its folder"
        )


@dataclass(frozen=True)
class WebFile(Download):
    url: str

    def fetch(self) -> bytes:
        request = urllib.request.Request(self.url, headers={"User-Agent": "litenpu"})
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                return response.read(self.size + 1)
        except (OSError, http.client.HTTPException) as error:
            raise self._failure(self.url, error) from error


class Wheel(Download):
    """Fetched by pip, which knows the user's index and proxy. It is never installed."""

    def fetch(self) -> bytes:
        project, version, python, _, platforms = Path(self.name).stem.split("-")
        with tempfile.TemporaryDirectory() as folder:
            command = [
                *(sys.executable, "-m", "pip", "download", f"{project}=={version}"),
                *("--no-deps", "--only-binary=:all:", "--disable-pip-version-check"),
                *("--implementation=cp", f"--python-version={python.removeprefix('cp')}"),
                *(f"--platform={platforms.split('.')[-1]}", f"--dest={folder}"),
                *("--retries=2", f"--timeout={TIMEOUT_SECONDS}", "--no-input"),
            ]
            pip = subprocess.run(command, capture_output=True, text=True)
            if pip.returncode:
                raise self._failure("PyPI", pip.stderr.strip().rpartition("\n")[2])
            return read_bytes(Path(folder, self.name))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
