"""COCO's own average precision, from its own library."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from litenpu.analysis.evaluation.truth import Truth
from litenpu.vision.heads import Detection


def coco_precision(
    truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]
) -> float:
    """The mean over the IoU thresholds from 0.5 to 0.95. Both go photo by photo."""
    from pycocotools.cocoeval import COCOeval  # Slow to import.

    classes = {truth.class_index for photo in truths for truth in photo}
    with redirect_stdout(io.StringIO()):  # It reports each step.
        evaluation = COCOeval(_data_set(truths, classes), _data_set(detections, classes), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def _data_set(photos: Sequence[Sequence[Truth | Detection]], classes: set[int]) -> Any:
    from pycocotools.coco import COCO

    annotations: list[dict[str, Any]] = []
    for index, photo in enumerate(photos):
        for each in photo:
            x1, y1, x2, y2 = map(float, each.box)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index,
                    "category_id": each.class_index,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": isinstance(each, Truth) and each.ignored,
                    "score": each.score if isinstance(each, Detection) else 1.0,
                }
            )
    data_set = COCO()
    data_set.dataset = {
        "images": [{"id": index} for index in range(len(photos))],
        "categories": [{"id": index} for index in classes],
        "annotations": annotations,
    }
    data_set.createIndex()
    return data_set
