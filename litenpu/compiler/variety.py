"""Judges whether calibration photos show enough of what a model may meet."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from litenpu.compiler.mosaics import mosaics

ENOUGH = 16
"""So many good photos need no help."""
MOSAICS = 24
"""For no good photo at all. Each good one takes the place of some."""
THUMBNAIL = (32, 32)
BLANK_THUMBNAIL, BLANK_PIXELS = 4, 32
"""The spans of a blank photo, in grey levels. Single pixels may hold a sensor's noise."""
LEAST_CONTRAST = 128
"""The span of each colour, but for a hundredth of the pixels at each end."""
LEAST_COLOUR = 4
"""The standard deviation of the difference between two colours."""
LEAST_EDGE = 32
"""The difference of neighbouring pixels at the sharpest edges."""
MOST_ALIKE = 0.9
"""The correlation of two thumbnails that show one scene."""


def is_blank(photo: Image.Image) -> bool:
    thumbnail = photo.resize(THUMBNAIL, Image.Resampling.BOX)
    return _span(thumbnail) <= BLANK_THUMBNAIL and _span(photo) <= BLANK_PIXELS


def _span(photo: Image.Image) -> int:
    return int(np.ptp(np.reshape(photo.getextrema(), (-1, 2)), axis=1).max())


class Variety:
    """Counts the *good* photos: bright, sharp, in colour if the model sees it, and all unlike."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._size, self._coloured = (shape[2], shape[1]), shape[0] > 1
        self._scenes: list[NDArray[np.float64]] = []
        self._sources: list[Image.Image] = []

    def add(self, photo: Image.Image) -> None:
        if len(self._scenes) >= ENOUGH:
            return
        photo = photo.resize(self._size, Image.Resampling.BILINEAR)
        scene = _scene(photo)
        new = all(scene @ other < MOST_ALIKE for other in self._scenes)
        good = new and self._is_vivid(photo)
        if good:
            self._scenes.append(scene)
        if good or len(self._sources) < MOSAICS:
            self._sources.append(photo)

    def mosaics(self) -> Iterator[Image.Image]:
        """Pictures that make up for the good photos that are missing."""
        if count := ceil(MOSAICS * (1 - len(self._scenes) / ENOUGH)):
            yield from mosaics(self._sources, self._size, count)

    def _is_vivid(self, photo: Image.Image) -> bool:
        seen = photo if self._coloured else photo.convert("L")
        pixels = np.atleast_3d(np.asarray(seen, np.int16))
        darkest, brightest = np.percentile(pixels, (1, 99), axis=(0, 1))
        edge = max(np.abs(np.diff(pixels, axis=axis)).max(initial=0) for axis in (0, 1))
        colour = (pixels - np.roll(pixels, 1, axis=2)).std(axis=(0, 1)).max()
        return bool(
            (brightest - darkest).min() >= LEAST_CONTRAST
            and edge >= LEAST_EDGE
            and (colour >= LEAST_COLOUR or not self._coloured)
        )


def _scene(photo: Image.Image) -> NDArray[np.float64]:
    """A unit vector whose product with another photo's is their correlation."""
    greys = np.asarray(photo.convert("L").resize(THUMBNAIL, Image.Resampling.BOX), float).ravel()
    greys -= greys.mean()
    return greys / max(float(np.linalg.norm(greys)), 1)
