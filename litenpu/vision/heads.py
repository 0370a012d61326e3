"""How a model's outputs become boxes or ranked classes. The firmware and the host both read this.

A head names the accelerator's own output tensors, before the host tail: they hold logits, shaped
(channels, height, width). Below, σ is the logistic function, `t` are a cell's box channels, and
`cell` is its (column, row).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

SCORE_THRESHOLD = 0.5
IOU_THRESHOLD = 0.4
RANKED_CLASSES = 5

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2."""


class HeadKind(IntEnum):
    NONE = 0
    """Only tensors come out."""
    CLASSIFIER = 1
    """Scores are the softmax of `Head.logits`, a map of one pixel."""
    YOLOV2 = 2
    """As YOLOV3, with a softmax over the classes in place of σ."""
    YOLOV3 = 3
    """centre = (cell + 0.5 + (σ(t0, t1) − 0.5) × scale_xy) × stride; size = exp(t2, t3) × anchor;
    score = σ(objectness) × σ(class). YOLOv4 too."""
    YOLOV5 = 4
    """As YOLOV3 (its `scale_xy` is 2), with size = (2 σ(t2, t3))² × anchor."""
    YOLOX = 5
    """centre = (cell + (t0, t1)) × stride; size = exp(t2, t3) × stride;
    score = σ(objectness) × σ(class)."""
    YUNET = 6
    """As YOLOX, with the square root of its score."""
    YOLOV8 = 7
    """The distances from (cell + 0.5) to the left, top, right and bottom, in strides, are each the
    expected index under a softmax of `Head.bins` channels; score = σ(class)."""


@dataclass(frozen=True)
class Channels:
    """Consecutive channels of an output tensor, from `first` on."""

    tensor: str
    first: int = 0


@dataclass(frozen=True, kw_only=True)
class Grid:
    """One candidate box in each cell of a map. A map with three anchors makes three grids.

    Pairs are (x, y), in pixels of the model's input.
    """

    box: Channels
    objectness: Channels | None
    classes: Channels
    stride: tuple[float, float]
    anchor: tuple[float, float] = (0.0, 0.0)
    scale_xy: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Head:
    """A cell offers its best class, if that scores `score_threshold` or more. From the best score
    down, a box is dropped if its IoU with a kept box of its class exceeds `iou_threshold`."""

    kind: HeadKind = HeadKind.NONE
    classes: int = 0
    grids: tuple[Grid, ...] = ()
    logits: Channels | None = None
    bins: int = 1
    score_threshold: float = SCORE_THRESHOLD
    iou_threshold: float = IOU_THRESHOLD

    @property
    def detects(self) -> bool:
        return self.kind not in (HeadKind.NONE, HeadKind.CLASSIFIER)

    @property
    def tensors(self) -> set[str]:
        """The maps that it reads."""
        parts = [part for g in self.grids for part in (g.box, g.objectness, g.classes)]
        return {part.tensor for part in (self.logits, *parts) if part}

    def score_channels(self) -> Iterator[tuple[Channels, int]]:
        """A detector's objectness and class logits, each with its number of channels."""
        for grid in self.grids:
            if grid.objectness:
                yield grid.objectness, 1
            yield grid.classes, self.classes


@dataclass(frozen=True)
class Detection:
    class_index: int
    score: float
    box: Box


@dataclass(frozen=True)
class Classification:
    class_index: int
    score: float


def label_of(class_index: int, labels: Sequence[str]) -> str:
    return labels[class_index] if labels else str(class_index)


def anchor_grids(
    tensor: str,
    anchors: list[tuple[float, float]],
    classes: int,
    stride: tuple[float, float],
    scale_xy: float = 1.0,
) -> list[Grid]:
    """The grids of a map that holds box, objectness and classes for each anchor in turn."""
    return [
        Grid(
            box=Channels(tensor, first),
            objectness=Channels(tensor, first + 4),
            classes=Channels(tensor, first + 5),
            stride=stride,
            anchor=anchor,
            scale_xy=scale_xy,
        )
        for index, anchor in enumerate(anchors)
        for first in [index * (classes + 5)]
    ]
