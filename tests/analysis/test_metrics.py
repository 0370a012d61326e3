import pytest

from litenpu.analysis.evaluation.metrics import average_precision
from litenpu.analysis.evaluation.truth import Truth
from litenpu.errors import Error
from litenpu.quantiser.noise import Noise
from litenpu.vision.heads import Detection

A, B, C, ELSEWHERE = ((x, 0, x + 10, 10) for x in (0, 20, 40, 100))


def ranked(*boxes):
    return [Detection(0, 1 / rank, box) for rank, box in enumerate(boxes, 1)]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (ranked(A, B), 1),
        (ranked(), 0),
        (ranked(A), 1 / 2),
        (ranked(A, ELSEWHERE, B), (1 + 2 / 3) / 2),
        (ranked(A, A, B), (1 + 2 / 3) / 2),
        (ranked(ELSEWHERE, A, B), 2 / 3),
        (ranked(C, C, A, B), 1),
        (ranked((0, 0, 10, 5), (20, 0, 30, 4.9)), 1 / 2),
        ([Detection(1, 0.9, A)], 0),
    ],
)
def test_average_precision(found, expected):
    truths = [Truth(0, A), Truth(0, B), Truth(0, C, ignored=True)]
    assert average_precision([truths], [found]) == pytest.approx(expected)


def test_equal_scores_do_not_depend_on_the_order_of_photos():
    truths, found = [[Truth(0, A)], []], [ranked(A), ranked(B)]
    assert average_precision(truths, found) == average_precision(truths[::-1], found[::-1]) == 0.5


def test_classes_count_equally():
    assert average_precision([[Truth(0, A), Truth(1, B), Truth(1, C)]], [ranked(A)]) == 0.5


def test_labels_without_objects_are_refused():
    with pytest.raises(Error, match="no objects"):
        average_precision([[]], [ranked(A)])


@pytest.mark.parametrize(("found", "decibels"), [([30, 40.5], 40), ([30, 40], 150)])
def test_signal_to_noise(found, decibels):
    noise = Noise()
    noise.add([30, 40], found)
    assert noise.decibels == pytest.approx(decibels)
