"""What stands in front of the simulated camera: photos, and the frames of animations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from litenpu.vision import images

ANIMATED = ("GIF", "PNG", "WEBP")
"""In other formats, further images are previews, depth maps or pages."""


@dataclass(frozen=True)
class Scene:
    path: Path
    index: int | None
    """In its animation."""
    size: tuple[int, int]


def _frames(path: Path) -> Iterator[Image.Image]:
    with images.opened(path) as image:
        for index in range(getattr(image, "n_frames", 1) if image.format in ANIMATED else 1):
            image.seek(index)
            yield images.upright_rgb(image)


def scenes_in(path: Path) -> list[Scene]:
    """It reads all of the file, so that a damaged one is refused now."""
    sizes = [frame.size for frame in _frames(path)]
    return [Scene(path, at if len(sizes) > 1 else None, size) for at, size in enumerate(sizes)]


def pictures(scenes: Iterable[Scene]) -> Iterator[Image.Image]:
    """One for each scene, of whole files, read as they are needed."""
    for scene in scenes:
        if not scene.index:
            yield from _frames(scene.path)
