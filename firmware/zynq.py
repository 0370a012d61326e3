"""The library for the Zynq's ARM, built without any vendor's code.

No BIOS runs there, so it also holds LiteX's `sdram_init`, which calibrates the accelerator's DRAM.
"""

from pathlib import Path

from litex.soc.integration.builder import soc_directory

from litenpu.util.files import make_folder
from litenpu.util.tools import require, require_header, run_tool

SOURCES = Path(__file__).parent
LITEX = Path(soc_directory)
LITEX_SOURCES = [
    *(f"software/liblitedram/{name}.c" for name in ("accessors", "sdram", "utils")),
    *(f"software/libbase/{name}.c" for name in ("memtest", "system")),
]
INCLUDES = [
    SOURCES / "arm",
    *(LITEX / name for name in ("cores/cpu/zynq7000", "software", "software/include")),
]
COMPILER = "arm-none-eabi-gcc"
FLAGS = [
    *("-O2", "-Wall", "-mcpu=cortex-a9", "-mfpu=vfpv3", "-mfloat-abi=hard"),  # Xilinx's own ABI.
    "-mno-unaligned-access",  # Memory behind the GP0 port takes none.
    *("-include", "sys/types.h", "-include", "inttypes.h"),  # LiteX takes PRIu64 for granted.
]


def compile_driver(include_dir: Path, out_dir: Path) -> Path:
    """Build `libnpu.a` against the headers in `include_dir`/generated."""
    require(COMPILER)
    require_header(COMPILER, "stdio.h", "libnewlib-dev")
    sources = [path for path in sorted(SOURCES.glob("*.c")) if not path.name.startswith("bios_")]
    sources += [LITEX / name for name in LITEX_SOURCES]
    includes = [f"-I{folder}" for folder in (include_dir.absolute(), *INCLUDES)]
    objects = [f"{path.stem}.o" for path in sources]
    run_tool([COMPILER, "-c", *FLAGS, *includes, *sources], make_folder(out_dir))
    run_tool(["arm-none-eabi-ar", "crs", "libnpu.a", *objects], out_dir)
    return out_dir / "libnpu.a"
