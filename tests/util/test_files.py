import errno
import os
from pathlib import Path

import pytest

from litenpu import Error
from litenpu.util.files import write_atomically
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


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_and_owner(tmp_path, mode):
    target = tmp_path / "file"
    target.write_text("old")
    target.chmod(mode)
    if os.geteuid() == 0:
        os.chown(target, 1234, 5678)
    before = target.stat()
    write_atomically(target, "new")
    after = target.stat()
    assert target.read_text() == "new"
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )


@pytest.mark.parametrize("name", ["file", "link"])
def test_a_read_only_file_is_not_replaced(tmp_path, name):
    (tmp_path / "link").symlink_to("file")
    (tmp_path / "file").write_text("old")
    (tmp_path / "file").chmod(0o444)
    with pytest.raises(Error, match=f"cannot write .*{name}: it is read-only"):
        write_atomically(tmp_path / name, "new")
    assert (tmp_path / "file").read_text() == "old"


@pytest.mark.parametrize("line", ["compile {npu} -o out.npu", "sim --trace out.fst"])
def test_commands_refuse_a_read_only_output(cli, npu, line):
    output = Path(line.split()[-1])
    output.write_text("old")
    output.chmod(0o444)
    assert f"{output}: it is read-only" in cli(line.format(npu=npu)).complaint
    assert output.read_text() == "old"


def test_missing_tools_come_with_the_line_that_installs_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Error, match=r"apt-get install verilator gcc-riscv64-unknown-elf$"):
        require("verilator", "riscv64-unknown-elf-gcc")


def test_tools_run_without_a_path(tmp_path, monkeypatch):
    monkeypatch.delenv("PATH")
    assert run_tool(["echo", "found"], tmp_path) == "found\n"
