"""A running SoC's registers and DRAM, by name and by byte, over any of LiteX's bridges."""

import csv
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from litenpu.errors import Error
from litenpu.util.files import PathLike, read_text
from litenpu.util.integers import ceil_div
from litenpu.util.progress import track

HOST, PORT, CSR_CSV = "localhost", 1234, "csr.csv"
"""The defaults of LiteX's own tools."""
BURST_WORDS = 255
"""The most that one Etherbone record or UARTBone command carries."""


class Span(NamedTuple):
    base: int
    size: int


@dataclass(frozen=True)
class AddressMap:
    """What LiteX's `csr.csv` says."""

    registers: dict[str, int]
    regions: dict[str, Span]
    constants: dict[str, int]
    """Only those that are numbers."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        if not os.path.exists(path):
            raise Error(f"there is no {path}; give --csr-csv the one in the SoC's build folder")
        found = cls({}, {}, {})
        lines = [line for line in read_text(path).splitlines() if line.strip()[:1] not in "#"]
        try:
            for kind, name, value, size, _ in csv.reader(lines):
                if kind == "csr_register":
                    found.registers[name] = int(value, 16)
                elif kind == "memory_region":
                    found.regions[name] = Span(int(value, 16), int(size))
                elif kind == "constant" and value.isdecimal():
                    found.constants[name] = int(value)
        except (ValueError, csv.Error) as error:
            raise Error(f"{path} is not a csr.csv of LiteX") from error
        if "npu_control" not in found.registers or "main_ram" not in found.regions:
            raise Error(f"{path} describes a SoC without the accelerator and its DRAM")
        return found

    @property
    def memory(self) -> Span:
        return self.regions["main_ram"]

    def register(self, name: str) -> int:
        if name not in self.registers:
            raise Error(f"the SoC's csr.csv has no register {name}")
        return self.registers[name]

    def check_memory(self, address: int, size: int) -> None:
        end = address + size
        if not 0 <= address <= end <= self.memory.size:
            raise Error(f"bytes {address:,} to {end:,} lie outside the DRAM's {self.memory.size:,}")


class Bus(Protocol):
    """32-bit words at consecutive addresses, in order. A failure raises `Error`."""

    def read(self, address: int, length: int, /) -> list[int]: ...

    def write(self, address: int, words: list[int], /) -> None: ...


class Link:
    """Registers go by their names without `npu_`; addresses count from the start of DRAM."""

    def __init__(self, bus: Bus, address_map: AddressMap, write_words: int = BURST_WORDS) -> None:
        self._write_words = write_words
        self.bus = bus
        self.map = address_map

    def get(self, register: str) -> int:
        return self.bus.read(self.map.register(f"npu_{register}"), 1)[0]

    def set(self, register: str, *words: int) -> None:
        """Further words go to the registers that follow."""
        for at, burst in self._bursts(self.map.register(f"npu_{register}"), words):
            self.bus.write(at, burst)

    def read(self, address: int, size: int) -> bytes:
        self.map.check_memory(address, size)
        self._flush_cache()
        skipped = address % 4
        words = self._read_words(address - skipped, ceil_div(skipped + size, 4))
        return struct.pack(f"<{len(words)}I", *words)[skipped : skipped + size]

    def write(self, address: int, data: bytes) -> None:
        self.map.check_memory(address, len(data))
        if address % 4 or len(data) % 4:
            raise Error(f"a bridge writes whole words, not {len(data)} bytes at {address:#x}")
        words = [word for (word,) in struct.iter_unpack("<I", data)]
        for at, burst in track(self._bursts(self.map.memory.base + address, words), "Uploading"):
            self.bus.write(at, burst)
            # Writes get no answer, so this keeps the pace, and notices a dead link.
            if self.bus.read(at, 1) != burst[:1]:
                raise Error(f"the DRAM at {at:#x} does not keep data; has the BIOS initialised it?")
        self._flush_cache()

    def _bursts(self, address: int, words: Sequence[int]) -> list[tuple[int, list[int]]]:
        starts = range(0, len(words), self._write_words)
        return [(address + 4 * at, list(words[at : at + self._write_words])) for at in starts]

    def _read_words(self, address: int, count: int) -> Sequence[int]:
        start = self.map.memory.base + address
        return [
            word
            for first in track(range(0, count, BURST_WORDS), "Downloading")
            for word in self.bus.read(start + 4 * first, min(BURST_WORDS, count - first))
        ]

    def _flush_cache(self) -> None:
        """The accelerator bypasses the L2 cache. Filling that from address 0 evicts all else."""
        self._read_words(0, self.map.constants.get("config_l2_size", 0) // 4)
