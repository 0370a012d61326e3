"""The firmware's set-up of the sensor, and single frames, in the whole SoC."""

import re
from itertools import repeat

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from litenpu.bundle import layout
from litenpu.camera.reference import to_rgb
from litenpu.camera.snapshot import held_picture
from litenpu.camera.table import read_table, upload_table
from litenpu.errors import Error
from litenpu.sim import ov5640
from litenpu.sim.dvp import PCLK, VSYNC
from litenpu.soc.manual import reference

SIZE = 48, 20
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8))


def plug(soc, **options):
    soc.plug(repeat(PHOTO), **options)
    assert soc.type("cam_set size 48 20").strip() == "OV5640: 48x20, YUV422"


def snap(soc):
    assert "A picture of" in (said := soc.type("cam_snap")), said
    return np.asarray(held_picture(soc.link()))


@pytest.mark.parametrize("line", ["cam_probe", "cam_reg 300a", "cam_snap", "detect"])
def test_a_missing_camera_gives_a_message(soc, line):
    assert soc.type(line, 100_000).startswith("Error: no camera answers")


def test_another_sensor_is_refused(soc, monkeypatch):
    monkeypatch.setitem(ov5640._ID, 0x300B, 0x42)
    soc.plug()
    assert "ID is 5642, not the OV5640's 5640" in soc.type("cam_probe")


def test_the_sensor_streams_only_with_every_setting_that_matters(soc):
    soc.plug()
    assert not soc.sensor.streaming
    assert soc.type("cam_probe").strip() == "OV5640: 640x480, YUV422"
    wrong = {0x3008: 0x42, 0x300E: 0x45, 0x3017: 0, 0x3018: 0, 0x3036: 20, 0x501F: 1, 0x4300: 0}
    wrong |= {0x3808: 0x10, 0x3806: 1, 0x380C: 0, 0x380E: 0}
    for register, value in wrong.items():
        assert soc.sensor.streaming
        right = soc.type(f"cam_reg {register:x}").split()[-1]
        soc.type(f"cam_reg {register:x} {value:x}")
        assert not soc.sensor.streaming, hex(register)
        soc.type(f"cam_reg {register:x} {right}")
    soc.type("cam_reg 3008 82")
    assert not soc.sensor.streaming and soc.type("cam_reg 3017").strip() == "3017: 00"


@pytest.mark.parametrize("size", [(1280, 720), (1280, 1), (8, 720), (950, 720), (322, 241)])
def test_every_size_gets_a_window_that_holds_it(soc, size):
    soc.plug()
    soc.type("cam_set size {} {}".format(*size))
    assert soc.sensor.streaming and soc.sensor.size == size


def test_capture_follows_the_sensors_format_and_polarity(soc):
    plug(soc)
    formats = [(0, 0x30, True, False), (0, 0x3F, True, True), (1, 0x61, False, False)]
    formats += [(1, 0x6F, False, True)]
    for polarity, (rgb, order, yuv, swap) in zip((0x21, 0x02, 0x23, 0x00), formats, strict=True):
        for register, value in {0x501F: rgb, 0x4300: order, 0x4740: polarity}.items():
            soc.type(f"cam_reg {register:x} {value:x}")
        assert_array_equal(snap(soc), to_rgb(soc.sensor.frames[-1], yuv, swap))
    soc.type("cam_reg 4300 10")
    assert "register 4300 is 10" in soc.type("cam_snap")


def test_flip_bars_and_exposure(soc):
    plug(soc)
    soc.type("cam_set format rgb565")
    upright = snap(soc)
    assert np.abs(upright.astype(int) - PHOTO).max() <= 7
    soc.type("cam_set flip vertical")
    assert_array_equal(snap(soc), upright[::-1])
    soc.type("cam_set flip horizontal vertical")
    assert_array_equal(snap(soc), upright[::-1, ::-1])
    soc.type("cam_set bars on")
    assert snap(soc)[0, 6:13:6].tolist() == [[255, 255, 0], [0, 255, 255]]

    soc.type("cam_set exposure 5000 300")
    registers = soc.sensor.registers
    fixed = [registers[at] for at in (0x3503, 0x3500, 0x3501, 0x3502, 0x350A, 0x350B)]
    assert bytes(fixed) == b"\3" + (16 * 5000).to_bytes(3) + (300).to_bytes(2)
    assert registers[0x380E] * 256 + registers[0x380F] > 5000
    soc.type("cam_set exposure auto")
    assert 0x3503 not in soc.sensor.registers


