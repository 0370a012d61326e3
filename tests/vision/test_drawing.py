import numpy as np
from PIL import Image

from litenpu.vision.drawing import draw_boxes
from litenpu.vision.heads import Detection

BLACK = Image.new("RGB", (300, 300))


def drawn(boxes, label="face"):
    found = [Detection(class_index=0, score=0.9, box=box) for box in boxes]
    return np.asarray(draw_boxes(BLACK, found, [label]))


def test_captions_hide_no_face_in_a_crowd():
    corners = [(x, y) for x in range(50, 200, 20) for y in range(50, 200, 20)]
    painted = drawn([(x, y, x + 12, y + 12) for x, y in corners])
    assert not any(painted[y + 3 : y + 9, x + 3 : x + 9].any() for x, y in corners)
    assert painted[:50].any(), "the top row has room for captions"


def test_accented_letters_are_not_all_one_blank():
    assert (drawn([(50, 50, 99, 99)], "é") != drawn([(50, 50, 99, 99)], "è")).any()
