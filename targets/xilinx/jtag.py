"""Loads a bitstream over the board's USB JTAG port, with OpenOCD, if the chip is the right one."""

import re
from pathlib import Path

from litenpu.errors import Error
from litenpu.targets.xilinx.parts import PARTS, Part
from litenpu.util.files import read_bytes, write_atomically
from litenpu.util.tools import require, run_tool

CONFIG_FILE = "openocd.cfg"
_EXPECTED_IDS = " ".join(f"-expected-id {part.idcode:#x}" for part in PARTS.values())
# OpenOCD's own file for the Zynq does not know the XC7Z045. LiteX looks for $_CHIPNAME.tap.
_CONFIG = f"""\
source [find interface/ftdi/digilent_jtag_smt2_nc.cfg]
transport select jtag
adapter speed 15000
set _CHIPNAME fabric
jtag newtap fabric tap -irlen 6 -ignore-version {_EXPECTED_IDS}
jtag newtap arm dap -irlen 4 -ignore-version -expected-id 0x4ba00477
pld device virtex2 fabric.tap 1
gdb_port disabled
tcl_port disabled
telnet_port disabled
"""
TCK_FREQ = 30_000_000
"""The fastest that the board's FT232H can clock."""
_HEADER_BYTES = 512
_REVISION = 1 << 28


def write_config(folder: Path) -> None:
    """For `load`, and for `litex_server --jtag`."""
    write_atomically(folder / CONFIG_FILE, _CONFIG)


def load(bitstream: Path) -> None:
    if not bitstream.exists():
        raise Error(f"there is no {bitstream}; make it with --build, which needs Vivado")
    require("openocd")
    built = _part_of(bitstream)
    write_config(bitstream.parent)
    answer = _openocd(bitstream.parent, "echo IDCODE=[jtag cget fabric.tap -idcode]")
    found = re.search(r"^IDCODE=(\d+)", answer, re.M)
    idcode = int(found[1]) % _REVISION if found else 0
    fitted = next((part for part in PARTS.values() if part.idcode == idcode), None)
    if fitted is None:
        raise Error(f"the chip's ID is {idcode:#010x}, not that of an {' or an '.join(PARTS)}")
    if fitted is not built:
        raise Error(
            f"the board has an {fitted.name}, but {bitstream} is for an {built.name}; "
            f"build with --variant {fitted.name}"
        )
    _openocd(bitstream.parent, f"pld load 0 {bitstream.name}")


def _part_of(bitstream: Path) -> Part:
    header = read_bytes(bitstream)[:_HEADER_BYTES]
    for part in PARTS.values():
        if part.name.removeprefix("xc").encode() in header:
            return part
    raise Error(f"{bitstream} is no bitstream for an {' or an '.join(PARTS)}")


def _openocd(folder: Path, commands: str) -> str:
    return run_tool(["openocd", "-f", CONFIG_FILE, "-c", f"init; {commands}; shutdown"], folder)
