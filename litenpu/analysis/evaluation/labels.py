"""Reads labelled photos: COCO, YOLO text, and a folder for each class."""

from collections.abc import Sequence
from pathlib import Path

from litenpu.analysis.evaluation.coco import read_coco
from litenpu.analysis.evaluation.truth import Truth, class_indices
from litenpu.analysis.evaluation.yolo import read_yolo
from litenpu.errors import Error
from litenpu.vision.images import find_images


def is_coco(source: Path | None) -> bool:
    return bool(source and not source.is_dir())


def read_boxes(
    folder: Path, source: Path | None, classes: int, names: Sequence[str]
) -> dict[Path, list[Truth]]:
    """The objects in each photo, from a COCO file or from YOLO text files."""
    if source and is_coco(source):
        return read_coco(folder, source, classes, names)
    return read_yolo(folder, source, classes)


def read_classes(folder: Path, classes: int, names: Sequence[str]) -> dict[Path, int]:
    """The class of each photo, from the subfolder that it lies in."""
    found = {}
    for photo in find_images([folder], recursive=True):
        if folder in (photo, photo.parent):
            raise Error(f"{photo} has no class: a classifier's photos lie in one folder a class")
        found[photo] = photo.relative_to(folder).parts[0]
    indices = class_indices(sorted(set(found.values())), classes, names, folder)
    return {photo: indices[name] for photo, name in found.items()}
