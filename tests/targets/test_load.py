"""`--load`, against a stand-in for OpenOCD. No board has been loaded."""

import os

import pytest

import litenpu
from litenpu.targets.xilinx import jtag
from support.targets import stand_in


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def attempt(idcode, part):
        stand_in(tmp_path, "openocd", f'echo "$@" >> calls; echo IDCODE={idcode} >&2')
        (tmp_path / "zc706.bit").write_bytes(b"\0\tzc706;UserID=0\0b\0\x0c" + part + b"\0")
        jtag.load(tmp_path / "zc706.bit")

    return attempt


@pytest.mark.parametrize(
    ("idcode", "part"), [(0x03736093, b"7z100ffg900"), (0x23731093, b"7z045ffg900")]
)
def test_the_right_chip_is_loaded_whatever_its_revision(load, tmp_path, idcode, part):
    load(idcode, part)
    assert "pld load 0 zc706.bit" in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(
    ("idcode", "message"),
    [(0x23731093, "has an xc7z045.*--variant xc7z045"), (0x23727093, "ID is 0x03727093")],
)
def test_another_chip_is_left_alone(load, tmp_path, idcode, message):
    with pytest.raises(litenpu.Error, match=message):
        load(idcode, b"7z100ffg900")
    assert "pld load" not in (tmp_path / "calls").read_text()


def test_a_file_for_another_family_is_refused(load):
    with pytest.raises(litenpu.Error, match="is no bitstream for"):
        load(0x03736093, b"7a35tcsg324")
