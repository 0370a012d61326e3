"""Reads labelled photos: COCO, YOLO text, and a folder for each class."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from litenpu.errors import Error
from litenpu.util.files import read_text
from litenpu.vision.heads import Box
from litenpu.vision.images import find_images, load_image


@dataclass(frozen=True)
class Truth:
    """An object in a photo, in the photo's own pixels."""

    class_index: int
    box: Box
    ignored: bool = False
    """It need not be found, and finding it is no mistake."""


def read_boxes(
    folder: Path, source: Path | None, classes: int, names: Sequence[str]
) -> dict[Path, list[Truth]]:
    """The objects in each photo, from a COCO file or from YOLO text files."""
    if source and not source.is_dir():
        return _read_coco(folder, source, classes, names)
    photos = find_images([folder], recursive=True)
    files = {photo: _yolo_file(photo, folder, source) for photo in photos}
    if not any(file.exists() for file in files.values()):
        raise Error(f"found no labels for the photos in {folder}, such as {files[photos[0]]}")
    return {photo: _read_yolo(photo, file, classes) for photo, file in files.items()}


def read_classes(folder: Path, classes: int, names: Sequence[str]) -> dict[Path, int]:
    """The class of each photo, from the subfolder that it lies in."""
    found = {}
    for photo in find_images([folder], recursive=True):
        if folder in (photo, photo.parent):
            raise Error(f"{photo} has no class: a classifier's photos lie in one folder a class")
        found[photo] = photo.relative_to(folder).parts[0]
    indices = _class_indices(sorted(set(found.values())), classes, names, folder)
    return {photo: indices[name] for photo, name in found.items()}


def _class_indices(
    given: list[str], classes: int, names: Sequence[str], source: Path
) -> dict[str, int]:
    """Matches classes to the model's: by name, else by number, else in order if all are there."""
    if set(given) <= set(names):
        return {name: names.index(name) for name in given}
    if all(name.isdecimal() and int(name) < classes for name in given):
        return {name: int(name) for name in given}
    if len(given) == classes:
        for index, name in enumerate(given):
            if name in names and names[index] != name:
                raise Error(
                    f"{source} names some classes as the model does not, and in another order: "
                    f"{name!r} is number {index} there and {names.index(name)} in the model"
                )
        return {name: index for index, name in enumerate(given)}
    stranger = next(name for name in given if name not in names)
    raise Error(
        f"{source} has {len(given)} classes and the model {classes}, none of them {stranger!r}"
    )


def _read_coco(
    folder: Path, source: Path, classes: int, names: Sequence[str]
) -> dict[Path, list[Truth]]:
    try:
        coco = json.loads(read_text(source))
        categories = dict(sorted((entry["id"], str(entry["name"])) for entry in coco["categories"]))
        indices = _class_indices(list(categories.values()), classes, names, source)
        objects = defaultdict(list)
        for entry in coco["annotations"]:
            x, y, width, height = map(float, entry["bbox"])
            index = indices[categories[entry["category_id"]]]
            box = x, y, x + width, y + height
            objects[entry["image_id"]].append(Truth(index, box, bool(entry.get("iscrowd"))))
        return {folder / image["file_name"]: objects[image["id"]] for image in coco["images"]}
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Error(f"{source} is not a COCO file of boxes: {problem}") from error


def _yolo_file(photo: Path, folder: Path, source: Path | None) -> Path:
    """In `source`; else beside the photo, or in the `labels` that mirrors its `images` folder."""
    beside = photo.with_suffix(".txt")
    if source:
        return source / beside.relative_to(folder if folder.is_dir() else folder.parent)
    for parent in beside.absolute().parents:
        if parent.name == "images" and not beside.exists():
            return parent.with_name("labels") / beside.absolute().relative_to(parent)
    return beside


def _read_yolo(photo: Path, file: Path, classes: int) -> list[Truth]:
    """A photo without a file has no objects."""
    if not file.exists():
        return []
    size = load_image(photo).size
    objects = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, x, y, width, height = map(float, line.split())
        except ValueError as error:
            raise Error(f"{file}:{number}: expected class, x, y, width and height") from error
        if not (index.is_integer() and 0 <= index < classes):
            raise Error(f"{file}:{number}: the model's classes are 0 to {classes - 1}")
        if not all(-1 < value < 2 for value in (x, y, width, height)):
            raise Error(f"{file}:{number}: a box is given in fractions of the photo's size")
        corners = np.outer([-0.5, 0.5], (width, height)) + np.array([x, y])
        objects.append(Truth(int(index), tuple((corners * size).ravel().tolist())))
    return objects
