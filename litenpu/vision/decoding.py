"""The heads of `litenpu.vision.heads` in floating point, for backends that have no firmware."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from litenpu.vision.heads import (
    RANKED_CLASSES,
    Channels,
    Classification,
    Detection,
    Grid,
    Head,
    HeadKind,
)

Reals = NDArray[np.float64]
Maps = Mapping[str, NDArray[np.float32]]

LARGEST_EXPONENT = 20.0
"""Boxes grow far past any photo before this, and their areas stay finite."""


def sigmoid(x: Reals) -> Reals:
    return 0.5 + 0.5 * np.tanh(x / 2)


def softmax(x: Reals, axis: int = 0) -> Reals:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def classify(head: Head, maps: Maps) -> tuple[Classification, ...]:
    """The best classes, best first."""
    assert head.logits
    logits = take(maps, head.logits, head.classes).ravel()
    scores = softmax(logits)
    best = np.argsort(-logits, kind="stable")[:RANKED_CLASSES]
    return tuple(Classification(int(index), float(scores[index])) for index in best)


def detect(head: Head, maps: Maps) -> tuple[Detection, ...]:
    """The boxes that survive suppression, best first, in pixels of the model's input."""
    found = [_candidates(head, grid, maps) for grid in head.grids]
    classes, scores, boxes = (np.concatenate(column) for column in zip(*found, strict=True))
    return tuple(
        Detection(int(classes[index]), float(scores[index]), tuple(boxes[index].tolist()))
        for index in suppress(classes, scores, boxes, head.iou_threshold)
    )


def iou(box: Reals, boxes: Reals) -> Reals:
    """Intersection over union; the last axis holds x1, y1, x2, y2, and the others broadcast."""
    sides = np.minimum(box[..., 2:], boxes[..., 2:]) - np.maximum(box[..., :2], boxes[..., :2])
    shared = sides.clip(0).prod(-1)
    first, second = ((each[..., 2:] - each[..., :2]).prod(-1) for each in (box, boxes))
    return shared / np.maximum(first + second - shared, np.finfo(np.float64).tiny)


def suppress(classes: NDArray, scores: Reals, boxes: Reals, threshold: float) -> list[int]:
    """The indices of the boxes to keep, best first."""
    kept = []
    rest = np.argsort(-scores, kind="stable")
    while len(rest):
        best, rest = rest[0], rest[1:]
        kept.append(int(best))
        rest = rest[(classes[rest] != classes[best]) | (iou(boxes[best], boxes[rest]) <= threshold)]
    return kept


def take(maps: Maps, channels: Channels, count: int) -> Reals:
    return maps[channels.tensor][channels.first : channels.first + count].astype(np.float64)


def class_probabilities(kind: HeadKind, logits: Reals) -> Reals:
    return softmax(logits) if kind is HeadKind.YOLOV2 else sigmoid(logits)


def scores_of(kind: HeadKind, grid: Grid, maps: Maps, probabilities: Reals) -> Reals:
    """From the probabilities of one class or more, in every cell."""
    if grid.objectness:
        probabilities = probabilities * sigmoid(take(maps, grid.objectness, 1)[0])
    return np.sqrt(probabilities) if kind is HeadKind.YUNET else probabilities


def _candidates(head: Head, grid: Grid, maps: Maps) -> tuple[NDArray, Reals, Reals]:
    """The class, score and box of each cell that scores enough."""
    logits = take(maps, grid.classes, head.classes)
    scores = scores_of(head.kind, grid, maps, class_probabilities(head.kind, logits).max(0))
    rows, columns = np.nonzero(scores >= head.score_threshold)
    values = take(maps, grid.box, 4 * head.bins)[:, rows, columns].T
    boxes = boxes_of(head, grid, values, np.stack([columns, rows], 1))
    return logits[:, rows, columns].argmax(0), scores[rows, columns], boxes


def distances(values: Reals, bins: int) -> Reals:
    """In strides, from a row of YOLOv8's box channels for each cell."""
    return softmax(values.reshape(-1, 4, bins), 2) @ np.arange(bins)


def boxes_of(head: Head, grid: Grid, values: Reals, cells: NDArray) -> Reals:
    """One box for each row of `values` and `cells`."""
    stride = np.array(grid.stride)
    if head.kind is HeadKind.YOLOV8:
        reach = distances(values, head.bins)
        corners = cells + 0.5 - reach[:, :2], cells + 0.5 + reach[:, 2:]
        return np.hstack([corner * stride for corner in corners])
    offset, size = np.hsplit(box_terms(head.kind, grid, values.T).T, 2)
    centre = cells * stride + offset
    return np.hstack([centre - size / 2, centre + size / 2])


def box_terms(kind: HeadKind, grid: Grid, values: Reals) -> Reals:
    """From a row for each box channel, in pixels: the centre's offset from its cell, then the size.

    Each row follows from its own channel alone, so the firmware can look it up.
    """
    stride, anchor = (np.array(pair)[:, None] for pair in (grid.stride, grid.anchor))
    offset, growth = values[:2], np.exp(np.minimum(values[2:], LARGEST_EXPONENT))
    if kind in (HeadKind.YOLOX, HeadKind.YUNET):
        return np.vstack([offset * stride, growth * stride])
    if kind is HeadKind.YOLOV5:
        growth = (2 * sigmoid(values[2:])) ** 2
    return np.vstack([(0.5 + (sigmoid(offset) - 0.5) * grid.scale_xy) * stride, growth * anchor])
