"""Reading a user's settings of the sensor."""

import pytest

from litenpu.bundle import layout
from litenpu.camera.table import Entry, read_table
from litenpu.errors import Error

WANTED = [Entry(0x3A19, 0x7C), Entry(0x5586, 0x28), Entry(layout.SENSOR_DELAY, 300)]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table").write_text(text)
        return read_table(tmp_path / "table")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "3a19 7c\n5586 28\ndelay 300",
        "0x3A19, 0x7C,\n{5586, 28}\nDelay 300 # if need be",
        "{0x3a19, 0x7c, 0, 0}, {0x5586, 0x28, 0, 300},",
        "{0x3a19, 124}, {0x5586,\n  40, 0x00, 0x12c}",
        "static const struct reg_value own[] = {\n{0x3a19, 0x7c, 0, 0},\n{0x5586, 40, 0, 300}\n};",
        "#pragma once\nu16 own[][2] =\n{ {0x3a19, 0x7c}, {0x5586, 0x28}, {}, };\ndelay 300",
    ],
)
def test_each_form_gives_the_same_entries(read, text):
    assert read(text) == WANTED


def test_a_rows_mask_is_kept(read):
    assert read("{0x3820, 0x06, 0x0f, 0}") == [Entry(0x3820, 6, mask=15)]


@pytest.mark.parametrize(
    "line",
    [
        *("3820", "3820 100", "38200 1", "38 20", "ffff 5", "delay", "delay 10000", "3820 1 2"),
        *("3820 1 0 10", "{0x3820, 1, 0}", "{0x3820, 1, 0x100, 0}", "{0x3820, 1, 0, 10000}"),
        *("{0x3820, 010}", "{0x3820, 0x4", "{TIMING, 0x47}", "#if 0", "/* 3820 47"),
    ],
)
def test_a_bad_line_is_named(read, line):
    with pytest.raises(Error, match="line 3"):
        read(f"/* two\nlines */\n{line}\n")


def test_a_table_past_the_limit_is_refused(read):
    with pytest.raises(Error, match="the limit is 8000"):
        read("3820 1\n" * (layout.SENSOR_TABLE_ENTRIES + 1))