def test_bad_commands_change_nothing(soc):
    plug(soc)
    before = dict(soc.sensor.registers)
    usages = ["cam_reg", "cam_reg 10000", "cam_reg 3008 100", "cam_reg x", "cam_snap 1", "detect 0"]
    usages += ["cam_set", "cam_set size 64", "cam_set flip up", "cam_set format png", "detect 1 2"]
    for line in usages:
        assert soc.type(line).startswith(f"{line.split()[0]} "), line
    for words in ("size 641 480", "size 1282 720", "size 640 721", "size 64 0", "exposure 9 1024"):
        assert soc.type(f"cam_set {words}").startswith("Error: "), words
    assert soc.sensor.registers == before
    assert soc.type("detect").strip() == "Error: no program is loaded"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda samples, _: samples & ~np.uint16(PCLK), "sends nothing: check PCLK and HREF"),
        (lambda samples, _: samples | VSYNC, "lines but no frames: check VSYNC"),
        (lambda samples, _: samples ^ VSYNC, "no whole frame of 48x20: check the polarities"),
    ],
)
def test_a_miswired_camera_gives_a_message(soc, spoil, message):
    plug(soc, spoil=spoil)
    assert message in soc.type("cam_snap", 500_000)
    with pytest.raises(Error, match="holds no frame"):
        held_picture(soc.link())


def test_polarities_that_differ_from_the_register_can_be_inverted(soc):
    plug(soc, spoil=lambda samples, _: samples ^ (VSYNC | PCLK))
    soc.type("cam_set invert vsync pclk")
    assert_array_equal(snap(soc), to_rgb(soc.sensor.frames[-1], yuv=True))


def test_a_users_table_is_written_last_and_checked(soc, tmp_path):
    text = "# Smaller\r\n3808 0\r\n 0x3809\t0x10 // width\r\n\r\ndelay 2\r\n"
    text += "/* and\r\nlower */ {0x380A, 0x00}, {0x380b, 0x08},\r\n5586 2A"
    (tmp_path / "table").write_text(text, "utf-8-sig", newline="")
    upload_table(soc.link(), read_table(tmp_path / "table"))
    soc.plug(repeat(PHOTO))
    assert soc.type("cam_probe").strip() == "OV5640: 16x8, YUV422, with a table of 6 entries"
    assert soc.sensor.registers[0x5586] == 0x2A and snap(soc).shape == (8, 16, 3)

    soc.write(layout.SENSOR_TABLE_ADDRESS + layout.SensorTable.entries.offset, b"\1\0\0\0")
    assert "table is damaged" in soc.type("cam_probe")


@pytest.mark.parametrize(
    "line", ["3820", "3820 100", "38200 1", "38 20", "ffff 5", "delay", "delay 10000", "3820 1 2"]
)
def test_a_bad_line_of_a_table_is_named(tmp_path, line):
    (tmp_path / "table").write_text(f"/* two\nlines */\n{line}\n")
    with pytest.raises(Error, match="line 3"):
        read_table(tmp_path / "table")


def test_a_table_past_the_limit_is_refused(tmp_path):
    (tmp_path / "table").write_text("3820 1\n" * (layout.SENSOR_TABLE_ENTRIES + 1))
    with pytest.raises(Error, match="the limit is 8000"):
        read_table(tmp_path / "table")


def test_the_register_page_gives_the_offsets_of_a_built_soc(soc):
    built = {n[7:]: at for n, at in soc.machine.map.registers.items() if n.startswith("camera_")}
    listed = re.findall(r"(?m)^\| (0x\w+) \| `(\w+)`", reference().split("## The camera")[1])
    assert {name: built["control"] + int(offset, 16) for offset, name in listed} == built
