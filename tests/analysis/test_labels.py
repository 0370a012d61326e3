import json

import numpy as np
import pytest
from PIL import Image

from litenpu.analysis.evaluation.labels import read_boxes, read_classes
from litenpu.analysis.evaluation.truth import Truth
from litenpu.errors import Error

NAMES = ("dog", "cat", "hen")


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (200, 100)).save(path)
    return path


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


@pytest.mark.parametrize(
    ("place", "source"), [("images/val", None), ("labels/val", None), ("other", "other")]
)
@pytest.mark.parametrize(
    "line",
    [
        "1 0.5 0.25 0.25 0.5",
        "\ufeff1.0\t0.5 .25  0.25 5e-1 \r\n\r\n",
        "1 0.375 0.5 0.5 0 0.625 0.5",
        "1 0.375 0 0.625 0 0.625 0.5 0.375 0.5",
        "1 0.5 0 0.625 0.25 0.6 0.5 0.4 0.5 0.375 0.25",
        "1 0.5 0.25 0.25 0.5 0.45 0.1 2 0 0 0",
        "1 0.5 0.25 0.25 0.5 0.45 0.1 0.55 0.1 0.5 0.2 0.45 0.4 -1 -1",
    ],
    ids=["box", "windows", "triangle", "rectangle", "pentagon", "pose", "landmarks"],
)
def test_yolo_text(tmp_path, place, source, line):
    labelled, empty = (photo(tmp_path / "images/val" / name) for name in ("a.1.JPG", "b.png"))
    text(tmp_path / place / "a.1.txt", line)
    found = read_boxes(labelled.parent, source and tmp_path / source, 3, NAMES)
    assert found == {labelled: [Truth(1, (75, 0, 125, 50))], empty: []}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.1", "a.txt:1: expected class"),
        ("\n3 0.5 0.5 0.1 0.1", "a.txt:2: the model's classes are 0 to 2"),
        ("0 50 50 10 10", "fractions"),
        ("0 0.5 0.5 0.1 0.1 0.9", "a.txt:1: expected class"),
        ("0,0.5,0.5,0.1,0.1", "a.txt:1: expected numbers"),
        ("0 10 10 50 10 50 50", "fractions"),
        ("0 nan 0.5 0.1 0.1", "fractions"),
        (None, "found no labels"),
    ],
)
def test_bad_yolo_text(tmp_path, line, message):
    photo(tmp_path / "a.png")
    if line:
        text(tmp_path / "a.txt", line)
    with pytest.raises(Error, match=message):
        read_boxes(tmp_path, None, 3, NAMES)


@pytest.mark.parametrize("points", [3, 4, 5, 7, 16])
@pytest.mark.parametrize("radius", [0.02, 0.2])
def test_polygons_of_equal_length_are_not_taken_for_keypoints(tmp_path, points, radius):
    rng = np.random.default_rng(points)
    angles = 2 * np.pi * (np.arange(points) / points + rng.random((20, 1)))
    polygons = rng.uniform(0.2, 0.8, (20, 1, 2)) + radius * np.dstack(
        [np.cos(angles), np.sin(angles)]
    )
    np.savetxt(tmp_path / "a.txt", np.c_[np.zeros(20), polygons.reshape(20, -1)])
    (found,) = read_boxes(photo(tmp_path / "a.png"), None, 3, NAMES).values()
    wanted = np.c_[polygons.min(axis=1), polygons.max(axis=1)] * (200, 100, 200, 100)
    np.testing.assert_allclose([truth.box for truth in found], wanted)


def one_box(folder, categories=NAMES, first_id=1, names=NAMES, classes=3, **image):
    """What is read from a COCO file with one box, of the category whose id is 2."""
    coco = {
        "images": [{"id": 7, "file_name": "a.png", **image}],
        "categories": [{"id": key, "name": name} for key, name in enumerate(categories, first_id)],
        "annotations": [{"image_id": 7, "category_id": 2, "bbox": [10, 20, 30, 40]}],
    }
    return read_boxes(folder, text(folder / "coco.json", json.dumps(coco)), classes, names)


