"""The driver, forward pass and decoders for the Zynq's ARM, built without any vendor's library."""

import subprocess
from pathlib import Path

from litex.soc.integration.builder import soc_directory

from litenpu.errors import Error
from litenpu.files import make_folder
from litenpu.tools import require

SOURCES = Path(__file__).parent
FREESTANDING = ("decode", "driver", "error", "forward", "loader", "scan", "softmax")
"""These need no C library, but for the `memcpy` and `memset` that GCC itself may call."""

FLAGS = "-mcpu=cortex-a9 -mfpu=vfpv3 -mfloat-abi=hard -mno-unaligned-access -ffreestanding -O2"
"""Xilinx's own ABI. Memory behind the GP0 port takes no unaligned access."""


def compile_driver(include_dir: Path, out_dir: Path) -> Path:
    """Build `libnpu.a` against the headers in `include_dir`/generated."""
    require("arm-none-eabi-gcc")
    folders = [include_dir.absolute(), SOURCES / "arm", Path(soc_directory, "software/include")]
    options = [*FLAGS.split(), "-Wall", "-Wextra", *(f"-I{folder}" for folder in folders)]
    for command in (
        ["arm-none-eabi-gcc", "-c", *options, *(f"{SOURCES / name}.c" for name in FREESTANDING)],
        ["arm-none-eabi-ar", "crs", "libnpu.a", *(f"{name}.o" for name in FREESTANDING)],
    ):
        result = subprocess.run(command, cwd=make_folder(out_dir), capture_output=True, text=True)
        if result.returncode:
            raise Error(f"{command[0]} failed:\n{result.stderr}")
    return out_dir / "libnpu.a"
