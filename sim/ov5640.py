"""An OV5640, as its pins show it.

It obeys power, reset, the colour bars and all that sim/ov5640_mode.py reads from its registers.
It knows nothing of exposure or of the analogue registers.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageOps

from litenpu.camera.reference import Bytes
from litenpu.sim.dvp import Samples, encode
from litenpu.sim.ov5640_mode import Mode
from litenpu.sim.sccb import Target

ADDRESS = 0x3C
BARS = ("white", "yellow", "cyan", "lime", "magenta", "red", "blue", "black")
WAKING_MILLISECONDS = 20
_SYSTEM, _RESET = 0x3008, 0x80
_ID = {0x300A: 0x56, 0x300B: 0x40}


class Controls(NamedTuple):
    """In the order of sim/camera.cpp."""

    scl: bool
    sda: bool
    reset_n: bool
    pwdn: bool


class OV5640:
    """Each frame shows the next of `scenes`, stretched; for None it pauses, and asks again.

    All `registers` but the ID are 0 after a reset. `sent` is the bytes of the last frame. With
    settings that cannot work it sends nothing, and tells `complain` why.
    """

    def __init__(
        self,
        scenes: Iterator[Image.Image | None],
        complain: Callable[[str], None] = lambda objection: None,
    ) -> None:
        self.scenes = scenes
        self._complain = complain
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

    def _read(self, register: int) -> int:
        return _ID.get(register, self.registers.get(register, 0))

    def _write(self, register: int, value: int) -> None:
        before = self.objection
        if register == _SYSTEM and value & _RESET:
            self.registers.clear()
        else:
            self.registers[register] = value
        if self.objection and self.objection != before:
            self._complain(self.objection)

    @property
    def mode(self) -> Mode:
        return Mode(self.registers, self._xclk_freq)

    @property
    def objection(self) -> str | None:
        """Why it sends nothing, though it has been told to."""
        reason = self.mode.objection if self.mode.enabled else None
        return reason and f"the sensor sends nothing: {reason}"

    @property
    def streaming(self) -> bool:
        return self.mode.enabled and not self.objection

    def next_samples(self) -> Samples:
        """A frame, or a pause, for a sensor that is `streaming`."""
        scene, mode = next(self.scenes, None), self.mode
        if scene is None:
            return mode.bus.idle()
        assert mode.format
        self.sent = encode(self.picture(scene), *mode.format)
        return mode.bus.frame(self.sent)

    def picture(self, scene: Image.Image) -> Image.Image:
        """What it makes of an RGB photo."""
        mode = self.mode
        if mode.colour_bars:
            bars = np.array([list(map(ImageColor.getrgb, BARS))], np.uint8)
            return Image.fromarray(bars).resize(mode.size, Image.Resampling.NEAREST)
        picture = scene.resize(mode.size, Image.Resampling.BILINEAR)
        mirrored, upside_down = mode.flipped
        picture = ImageOps.flip(picture) if upside_down else picture
        return ImageOps.mirror(picture) if mirrored else picture
