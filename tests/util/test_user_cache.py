import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from litenpu import Error
from litenpu.util.files import write_atomically
from litenpu.util.user_cache import add_to_cache, cache_paths


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("LITENPU_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write(path):
    write_atomically(path, "whole")


def test_looking_creates_nothing(root):
    assert cache_paths("things/a") == [root / "things/a"]
    assert not root.exists()


def test_an_entry_is_replaced_whatever_its_mode(root):
    add_to_cache("things/a", lambda path: path.touch(0o444))
    assert add_to_cache("things/a", write) == root / "things/a"
    assert (root / "things/a").read_text() == "whole"


@pytest.mark.parametrize(
    "failure",
    [
        OSError(errno.EROFS, os.strerror(errno.EROFS)),
        Error(f"make failed:\nld: final link failed: {os.strerror(errno.ENOSPC)}"),
    ],
)
def test_what_the_cache_will_not_take_is_still_found(root, capsys, failure):
    def write_elsewhere(path):
        if path.is_relative_to(root):
            raise failure
        write(path)

    for name in ("things/a", "things/b"):
        path = add_to_cache(name, write_elsewhere)
        assert path.read_text() == "whole"
        assert cache_paths(name) == [root / name, path]
    assert capsys.readouterr().err.count("LITENPU_CACHE moves the cache") == 1


def test_another_failure_is_not_blamed_on_the_cache(root, capsys):
    def fail(path):
        raise Error("make failed")

    with pytest.raises(Error, match="make failed"):
        add_to_cache("things/a", fail)
    assert not capsys.readouterr().err


def test_the_temporary_folder_goes_with_the_process(root):
    root.touch()
    script = (
        "from litenpu.util.user_cache import add_to_cache\n"
        "print(add_to_cache('things/a', lambda path: path.touch()))"
    )
    path = Path(subprocess.check_output([sys.executable, "-c", script], text=True).strip())
    assert path.name == "a"
    assert not path.parents[1].exists()
