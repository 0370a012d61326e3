"""A user's own settings of the sensor, which the firmware writes after its own."""

import re

import numpy as np

from litenpu.bundle import layout
from litenpu.device.link import Link
from litenpu.errors import Error
from litenpu.util.files import PathLike, read_text

_COMMENT = re.compile(r"/\*.*?\*/|(?://|#)[^\n]*", re.DOTALL)
_SETTING = re.compile(r"(?:0x)?([0-9a-f]{4}) (?:0x)?([0-9a-f]{1,2})")
_DELAY = re.compile(r"delay ([0-9]{1,4})")


def read_table(path: PathLike) -> list[tuple[int, int]]:
    """Lines of `address value` in hexadecimal, bare or as C's `{a, v},`, or `delay N`."""
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), read_text(path))
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        for item in line.lower().split("}"):
            words = " ".join(re.sub("[{,]", " ", item).split())
            if delay := _DELAY.fullmatch(words):
                entries.append((layout.SENSOR_DELAY, int(delay[1])))
            elif (setting := _SETTING.fullmatch(words)) and setting[1] != "ffff":
                entries.append((int(setting[1], 16), int(setting[2], 16)))
            elif words:
                raise Error(
                    f"{path}, line {number}: expected a register and a byte, such as `3820 47`, "
                    "or `delay` and up to 9999 milliseconds"
                )
    if len(entries) > layout.SENSOR_TABLE_ENTRIES:
        raise Error(
            f"{path} has {len(entries)} entries; the limit is {layout.SENSOR_TABLE_ENTRIES}"
        )
    return entries


def upload_table(link: Link, entries: list[tuple[int, int]]) -> None:
    """It takes effect at the BIOS's next `cam_probe`."""
    words = np.array([address << 16 | value for address, value in entries], "<u4").tobytes()
    table = layout.SensorTable(layout.SENSOR_TABLE_MAGIC, len(entries), layout.checksum(words))
    link.write(layout.SENSOR_TABLE_ADDRESS, bytes(table)[: type(table).entries.offset] + words)
