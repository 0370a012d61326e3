"""A frame as levels on a camera's pins: one sample for each half of the pixel clock's period."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from litenpu.camera.reference import Bytes

Samples = NDArray[np.uint16]
DATA, HREF, VSYNC, PCLK = 0xFF, 1 << 8, 1 << 9, 1 << 10
"""The bits of a sample, as sim/camera.cpp reads them."""


def encode(picture: Image.Image, yuv: bool = False, swap: bool = False) -> Bytes:
    """The bytes of each line: RGB565 with the red byte first, or YUYV, unless they `swap`."""
    if yuv:
        pixels = np.asarray(picture.convert("YCbCr"), np.uint16)
        chroma = (pixels[:, ::2, 1:] + pixels[:, 1::2, 1:]) // 2
        pairs = [pixels[..., 0], chroma.reshape(picture.height, -1)]
    else:
        r, g, b = np.moveaxis(np.asarray(picture), -1, 0)
        pairs = [r & 0xF8 | g >> 5, g << 3 & 0xE0 | b >> 3]
    return np.dstack(pairs[::-1] if swap else pairs).astype(np.uint8).reshape(picture.height, -1)


@dataclass(frozen=True)
class Bus:
    """The polarities and the blanking of a sensor's pins."""

    pclk_falling: bool = False
    href_low: bool = False
    vsync_low: bool = False
    blank_clocks: int = 120
    """After each line."""
    blank_lines: tuple[int, int, int] = (4, 4, 8)
    """With VSYNC, after it, and after the picture."""

    def frame(self, lines: Bytes) -> Samples:
        """One row of samples for each line, blank ones included."""
        pulse, before, after = self.blank_lines
        margins = (pulse + before, after), (0, self.blank_clocks)
        levels = np.pad(lines.astype(np.uint16) | HREF, margins)
        levels[:pulse] |= VSYNC
        return self._clocked(levels)

    def idle(self) -> Samples:
        """A short stretch between frames."""
        return self._clocked(np.zeros((1, 1000), np.uint16))

    def _clocked(self, levels: Samples) -> Samples:
        # The data is wrong at the other edge, so a receiver must sample at the right one.
        samples = np.dstack([levels ^ DATA, levels | PCLK]).reshape(len(levels), -1)
        inverted = PCLK * self.pclk_falling | HREF * self.href_low | VSYNC * self.vsync_low
        return samples ^ np.uint16(inverted)
