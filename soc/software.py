"""Adds the driver and the BIOS commands to a LiteX software build."""

from pathlib import Path

from litex.soc.integration.builder import Builder

from litenpu import firmware

LIBRARY = "libnpu"
SOURCES = Path(firmware.__file__).parent


def add_software(builder: Builder) -> None:
    """Link `libnpu` into the BIOS. `add_npu` arranges this call, and a second one does no harm."""
    packages = [name for name, _ in builder.software_packages]
    if LIBRARY not in packages:
        # Packages are built in order, and the BIOS needs all the others.
        place = packages.index("bios") if "bios" in packages else len(packages)
        builder.software_packages.insert(place, (LIBRARY, str(SOURCES)))
        builder.add_software_library(LIBRARY)
    write_headers(Path(builder.generated_dir))


def write_headers(generated: Path) -> None:
    from litenpu.firmware.headers import headers

    generated.mkdir(parents=True, exist_ok=True)
    for name, text in headers().items():
        (generated / name).write_text(text)
