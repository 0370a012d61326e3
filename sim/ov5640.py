"""An OV5640, as its pins show it.

It obeys power, reset, the output enables, size, format, polarity, flip and the colour bars, and
checks the clock's and the window's settings. Its pixel clock and blanking are its own, and it
knows nothing of exposure or of the analogue registers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageOps

from litenpu.camera.reference import Bytes
from litenpu.sim.dvp import Bus, Samples, encode
from litenpu.sim.sccb import Target

ADDRESS = 0x3C
BARS = ("white", "yellow", "cyan", "lime", "magenta", "red", "blue", "black")
WAKING_MILLISECONDS = 20
_SYSTEM, _RESET, _STANDBY = 0x3008, 0x80, 0x40
_ID = {0x300A: 0x56, 0x300B: 0x40}
_FORMATS = {(0, 0x30): (1, 0), (0, 0x3F): (1, 1), (1, 0x61): (0, 0), (1, 0x6F): (0, 1)}
"""`yuv` and `swap`, by registers 0x501F and 0x4300."""


class Controls(NamedTuple):
    """In the order of sim/camera.cpp."""

    scl: bool
    sda: bool
    reset_n: bool
    pwdn: bool


class OV5640:
    """Each frame shows the next of `scenes`, stretched; for None it pauses, and asks again.

    All `registers` but the ID are 0 after a reset. `sent` is the bytes of the last frame.
    """

    def __init__(self, scenes: Iterator[Image.Image | None]) -> None:
        self.scenes = scenes
        self.registers: dict[int, int] = {}
        self.sent: Bytes | None = None
        self._target = Target(ADDRESS, self._read, self._write)
        self._powered_at: float | None = None
        self._xclk_freq = 0.0

    def sense(self, pins: Controls, milliseconds: float, xclk_freq: float) -> bool:
        """Follow the control pins, and give the level that it leaves on SDA."""
        self._xclk_freq = xclk_freq
        if pins.pwdn or not pins.reset_n:
            self._powered_at = None
            self.registers.clear()
        elif self._powered_at is None:
            self._powered_at = milliseconds
        elif milliseconds - self._powered_at >= WAKING_MILLISECONDS and 6e6 <= xclk_freq <= 54e6:
            self._target.sense(pins.scl, pins.sda)
            return self._target.sda
        return True

    def _read(self, register: int, size: int = 1) -> int:
        values = (_ID.get(at, self.registers.get(at, 0)) for at in range(register, register + size))
        return int.from_bytes(bytes(values))

    def _write(self, register: int, value: int) -> None:
        if register == _SYSTEM and value & _RESET:
            self.registers.clear()
        else:
            self.registers[register] = value

    @property
    def size(self) -> tuple[int, int]:
        return self._read(0x3808, 2), self._read(0x380A, 2)

    @property
    def streaming(self) -> bool:
        read = self._read
        return (
            self._powered_at is not None
            and not read(_SYSTEM) & _STANDBY
            and read(0x300E) & 0x1C == 0x18
            and read(0x3017, 2) & 0x7FFC == 0x7FFC
            and (read(0x501F), read(0x4300)) in _FORMATS
            and 500e6 <= self._xclk_freq * read(0x3036) / (read(0x3037) & 15 or 1) <= 1000e6
            and self.size[0] % 2 == 0
            and all(map(self._fits, range(2)))
        )

    def _fits(self, axis: int) -> bool:
        """Whether the output's side lies within the subsampled window, and the frame's time."""
        first, last, total, margin = (
            self._read(register + 2 * axis, 2) for register in (0x3800, 0x3804, 0x380C, 0x3810)
        )
        stride = sum(divmod(self._read(0x3814 + axis), 16)) // 2 or 1
        view = (last + 1 - first) // stride - 2 * margin
        return last < (2624, 1952)[axis] and 0 < self.size[axis] <= view < total

    @property
    def bus(self) -> Bus:
        polarity = self._read(0x4740)
        return Bus(not polarity & 0x20, bool(polarity & 2), bool(polarity & 1))

    def next_samples(self) -> Samples:
        """A frame, or a pause, for a sensor that is `streaming`."""
        scene = next(self.scenes, None)
        if scene is None:
            return self.bus.idle()
        yuv, swap = _FORMATS[self._read(0x501F), self._read(0x4300)]
        self.sent = encode(self.picture(scene), bool(yuv), bool(swap))
        return self.bus.frame(self.sent)

    def picture(self, scene: Image.Image) -> Image.Image:
        """What it makes of an RGB photo."""
        if self._read(0x503D) & 0x80:
            bars = np.array([list(map(ImageColor.getrgb, BARS))], np.uint8)
            return Image.fromarray(bars).resize(self.size, Image.Resampling.NEAREST)
        picture = scene.resize(self.size, Image.Resampling.BILINEAR)
        picture = ImageOps.flip(picture) if self._read(0x3820) & 6 else picture
        return ImageOps.mirror(picture) if self._read(0x3821) & 6 else picture
