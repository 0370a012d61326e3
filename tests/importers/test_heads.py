"""Heads found in ONNX detectors must give the boxes that the models' own decoding gives."""

import numpy as np
import pytest

from litenpu import Error, importers
from litenpu.ir.float_eval import Evaluator
from litenpu.vision import decoding
from litenpu.vision.heads import HeadKind
from support.onnx_models import Net, checked, expected

CLASSES, HEIGHT, WIDTH = 3, 32, 48
ANCHORS = {8: [(10, 13), (16, 30)], 16: [(30, 61), (62, 45)]}


def levels(net):
    """For each stride, the largest first: a map of features and its cells, as rows of (x, y)."""
    for stride in (16, 8):
        rows, columns = np.indices((HEIGHT // stride, WIDTH // stride))
        cells = np.stack([columns.ravel(), rows.ravel()], axis=1).astype(np.float32)
        yield stride, net.conv("x", 3, 8, 3, strides=[stride] * 2), cells


def rows_of(net, x, *leading):
    return net.Transpose(
        net.Reshape(x, [1, *leading, -1]),
        perm=[0, *range(1, len(leading)), len(leading) + 1, len(leading)],
    )


def yolov5(net):
    for stride, x, cells in levels(net):
        values = net.Sigmoid(rows_of(net, net.conv(x, 8, 2 * (5 + CLASSES)), 2, 5 + CLASSES))
        xy, wh, scores = net.Split(values, [2, 2, 1 + CLASSES], axis=3, outputs=3)
        xy = net.Mul(net.Add(net.Mul(xy, 2.0), cells - 0.5), float(stride))
        wh = net.Mul(net.Pow(net.Mul(wh, 2.0), 2.0), np.float32(ANCHORS[stride])[:, None])
        yield net.Reshape(net.Concat(xy, wh, scores, axis=3), [1, -1, 5 + CLASSES])


def yolox(net):
    for stride, x, cells in levels(net):
        classes, box, objectness = (net.conv(x, 8, count) for count in (CLASSES, 4, 1))
        joined = net.Concat(box, net.Sigmoid(objectness), net.Sigmoid(classes), axis=1)
        xy, wh, scores = net.Split(
            rows_of(net, joined, 5 + CLASSES), [2, 2, 1 + CLASSES], axis=2, outputs=3
        )
        box = net.Mul(net.Concat(net.Add(xy, cells), net.Exp(wh), axis=2), float(stride))
        yield net.Concat(box, scores, axis=2)


def yolov8(net):
    for stride, x, cells in levels(net):
        bins = net.Transpose(net.Reshape(net.conv(x, 8, 64), [1, 4, 16, -1]), perm=[0, 2, 1, 3])
        distances = net.Conv(net.Softmax(bins, axis=1), np.arange(16.0).reshape(1, 16, 1, 1))
        before, after = net.Split(rows_of(net, distances, 4), axis=2, outputs=2)
        xy = net.Add(net.Div(net.Sub(after, before), 2.0), cells + 0.5)
        box = net.Mul(net.Concat(xy, net.Add(before, after), axis=2), float(stride))
        scores = rows_of(net, net.Sigmoid(net.conv(x, 8, CLASSES)), CLASSES)
        yield net.Concat(box, np.ones((1, len(cells), 1)), scores, axis=2)


def detector(build, folder):
    net = Net(1, 3, HEIGHT, WIDTH)
    return net.save(folder, net.Concat(*build(net), axis=1)), net.samples(1)[0] * 2


@pytest.mark.parametrize("build", [yolov5, yolox, yolov8])
def test_a_head_gives_the_models_own_best_box(build, tmp_path):
    path, x = detector(build, tmp_path)
    model = checked(path)
    head = importers.head_of(model, HeadKind[build.__name__.upper()])
    best = decoding.detect(head, Evaluator(model.network)(x[0]))[0]
    ((rows,),) = expected(path, x).values()
    scores = rows[:, 4:5] * rows[:, 5:]
    row, label = np.unravel_index(scores.argmax(), scores.shape)
    centre, size = rows[row, :2], rows[row, 2:4]
    assert (best.class_index, best.score) == (label, pytest.approx(scores.max(), abs=1e-4))
    assert best.box == pytest.approx([*(centre - size / 2), *(centre + size / 2)], abs=0.01)


def test_given_anchors_go_to_the_finest_map_first(tmp_path):
    model = importers.load(detector(yolov5, tmp_path)[0])
    given = importers.head_of(model, HeadKind.YOLOV5, ANCHORS[8] + ANCHORS[16])
    assert given == importers.head_of(model, HeadKind.YOLOV5)


@pytest.mark.parametrize(
    ("build", "kind", "anchors", "reason"),
    [
        (yolov5, HeadKind.YOLOV5, [(1, 1)] * 6, "16×2×3, 16×4×6: no yolov5 head with 6 anchors"),
        (yolov5, HeadKind.YOLOV8, None, "no yolov8 head"),
        (yolov5, HeadKind.CLASSIFIER, None, "no classifier head"),
        (yolov8, HeadKind.YOLOX, None, "no yolox head"),
        (yolox, HeadKind.YOLOV3, None, "anchors must be given"),
        (yolox, HeadKind.YOLOX, [(1, 1)], "has no anchors"),
    ],
)
def test_a_head_that_does_not_fit_is_refused(build, kind, anchors, reason, tmp_path):
    with pytest.raises(Error, match=reason):
        importers.head_of(importers.load(detector(build, tmp_path)[0]), kind, anchors)
