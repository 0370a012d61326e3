"""The list, in DRAM, of what has a place there. firmware/directory.c follows the same rules."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

from litenpu.bundle import layout
from litenpu.config import ALIGNMENT
from litenpu.device.memory_map import FIRMWARE, PROGRAMS_ADDRESS, Span
from litenpu.util.integers import round_up

DIRECTORY_BYTES = ctypes.sizeof(layout.Directory)


class Place(NamedTuple):
    """As `layout.Place`."""

    address: int
    bytes: int
    tag: int
    buffer: bool = False

    @property
    def span(self) -> Span:
        return Span(self.address, self.bytes)


class Directory:
    """`places` holds the programs, the most recently used first, and then the buffers."""

    def __init__(self, data: bytes, memory_bytes: int, reserved: Sequence[Span]) -> None:
        """Anything but a sound directory in `data`, as after power-up, is an empty one."""
        self._memory_bytes, self._reserved = memory_bytes, [FIRMWARE, *reserved]
        record = layout.Directory.from_buffer_copy(data)
        listed = record.places[: record.count]
        sound = (
            record.magic == layout.DIRECTORY_MAGIC
            and record.count <= layout.MAX_PLACES
            and record.checksum == _checksum(listed)
        )
        places = (Place(p.address, p.bytes, p.tag, bool(p.buffer)) for p in listed if sound)
        # DRAM can outlast a new bitstream that reserves more.
        self.places = [place for place in places if self._is_allowed(place.span)]

    def __bytes__(self) -> bytes:
        """Without the unused entries."""
        listed = [layout.Place(*place) for place in self.places]
        record = layout.Directory(layout.DIRECTORY_MAGIC, _checksum(listed), len(listed))
        return bytes(record)[: layout.Directory.places.offset] + b"".join(map(bytes, listed))

    def find(self, tag: int, size: int) -> Place | None:
        same = (place for place in self.places if place == Place(place.address, size, tag))
        return next(same, None)

    def find_room(self, size: int) -> int | None:
        """The lowest free address, after giving up as few of the oldest programs as it takes."""
        for kept in range(len(self.places), -1, -1):
            taken = [p.span for index, p in enumerate(self.places) if index < kept or p.buffer]
            address = PROGRAMS_ADDRESS
            for span in sorted([*taken, *self._reserved]):
                if span.overlaps(Span(address, size)):
                    address = round_up(span.end, ALIGNMENT)
            if address + size <= self._memory_bytes:
                return address
        return None

    def clear(self, span: Span) -> None:
        self.places = [place for place in self.places if not place.span.overlaps(span)]

    def put_first(self, place: Place) -> None:
        """A full list loses its oldest program."""
        self.clear(place.span)
        if len(self.places) == layout.MAX_PLACES:
            self.places.remove([each for each in self.places if not each.buffer][-1])
        self.places.insert(0, place)

    def _is_allowed(self, span: Span) -> bool:
        return span.end <= self._memory_bytes and not any(map(span.overlaps, self._reserved))


def _checksum(places: Sequence[layout.Record]) -> int:
    return layout.checksum(b"".join(map(bytes, places)))
