"""Boxes drawn on photos."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw, ImageFont

from litenpu.files import write_atomically
from litenpu.heads import Detection, label_of
from litenpu.text import printable

HUE_STEP = 137
"""Degrees from one class's colour to the next: the golden angle keeps neighbours apart."""


def draw_boxes(
    photo: Image.Image, detections: Iterable[Detection], labels: Sequence[str]
) -> Image.Image:
    """A copy of an RGB photo with each box, its label and its score."""
    picture = photo.copy()
    pen = ImageDraw.Draw(picture)
    line = max(2, round(max(photo.size) / 300))
    font = ImageFont.load_default(7 * line)
    for detection in sorted(detections, key=lambda each: each.score):
        hue = (120 + HUE_STEP * detection.class_index) % 360
        colour = ImageColor.getrgb(f"hsl({hue}, 90%, 55%)")
        x1, y1, x2, y2 = detection.box
        pen.rectangle((x1, y1, max(x1, x2), max(y1, y2)), outline=colour, width=line)
        caption = f" {printable(label_of(detection.class_index, labels))} {detection.score:.2f} "
        width, height = pen.textlength(caption, font), 9 * line
        left, top = max(0, min(x1, photo.width - width)), max(0, y1 - height)
        pen.rectangle((left, top, left + width, top + height), fill=colour)
        pen.text((left, top), caption, fill="black", font=font)
    return picture


class Album:
    """Saves pictures in a folder, each under a name of its own, and never over an input."""

    def __init__(self, folder: Path, inputs: Iterable[Path]) -> None:
        self._folder = folder
        self._taken = {self._identity(path) for path in inputs}

    def add(self, source: Path, picture: Image.Image) -> Path:
        """Save what was made from the photo `source`."""
        is_jpeg = source.suffix.lower() in (".jpg", ".jpeg")
        path = self.name(f"{source.stem}-boxes", ".jpg" if is_jpeg else ".png")
        data = io.BytesIO()
        picture.save(data, "JPEG" if is_jpeg else "PNG", quality=92, compress_level=3)
        write_atomically(path, data.getvalue())
        return path

    def name(self, stem: str, suffix: str) -> Path:
        """Reserve a file in the folder."""
        path, copy = self._folder / f"{stem}{suffix}", 1
        while self._identity(path) in self._taken:
            copy += 1
            path = self._folder / f"{stem}-{copy}{suffix}"
        self._taken.add(self._identity(path))
        return path

    @staticmethod
    def _identity(path: Path) -> str:
        return str(path.resolve()).casefold()  # Some file systems ignore case.
