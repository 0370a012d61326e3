"""Average precision."""

from collections.abc import Sequence

import numpy as np

from litenpu.analysis.evaluation.truth import Truth
from litenpu.errors import Error
from litenpu.vision.decoding import iou
from litenpu.vision.heads import Detection

MATCH_IOU = 0.5


def average_precision(
    truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]
) -> float:
    """PASCAL VOC's all-point AP, averaged over the classes that occur. Both go photo by photo."""
    counted = [truth.class_index for photo in truths for truth in photo if not truth.ignored]
    if not counted:
        raise Error("the labels hold no objects, so there is no precision to measure")
    judged = [row for photo in zip(truths, detections, strict=True) for row in _judge(*photo)]
    classes, scores, hits = np.reshape(judged, (-1, 3)).T
    return float(
        np.mean(
            [
                _area(scores[classes == index], hits[classes == index], count)
                for index, count in zip(*np.unique(counted, return_counts=True), strict=True)
            ]
        )
    )


def _judge(truths: Sequence[Truth], found: Sequence[Detection]) -> list[tuple[int, float, bool]]:
    """The class and score of each detection that counts, and whether it finds a new object."""
    boxes = np.reshape([truth.box for truth in truths], (-1, 4))
    classes = np.array([truth.class_index for truth in truths])
    judged, taken = [], set()
    for detection in sorted(found, key=lambda each: -each.score):
        overlaps = iou(np.array(detection.box), boxes) * (classes == detection.class_index)
        hit = False
        if overlaps.max(initial=0) >= MATCH_IOU:
            best = int(overlaps.argmax())
            if truths[best].ignored:
                continue
            hit = best not in taken
            taken.add(best)
        judged.append((detection.class_index, detection.score, hit))
    return judged


def _area(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """Equal scores, which int8 often gives, enter together: the photos' order must not matter."""
    _, level, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    found = np.bincount(level, hits)
    precision = found.cumsum() / sizes.cumsum()
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ found / objects)
