"""Makes varied pictures out of a few photos, or out of dull ones."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

GRIDS = (1, 2, 2, 3, 4)
"""Tiles along each side, in turn, so that a photo's details appear at many sizes."""
SMALLEST_CROP = 0.25
"""Of a photo's sides."""
CONTRAST = (0.7, 1.6)
TINT = 0.2
"""The spread of each colour's gain."""
SWAPPED, DRAWN = 0.3, 0.3
"""The shares of tiles whose colours change places, and of those that show no photo."""
DRAWING_SIDE, ELLIPSES, RADII = 256, 1500, (6, 300)


def mosaics(
    photos: Sequence[Image.Image], size: tuple[int, int], count: int
) -> Iterator[Image.Image]:
    """Always the same `count` pictures, of `size` (width, height)."""
    rng = np.random.default_rng(0)
    drawing = _drawing(rng)
    for index in range(count):
        tiles = min(GRIDS[index % len(GRIDS)], *size)
        columns, rows = (np.linspace(0, side, tiles + 1).astype(int).tolist() for side in size)
        picture = Image.new("RGB", size)
        for row, column in np.ndindex(tiles, tiles):
            source = drawing if rng.random() < DRAWN else photos[int(rng.integers(len(photos)))]
            shape = columns[column + 1] - columns[column], rows[row + 1] - rows[row]
            tile = _recoloured(_cropped(source, shape, rng), rng)
            picture.paste(tile, (columns[column], rows[row]))
        yield picture


def _drawing(rng: np.random.Generator) -> Image.Image:
    """Overlapping ellipses of all sizes: the sharp edges and colours that the photos may lack."""
    picture = Image.new("RGB", (DRAWING_SIDE,) * 2)
    pen = ImageDraw.Draw(picture)
    radii = np.sort(rng.uniform(RADII[1] ** -2, RADII[0] ** -2, ELLIPSES)) ** -0.5
    centres = rng.uniform(0, DRAWING_SIDE, (ELLIPSES, 2))
    halves = radii[:, None] * rng.uniform(0.4, 1.2, (ELLIPSES, 2))
    colours = rng.normal(rng.uniform(0, 255, (ELLIPSES, 1)), 40, (ELLIPSES, 3)).clip(0, 255)
    boxes = np.hstack([centres - halves, centres + halves])
    for box, colour in zip(boxes.tolist(), colours.astype(int).tolist(), strict=True):
        pen.ellipse(box, tuple(colour))
    return picture


def _cropped(photo: Image.Image, size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    sides = np.multiply(photo.size, rng.uniform(SMALLEST_CROP, 1))
    corner = rng.random(2) * (photo.size - sides)
    tile = photo.resize(size, Image.Resampling.BILINEAR, (*corner, *(corner + sides)))
    return ImageOps.mirror(tile) if rng.random() < 0.5 else tile


def _recoloured(tile: Image.Image, rng: np.random.Generator) -> Image.Image:
    pixels = np.asarray(ImageOps.autocontrast(tile, cutoff=1), np.float32)
    if rng.random() < SWAPPED:
        pixels = rng.permutation(pixels, axis=2)
    tinted = ((pixels - 128) * rng.uniform(*CONTRAST) + 128) * rng.normal(1, TINT, 3)
    return Image.fromarray(tinted.clip(0, 255).astype(np.uint8))
