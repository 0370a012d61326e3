"""Adds the driver and the BIOS commands to a LiteX software build."""

from importlib.resources import files
from pathlib import Path

from litex.soc.integration.builder import Builder, soc_directory

from litenpu.config import Config
from litenpu.errors import Error
from litenpu.firmware.headers import headers

LIBRARY = "libnpu"


def add_software(builder: Builder, config: Config) -> None:
    """Link `libnpu` into the BIOS. `add_npu` arranges this call, and a second one does no harm."""
    sources = str(files("litenpu.firmware"))
    if builder.compile_software and builder.soc.cpu_type:
        for folder in (builder.software_dir, soc_directory, sources):
            if " " in folder:
                raise Error(f"LiteX cannot build software with a space in the path {folder}")
    packages = [name for name, _ in builder.software_packages]
    if LIBRARY not in packages:
        # Packages are built in order, and the BIOS needs all the others.
        place = packages.index("bios") if "bios" in packages else len(packages)
        builder.software_packages.insert(place, (LIBRARY, sources))
        builder.add_software_library(LIBRARY)
    generated = Path(builder.generated_dir)
    generated.mkdir(parents=True, exist_ok=True)
    for name, text in headers(config).items():
        (generated / name).write_text(text)
