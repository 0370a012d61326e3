"""Boxes from a COCO file."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from litenpu.analysis.evaluation.truth import Truth, class_indices
from litenpu.errors import Error
from litenpu.util.files import read_text
from litenpu.vision.images import load_image

Record = dict[str, Any]


def read_coco(
    folder: Path, source: Path, classes: int, names: Sequence[str]
) -> dict[Path, list[Truth]]:
    try:
        coco = json.loads(read_text(source))
        indices = _categories(coco, classes, names, source)
        annotations = defaultdict(list)
        for entry in coco["annotations"]:
            annotations[str(entry["image_id"])].append(entry)
        found = {}
        for image in coco["images"]:
            photo = _locate(folder, str(image["file_name"]))
            if photo in found:
                raise Error(f"{source} lists {photo} twice")
            zoom = _zoom(photo, image, source)
            found[photo] = [_truth(entry, indices, zoom) for entry in annotations[str(image["id"])]]
        return found
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Error(f"{source} is not a COCO file of boxes: {problem}") from error


def _categories(coco: Record, classes: int, names: Sequence[str], source: Path) -> dict[int, int]:
    """The model's class for the id of each category."""
    given = dict(
        sorted((int(entry["id"]), str(entry["name"]).strip()) for entry in coco["categories"])
    )
    used = {int(entry["category_id"]) for entry in coco["annotations"]}
    if strangers := used - given.keys():
        raise Error(f"{source} has boxes of category {min(strangers)}, which it does not list")
    if all(given[key] in names for key in used):
        given = {key: given[key] for key in used}
    elif 0 not in used and len(given) != classes:
        given.pop(0, None)  # Roboflow's name for the whole set, or others' background.
    indices = class_indices(list(given.values()), classes, names, source)
    return {key: indices[name] for key, name in given.items()}


def _locate(folder: Path, name: str) -> Path:
    """`name` may come from Windows, and may start above `folder`, on another machine too."""
    path = Path(name.replace("\\", "/"))
    own_name = folder.resolve().name
    tails = [path.parts[at + 1 :] for at, part in enumerate(path.parts) if part == own_name]
    places = [folder / name, folder / path, *(folder.joinpath(*tail) for tail in tails)]
    return next(filter(Path.is_file, places), folder / path)


def _zoom(photo: Path, image: Record, source: Path) -> tuple[float, float]:
    """By how much a photo's width and height have grown since it was labelled."""
    width, height = (float(image.get(side) or 0) for side in ("width", "height"))
    if not (width > 0 and height > 0):
        return 1, 1
    across, down = load_image(photo).size

    def is_shaped(x: int, y: int) -> bool:
        """Like the labelled photo, but for rounding."""
        return abs(x * height - y * width) <= max(width, height)

    if is_shaped(down, across) and not is_shaped(across, down):
        raise Error(
            f"{source} labels {photo} at {width:g}x{height:g}, but it is {across}x{down}: it is "
            "turned, perhaps by its EXIF data. Save it the way up that it was labelled"
        )
    return across / width, down / height


def _truth(entry: Record, indices: dict[int, int], zoom: tuple[float, float]) -> Truth:
    x, y, width, height = map(float, entry["bbox"])
    if not math.isfinite(x + y + width + height):
        raise ValueError(f"a box is {entry['bbox']}")
    x1, x2 = sorted(zoom[0] * side for side in (x, x + width))
    y1, y2 = sorted(zoom[1] * side for side in (y, y + height))
    crowd = bool(int(entry.get("iscrowd") or 0))
    return Truth(indices[int(entry["category_id"])], (x1, y1, x2, y2), crowd)
