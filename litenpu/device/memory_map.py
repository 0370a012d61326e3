"""What lies where in DRAM. An *address* counts bytes from its start."""

from collections.abc import Mapping
from typing import NamedTuple

SELFTEST_ADDRESS = 0x200000
"""The BIOS tests the DRAM below this at every reset, and then leaves it to the application."""
REPORT_ADDRESS = 0x210000
SENSOR_TABLE_ADDRESS = 0x218000
DIRECTORY_ADDRESS = 0x220000
PROGRAMS_ADDRESS = 0x230000
"""From here on, the directory hands out places."""


class Span(NamedTuple):
    base: int
    size: int

    @property
    def end(self) -> int:
        return self.base + self.size

    def overlaps(self, other: "Span") -> bool:
        return self.base < other.end and other.base < self.end


FIRMWARE = Span(SELFTEST_ADDRESS, PROGRAMS_ADDRESS - SELFTEST_ADDRESS)


def reserved(regions: Mapping[str, Span], constants: Mapping[str, int]) -> dict[str, Span]:
    """The parts of DRAM that a SoC uses for something else, from its regions and constants."""
    dram = regions["main_ram"]
    others = {name: span for name, span in regions.items() if name != "main_ram"}
    # LiteX declares no region for a framebuffer that `mem_map` places, and at most 8 MiB for any.
    if "video_framebuffer_base" in constants:
        base, width, height, bits = (
            constants[f"video_framebuffer_{name}"] for name in ("base", "hres", "vres", "depth")
        )
        others["the framebuffer"] = Span(base, width * height * bits // 8)
    if constants.get("memtest_data_size", 0) > SELFTEST_ADDRESS:
        others["the BIOS's memory test"] = Span(dram.base, constants["memtest_data_size"])
    return {
        name: Span(span.base - dram.base, min(span.end, dram.end) - span.base)
        for name, span in others.items()
        if dram.base <= span.base < dram.end
    }
