"""The system's programs and headers that LiteNPU needs."""

import os
import shutil
import sysconfig

from litenpu.errors import Error

DEBIAN_PACKAGES = {
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "openFPGALoader": "openfpgaloader",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf",
}
"""By program, where the package has another name."""


def missing(what: list[str], packages: list[str]) -> Error:
    """The error for things that are not installed."""
    return Error(
        f"cannot find {', '.join(what)}; on Debian or Ubuntu, run: "
        f"sudo apt-get install {' '.join(packages)}"
    )


def require(*programs: str) -> None:
    """Refuse, with the line that installs them, unless all `programs` are on the path."""
    absent = [program for program in programs if not shutil.which(program)]
    if absent:
        raise missing(absent, [DEBIAN_PACKAGES.get(program, program) for program in absent])


def search_path() -> str:
    """A PATH with this Python's own programs, such as Meson, even outside its environment."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
