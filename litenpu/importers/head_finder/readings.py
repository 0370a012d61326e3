"""The ways in which the shapes of a model's last maps allow a kind of head to read them."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from litenpu.ir.float_graph import Network
from litenpu.vision.heads import Channels, Grid, Head, HeadKind, anchor_grids

Size = tuple[float, float]
Level = dict[str, int]
"""The maps of one size, with their numbers of channels."""

ANCHORED = (HeadKind.YOLOV2, HeadKind.YOLOV3, HeadKind.YOLOV5)
BINS = 16
"""YOLOv8's bins for a distance."""
MOST_ANCHORS = 16
MOST_MAPS = 6
"""Of one size. The readings of more would be too many to try."""


def levels(network: Network) -> dict[Size, Level]:
    """The outputs by their strides, the finest first."""
    _, height, width = network.shapes[network.input]
    found: dict[Size, Level] = {}
    for tensor in network.outputs:
        channels, rows, columns = network.shapes[tensor]
        found.setdefault((width / columns, height / rows), {})[tensor] = channels
    return dict(sorted(found.items()))


def classifiers(network: Network) -> Iterator[Head]:
    """One for each output that is a vector."""
    for tensor in network.outputs:
        classes, *size = network.shapes[tensor]
        if size == [1, 1] and classes > 1:
            yield Head(kind=HeadKind.CLASSIFIER, classes=classes, logits=Channels(tensor))


def anchored(
    kind: HeadKind, stride: Size, level: Level, anchors: Sequence[Size] | None
) -> Iterator[Head]:
    """Without `anchors`, one for each number of them that divides the map, with sizes of 0."""
    if len(level) > 1:
        return
    ((tensor, channels),) = level.items()
    scale_xy = 2.0 if kind is HeadKind.YOLOV5 else 1.0
    for count in [len(anchors)] if anchors else range(1, MOST_ANCHORS + 1):
        classes = channels // count - 5
        if classes > 0 and channels % count == 0:
            sizes = list(anchors or [(0.0, 0.0)] * count)
            grids = anchor_grids(tensor, sizes, classes, stride, scale_xy)
            yield Head(kind=kind, classes=classes, grids=tuple(grids))


def anchor_free(kind: HeadKind, stride: Size, level: Level) -> Iterator[Head]:
    """Further maps, such as those of landmarks, are left alone."""
    if len(level) > MOST_MAPS:
        return
    if kind is HeadKind.YOLOV8:
        yield from _distributions(stride, level)
    elif len(level) == 1:
        yield from anchored(kind, stride, level, [(0.0, 0.0)])
    else:
        for maps in permutations(level, 3):
            box, objectness, classes = map(Channels, maps)
            if (level[box.tensor], level[objectness.tensor]) == (4, 1):
                grid = Grid(box=box, objectness=objectness, classes=classes, stride=stride)
                yield Head(kind=kind, classes=level[classes.tensor], grids=(grid,))


def _distributions(stride: Size, level: Level) -> Iterator[Head]:
    def reading(box: str, scores: Channels, bins: int) -> Head:
        grid = Grid(box=Channels(box), objectness=None, classes=scores, stride=stride)
        classes = level[scores.tensor] - scores.first
        return Head(kind=HeadKind.YOLOV8, classes=classes, grids=(grid,), bins=bins)

    for tensor, channels in level.items():
        if len(level) == 1 and channels > 4 * BINS:
            yield reading(tensor, Channels(tensor, 4 * BINS), BINS)
    for box, scores in permutations(level, 2):
        if level[box] > 4 and level[box] % 4 == 0:
            yield reading(box, Channels(scores), level[box] // 4)
