import errno
import os
from pathlib import Path

import pytest

from litenpu import Error
from litenpu.util.files import cache_folder, write_atomically
from litenpu.util.tools import require, run_tool


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), Error),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_write_that_stops_halfway_leaves_the_old_file(tmp_path, monkeypatch, failure, raised):
    def write_half(path, data):
        path.write_text("ne")
        raise failure

    target = tmp_path / "file"
    target.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(raised):
        write_atomically(target, "new")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_a_write_goes_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "text")
    assert (tmp_path / "file").read_text() == "text"


def test_the_cache_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.setenv("LITENPU_CACHE", str(tmp_path / "elsewhere"))
    assert cache_folder("things").samefile(tmp_path / "elsewhere" / "things")


def test_a_cache_that_cannot_be_made_says_how_to_move_it(monkeypatch):
    monkeypatch.setenv("LITENPU_CACHE", __file__)
    with pytest.raises(Error, match="LITENPU_CACHE moves"):
        cache_folder("things")


def test_missing_tools_come_with_the_line_that_installs_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Error, match=r"apt-get install verilator gcc-riscv64-unknown-elf$"):
        require("verilator", "riscv64-unknown-elf-gcc")


def test_tools_run_without_a_path(tmp_path, monkeypatch):
    monkeypatch.delenv("PATH")
    assert run_tool(["echo", "found"], tmp_path) == "found\n"