@pytest.mark.parametrize(
    ("width", "height", "box"),
    [
        (200, 100, (10, 20, 40, 60)),
        (800, 400, (2.5, 5, 10, 15)),
        ("100", "100", (20, 20, 80, 60)),
        (0, None, (10, 20, 40, 60)),
    ],
)
def test_coco_boxes_follow_a_resized_photo(tmp_path, width, height, box):
    path = photo(tmp_path / "a.png")
    assert one_box(tmp_path, width=width, height=height) == {path: [Truth(1, box)]}


def test_a_photo_that_was_turned_after_labelling_is_refused(tmp_path):
    photo(tmp_path / "a.png")
    with pytest.raises(Error, match="at 301x600, but it is 200x100: it is turned"):
        one_box(tmp_path, width=301, height=600)


@pytest.mark.parametrize("names", [NAMES, ("a", "b", "c"), ()])
@pytest.mark.parametrize("whole", ["animals", "cat"])
def test_roboflows_category_for_the_whole_set_is_passed_over(tmp_path, names, whole):
    assert one_box(tmp_path, (whole, *NAMES), 0, names) == one_box(tmp_path)


def test_a_category_0_without_boxes_counts_if_the_model_has_it(tmp_path):
    ((truth,),) = one_box(tmp_path, NAMES, 0, names=()).values()
    assert truth.class_index == 2


@pytest.mark.parametrize(
    "name", ["x\\a.png", ".\\x\\a.png", "val/x/a.png", "D:\\set\\val\\x\\a.png"]
)
def test_coco_paths_of_another_machine_are_followed(tmp_path, name):
    path = photo(tmp_path / "val/x/a.png")
    assert list(one_box(tmp_path / "val", file_name=name)) == [path]


def test_a_photo_of_another_folder_is_not_taken_for_its_namesake(tmp_path):
    photo(tmp_path / "val/a.png")
    with pytest.raises(Error, match=r"cannot read .*val/train/a\.png"):
        one_box(tmp_path / "val", file_name="train\\a.png", width=200, height=100)


@pytest.mark.parametrize(("names", "index"), [(NAMES, 1), (("feline", "canine"), 0), ((), 0)])
def test_coco_classes_match_by_name_or_in_order(tmp_path, names, index):
    coco = {
        "images": [{"id": 7, "file_name": "a.png"}, {"id": 8, "file_name": "b.png"}],
        "categories": [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": 17, "bbox": [1, 2, 3, 4], "iscrowd": 1}],
    }
    source = text(tmp_path / "coco.json", json.dumps(coco))
    assert read_boxes(tmp_path, source, len(names) or 2, names) == {
        tmp_path / "a.png": [Truth(index, (1, 2, 4, 6), ignored=True)],
        tmp_path / "b.png": [],
    }


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"categories": [], "annotations": [{}]}'])
def test_bad_coco(tmp_path, content):
    with pytest.raises(Error, match="is not a COCO file"):
        read_boxes(tmp_path, text(tmp_path / "coco.json", content), 3, NAMES)


@pytest.mark.parametrize(
    ("folders", "indices"),
    [(["cat", "hen"], [1, 2]), (["02", "0"], [2, 0]), (["n3", "n1", "n2"], [2, 0, 1])],
)
def test_class_folders(tmp_path, folders, indices):
    photos = [photo(tmp_path / folder / "a.png") for folder in folders]
    assert read_classes(tmp_path, 3, NAMES) == dict(zip(photos, indices, strict=True))


@pytest.mark.parametrize(("place", "message"), [("fox", "none of them 'fox'"), (".", "no class")])
def test_bad_class_folders(tmp_path, place, message):
    photo(tmp_path / place / "a.png")
    with pytest.raises(Error, match=message):
        read_classes(tmp_path, 3, NAMES)


def test_one_misspelt_folder_does_not_shuffle_the_classes(tmp_path):
    for folder in ("cat", "dog", "hens"):
        photo(tmp_path / folder / "a.png")
    with pytest.raises(Error, match="'cat' is number 0 there and 1 in the model"):
        read_classes(tmp_path, 3, NAMES)
