"""Boxes from YOLO text files, whose rows hold a box, a box with keypoints, or a polygon."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from litenpu.analysis.evaluation.truth import Truth
from litenpu.errors import Error, about
from litenpu.util.files import read_text
from litenpu.vision.images import find_images, load_image

BOX_VALUES = 4
QUADRILATERAL_VALUES = 8


class _Row(NamedTuple):
    place: str
    class_index: int
    values: NDArray[np.float64]


def read_yolo(folder: Path, source: Path | None, classes: int) -> dict[Path, list[Truth]]:
    """A photo without a file has no objects."""
    photos = find_images([folder], recursive=True)
    files = {photo: _file(photo, folder, source) for photo in photos}
    rows = {photo: _rows(file, classes) for photo, file in files.items() if file.exists()}
    if not rows:
        raise Error(f"found no labels for the photos in {folder}, such as {files[photos[0]]}")
    keypoints = _have_keypoints([row.values for each in rows.values() for row in each])
    found: dict[Path, list[Truth]] = {photo: [] for photo in photos}
    for photo, objects in rows.items():
        size = load_image(photo).size
        for row in objects:
            with about(row.place):
                corners = _corners(row.values[:BOX_VALUES] if keypoints else row.values)
            x1, y1, x2, y2 = (corners * size).ravel().tolist()
            found[photo].append(Truth(row.class_index, (x1, y1, x2, y2)))
    return found


def _file(photo: Path, folder: Path, source: Path | None) -> Path:
    """In `source`; else beside the photo, or in the `labels` that mirrors its `images` folder."""
    beside = photo.with_suffix(".txt")
    if source:
        return source / beside.relative_to(folder if folder.is_dir() else folder.parent)
    for parent in beside.absolute().parents:
        if parent.name == "images" and not beside.exists():
            return parent.with_name("labels") / beside.absolute().relative_to(parent)
    return beside


def _rows(file: Path, classes: int) -> list[_Row]:
    rows = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip():
            continue
        place = f"{file}:{number}"
        try:
            index, *values = map(float, line.split())
        except ValueError as error:
            raise Error(f"{place}: expected numbers, with spaces between them") from error
        if not (index.is_integer() and 0 <= index < classes):
            raise Error(f"{place}: the model's classes are 0 to {classes - 1}")
        rows.append(_Row(place, int(index), np.array(values)))
    return rows


def _have_keypoints(rows: list[NDArray[np.float64]]) -> bool:
    """Whether the rows are boxes with keypoints. One row alone could as well be a polygon."""
    if len({len(row) for row in rows}) != 1 or len(rows[0]) <= BOX_VALUES:
        return False
    table = np.array(rows)
    centres, sizes, rest = table[:, None, :2], table[:, None, 2:4], table[:, BOX_VALUES:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():
        return True  # Each point has a flag for its visibility.
    if rest.shape[1] % 2 or table.shape[1] <= QUADRILATERAL_VALUES:
        return False

    def share_inside(points: NDArray[np.float64]) -> float:
        unlabelled = (points <= 0).all(axis=-1)
        return float(np.mean((np.abs(points - centres) <= sizes / 2).all(axis=-1) | unlabelled))

    # Keypoints lie in their box. A polygon's later points may too, when its first two are taken
    # for a centre and a size; but then so does that size, which is the first point's neighbour.
    return share_inside(rest.reshape(len(rest), -1, 2)) >= 0.9 and share_inside(sizes) < 0.75


def _corners(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The top left and the bottom right of a box or a polygon."""
    if len(values) < BOX_VALUES or len(values) % 2:
        raise Error("expected class, x, y, width and height, or a class and a polygon's points")
    if not ((values > -1) & (values < 2)).all():
        raise Error("a box is given in fractions of the photo's size")
    points = values.reshape(-1, 2)
    if len(values) == BOX_VALUES:
        centre, size = points
        points = np.array([centre - size / 2, centre + size / 2])
    return np.array([points.min(axis=0), points.max(axis=0)])
