"""The library compiles for the Zynq's ARM. Nothing here can run it."""

import subprocess
import sys

from support.user import ROOT

C_LIBRARY = {"memcpy", "memmove", "memset", "printf", "putchar", "puts", "snprintf", "strcmp"}


def test_the_library_needs_only_a_c_library(tmp_path):
    options = "--cpu-type zynq7000 --variant xc7z045 --build --no-compile-gateware --output-dir"
    target = [sys.executable, ROOT / "targets/zc706.py", *options.split(), tmp_path]
    subprocess.run(target, check=True)
    library, linked = tmp_path / "software/libnpu/libnpu.a", tmp_path / "all.o"
    subprocess.run(["arm-none-eabi-ld", "-r", "--whole-archive", library, "-o", linked], check=True)
    listing = subprocess.check_output(["arm-none-eabi-nm", linked], text=True)
    kinds = {line.split()[-1]: line.split()[-2] for line in listing.splitlines()}
    for name in ("npu_load", "npu_start", "npu_step", "npu_decode", "sdram_init"):
        assert kinds[name] == "T"
    needed = {name for name, kind in kinds.items() if kind == "U"}
    assert {name for name in needed if not name.startswith("__aeabi_")} <= C_LIBRARY
