"""Finds a head of a given kind among the maps that a model's accelerator part delivers."""

from collections.abc import Sequence
from math import prod

import numpy as np

from litenpu.errors import Error
from litenpu.ir.float_graph import Network
from litenpu.ir.model import Model
from litenpu.ir.model_io import Interface
from litenpu.vision.decoding import softmax
from litenpu.vision.heads import Channels, Grid, Head, HeadKind, anchor_grids

Size = tuple[float, float]
Level = list[tuple[str, int]]
"""The maps of one size, each with its number of channels."""

BINS = 16
"""YOLOv8's bins for a distance, where one map holds both the distances and the classes."""
_ANCHORED = (HeadKind.YOLOV2, HeadKind.YOLOV3, HeadKind.YOLOV5)


def head_of(model: Model, kind: HeadKind, anchors: Sequence[Size] | None = None) -> Head:
    """`anchors` are widths and heights in input pixels, those of the finest map first."""
    if kind is model.head.kind and not anchors:
        return model.head
    if anchors and kind not in _ANCHORED:
        raise Error(f"a {kind.name.lower()} head has no anchors")
    if kind is HeadKind.NONE:
        return Head()
    levels = _levels(model)
    if kind is HeadKind.CLASSIFIER:
        head = classifier(model.network)
    elif kind in _ANCHORED:
        own = model.head.grids if kind is model.head.kind else ()
        head = _anchored(kind, levels, anchors or _anchors_in_tail(model, levels), own)
    else:
        head = _anchor_free(kind, levels)
    if not head:
        shapes = ", ".join(
            "×".join(map(str, model.network.shapes[t])) for t in model.network.outputs
        )
        given = f" with {len(anchors)} anchors" if anchors else ""
        raise Error(f"the model's last maps are {shapes}: no {kind.name.lower()} head{given}")
    return head


def _levels(model: Model) -> dict[Size, Level]:
    """The outputs by their strides, the finest first."""
    _, height, width = model.network.shapes[model.network.input]
    levels: dict[Size, Level] = {}
    for tensor in model.network.outputs:
        channels, rows, columns = model.network.shapes[tensor]
        levels.setdefault((width / columns, height / rows), []).append((tensor, channels))
    return dict(sorted(levels.items()))


def classifier(network: Network) -> Head | None:
    """The head that ranks the first output, if that is a vector."""
    tensor = network.outputs[0]
    classes, *size = network.shapes[tensor]
    if size != [1, 1] or classes == 1:
        return None
    return Head(kind=HeadKind.CLASSIFIER, classes=classes, logits=Channels(tensor))


def evident_head(network: Network, interface: Interface) -> Head:
    """A classifier, if the model's one output is a vector, its softmax or its best index."""
    head = classifier(network)
    if not head or len(interface.ports) > 1 or len(interface.outputs) > 1:
        return Head()
    logits = np.random.default_rng(0).normal(size=head.classes)
    try:
        maps = {network.outputs[0]: logits.astype(np.float32)[:, None, None]}
        (found,) = map(np.ravel, interface.results(maps).values())
    except Error:  # The tail takes only some values.
        return Head()
    scores = softmax(logits)
    readings = logits, scores, np.log(scores), np.array([logits.argmax()])
    agrees = any(found.shape == x.shape and np.allclose(found, x, 1e-3, 1e-6) for x in readings)
    return head if agrees else Head()


def _anchored(
    kind: HeadKind, levels: dict[Size, Level], anchors: Sequence[Size], replaced: Sequence[Grid]
) -> Head | None:
    """The maps keep the `scale_xy` of the grids that these replace."""
    scales = {grid.box.tensor: grid.scale_xy for grid in replaced}
    each, spare = divmod(len(anchors), len(levels))
    widths = {channels for level in levels.values() for _, channels in level}
    if spare or len(widths) > 1 or any(len(level) > 1 for level in levels.values()):
        return None
    classes = min(widths) // each - 5
    if classes < 1 or min(widths) % each:
        return None
    grids = []
    for index, (stride, [(tensor, _)]) in enumerate(levels.items()):
        own = list(anchors[index * each : (index + 1) * each])
        scale_xy = scales.get(tensor, 2.0 if kind is HeadKind.YOLOV5 else 1.0)
        grids += anchor_grids(tensor, own, classes, stride, scale_xy)
    return Head(kind=kind, classes=classes, grids=tuple(grids))


def _anchors_in_tail(model: Model, levels: dict[Size, Level]) -> list[Size]:
    """A tail that decodes rows of (x, y, width, height, …) turns zeros into the anchors."""
    shapes = {tensor: model.network.shapes[tensor] for tensor in model.network.outputs}
    zeros = {tensor: np.zeros(shape, np.float32) for tensor, shape in shapes.items()}
    decoded = next(iter(model.interface.results(zeros).values()))
    rows = decoded.reshape(-1, decoded.shape[-1] if decoded.size and decoded.ndim else 1)
    each, spare = divmod(len(rows), sum(prod(shape[1:]) for shape in shapes.values()))
    found: dict[str, list[Size]] = {}
    if each and not spare and rows.shape[1] > 5:
        for stride, tensor in ((s, t) for t in shapes for s in levels if t in dict(levels[s])):
            own, rows = np.split(rows, [each * prod(shapes[tensor][1:])])
            boxes = own.reshape(each, -1, own.shape[1])
            centred = np.allclose(boxes[:, 0, :2], np.divide(stride, 2))
            if centred and np.allclose(boxes[:, :, 2:4], boxes[:, :1, 2:4]):
                found[tensor] = [(float(w), float(h)) for w, h in boxes[:, 0, 2:4]]
    if len(found) != len(shapes):
        raise Error("the model does not decode its own boxes, so its anchors must be given")
    return [anchor for level in levels.values() for anchor in found[level[0][0]]]


def _anchor_free(kind: HeadKind, levels: dict[Size, Level]) -> Head | None:
    read = _distribution_grid if kind is HeadKind.YOLOV8 else _offset_grid
    found = [grid for stride, level in levels.items() if (grid := read(stride, level))]
    if len(found) < len(levels) or len({entry[1:] for entry in found}) > 1:
        return None
    _, classes, bins = found[0]
    return Head(kind=kind, classes=classes, grids=tuple(entry[0] for entry in found), bins=bins)


def _offset_grid(stride: Size, level: Level) -> tuple[Grid, int, int] | None:
    """Box, objectness and classes, in one map or in three; further maps are left alone."""
    if len(level) == 1 and level[0][1] > 5:
        tensor, channels = level[0]
        return anchor_grids(tensor, [(0.0, 0.0)], channels - 5, stride)[0], channels - 5, 1
    maps = dict(level)
    box, objectness = (next((t for t in maps if maps[t] == count), None) for count in (4, 1))
    classes = next((tensor for tensor in maps if tensor not in (box, objectness)), None)
    if not (box and objectness and classes):
        return None
    grid = Grid(
        box=Channels(box), objectness=Channels(objectness), classes=Channels(classes), stride=stride
    )
    return grid, maps[classes], 1


def _distribution_grid(stride: Size, level: Level) -> tuple[Grid, int, int] | None:
    """Distances, then classes, in one map or in two."""
    (box, distances), (scores, classes), first = level[0], level[-1], 0
    if len(level) == 1:
        distances = first = 4 * BINS
    if len(level) > 2 or distances % 4 or distances == 4 or classes <= first:
        return None
    grid = Grid(box=Channels(box), objectness=None, classes=Channels(scores, first), stride=stride)
    return grid, classes - first, distances // 4
