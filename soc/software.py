"""Adds the driver and the BIOS commands to a LiteX software build."""

from importlib.resources import files
from pathlib import Path

from litex.soc.integration.builder import Builder, soc_directory
from litex.soc.integration.soc import LiteXSoC

from litenpu.config import Config
from litenpu.device.memory_map import FIRMWARE, Span, reserved
from litenpu.errors import Error
from litenpu.firmware.headers import headers, reserved_files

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
    for name, text in (headers(config) | reserved_files(_reserved(builder.soc))).items():
        (generated / name).write_text(text)


def _reserved(soc: LiteXSoC) -> list[Span]:
    regions = {name: Span(each.origin, each.size) for name, each in soc.bus.regions.items()}
    constants = {name.lower(): value for name, value in soc.constants.items()}
    spans = reserved(regions, constants)
    needed = f"the firmware needs bytes {FIRMWARE.base:#x} to {FIRMWARE.end:#x} of the DRAM"
    if regions["main_ram"].size < FIRMWARE.end:
        raise Error(f"{needed}, which has only {regions['main_ram'].size:#x}")
    for name, span in spans.items():
        if span.overlaps(FIRMWARE):
            raise Error(f"{needed}, and {name} takes {span.base:#x} to {span.end:#x}")
    return list(spans.values())
