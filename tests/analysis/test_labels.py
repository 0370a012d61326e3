import json

import pytest
from PIL import Image

from litenpu.analysis.evaluation.labels import Truth, read_boxes, read_classes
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
@pytest.mark.parametrize("line", ["1 0.5 0.25 0.25 0.5", "\ufeff1.0\t0.5 .25  0.25 5e-1 \r\n\r\n"])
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
