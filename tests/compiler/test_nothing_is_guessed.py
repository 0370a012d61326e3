"""Preprocessing and heads come from the file or from the user, or the command refuses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import litenpu
from litenpu import Error, Session, compiler
from litenpu.compiler.options import Options
from litenpu.config import CONFIGS
from litenpu.vision.heads import HeadKind
from litenpu.vision.preprocessing import USUAL, Preprocessing
from support.onnx_models import Net, save
from support.user import DETECTOR, overlap, picture

PHOTOS = [picture(seed)[0] for seed in range(3)]
ULTRALYTICS = {"author": "Ultralytics", "imgsz": "[32, 64]", "names": "{1: 'b', 0: 'a'}"}


def vector(folder, ending=lambda net, x: x, bias=(35.0, 170.0), **metadata):
    net = Net(1, 3, 16, 16)
    pooled = net.Flatten(net.GlobalAveragePool(net.conv("x", 3, 4, 3)))
    model = net.model(ending(net, net.Gemm(pooled, net.weights(4, len(bias)) / 10, bias)))
    onnx.helper.set_model_props(model, metadata)
    return save(model, folder)


def described(path, **options):
    return compiler.import_model(path, None, Options(**options))


@pytest.mark.parametrize("more", ["", "--resize letterbox", "--mean 127", "--order bgr"])
@pytest.mark.parametrize(
    "line",
    [
        "compile --calibrate a.png -o x.npu",
        "run a.png --backend float --model",
        "run a.png --backend reference --calibrate a.png --model",
        "eval a.png --layers --calibrate a.png --model",
    ],
)
def test_photos_without_a_preprocessing_are_refused_with_the_list(cli, line, more):
    PHOTOS[0].save("a.png")
    complaint = cli(line, DETECTOR, *more.split()).complaint
    assert "does not say how it takes photos" in complaint
    assert "imagenet, caffe, yolo, yolox, plain" in complaint
    assert not Path("x.npu").exists()


def test_without_photos_a_model_compiles_for_arrays(cli):
    program = litenpu.compile(DETECTOR, [np.random.default_rng(0).random((1, 3, 96, 96))])
    with Session(program, "reference") as session, pytest.raises(Error, match="--preprocess"):
        session.run_image(PHOTOS[0])
    assert "only with --preprocess or --scale" in cli("compile", DETECTOR).out
    assert "letterbox, rgb" in cli("compile --preprocess yolo", DETECTOR).out


def test_options_change_a_usual_preprocessing():
    assert described(DETECTOR, scale=2).preprocessing == Preprocessing(scale=(2,))
    found = described(DETECTOR, preprocess="caffe", resize="stretch").preprocessing
    assert found == Preprocessing(mean=(104, 117, 123), scale=(1,), order="bgr")
    with pytest.raises(Error, match="unknown preprocessing 'keras'; choose from imagenet"):
        described(DETECTOR, preprocess="keras")


def test_imagenets_is_torchvisions():
    pixels = np.uint8([10, 130, 250]).reshape(3, 1, 1)
    wanted = (pixels.ravel() / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(USUAL["imagenet"].normalise(pixels).ravel(), wanted, rtol=1e-5)


@pytest.mark.parametrize(
    ("metadata", "wanted"),
    [
        (ULTRALYTICS | {"task": "classify"}, Preprocessing(resize="cover")),
        (ULTRALYTICS | {"task": "pose"}, Preprocessing(resize="letterbox")),
        (ULTRALYTICS | {"task": "unheard of"}, None),
        ({"task": "detect"}, None),
        ({"stride": "32", "names": "['a', 'b']"}, None),
        ({"Image.BitmapPixelFormat": "Bgr8"}, None),
        (
            {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"},
            Preprocessing(scale=(1,), order="bgr"),
        ),
    ],
)
def test_metadata_gives_the_preprocessing(tmp_path, metadata, wanted):
    assert described(vector(tmp_path, **metadata)).preprocessing == wanted


@pytest.mark.parametrize("names", ["", "print(1)", "{5: 'a', 6: 'b'}", "[" * 9999, "{[]: 1}"])
def test_metadata_that_cannot_be_read_gives_no_labels(tmp_path, names):
    model = described(vector(tmp_path, **ULTRALYTICS | {"task": "classify", "names": names}))
    assert (model.head.kind, model.labels) == (HeadKind.CLASSIFIER, ())


def test_ultralytics_metadata_gives_the_size_the_head_and_the_labels(tmp_path):
    net = Net("batch", 3, "height", "width")
    x = net.conv("x", 3, 8, 3, strides=[8, 8])
    model = net.model(net.conv(x, 8, 2), net.conv(x, 8, 64))
    onnx.helper.set_model_props(model, ULTRALYTICS | {"task": "detect"})
    program = litenpu.compile(save(model, tmp_path), PHOTOS, "small")
    assert program.interface.input.shape == (1, 3, 32, 64)
    assert (program.head.kind, program.labels) == (HeadKind.YOLOV8, ("a", "b"))
    assert program.preprocessing == USUAL["yolo"]


def test_a_real_ultralytics_export_needs_no_option(cli, data):
    model, photo = data / "models/yolov8n.onnx", data / "photos/person.jpg"
    (report,) = cli("run --json --backend float --model", model, photo).objects
    found = {each["label"]: each["box"] for each in report["detections"]}
    assert set(found) == {"person", "horse", "dog"}
    assert overlap(found["dog"], [62, 264, 204, 348]) > 0.8


def bytes_in(folder, element, step=None):
    net = Net(1, 3, 96, 96, element=element)
    x = net.DequantizeLinear("x", step) if step else net.Cast("x", to=onnx.TensorProto.FLOAT)
    return net.save(folder, net.conv(x, 3, 2))


@pytest.mark.parametrize(
    ("element", "mean"), [(onnx.TensorProto.UINT8, 0), (onnx.TensorProto.INT8, 128)]
)
def test_an_input_of_bytes_takes_whole_pixels(tmp_path, element, mean):
    path = bytes_in(tmp_path, element)
    assert described(path).preprocessing == Preprocessing(mean=(mean,), scale=(1,))
    assert described(path, scale=1, order="bgr").preprocessing.order == "bgr"
    for wrong in ({"scale": 1 / 255}, {"preprocess": "imagenet"}, {"mean": 128 - mean}):
        with pytest.raises(Error, match="input is bytes"):
            described(path, **wrong)


def test_bytes_that_stand_for_normalised_values_are_not_taken_for_pixels(tmp_path):
    assert described(bytes_in(tmp_path, onnx.TensorProto.UINT8, 1 / 255)).preprocessing
    with pytest.raises(Error, match="does not say how it takes photos"):
        described(bytes_in(tmp_path, onnx.TensorProto.UINT8, 0.0187), photos=True)


@pytest.mark.parametrize("backend", ["float", "reference"])
def test_a_bare_vector_gives_its_values(cli, backend):
    PHOTOS[0].save("a.png")
    line = f"run a.png --backend {backend} --scale 1/255 --calibrate a.png --model"
    (report,) = cli(line, vector(Path()), "--json").objects
    (output,) = report["outputs"].values()
    assert output["values"] == pytest.approx([35, 170], abs=1)
    assert f"{output['values'][1]:.6g}" in cli(line, "net.onnx").out
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "folders", "ending", "kind"),
    [
        ({"labels": ["a", "b"]}, 1, "Identity", HeadKind.CLASSIFIER),
        ({"head": "classifier"}, 1, "Identity", HeadKind.CLASSIFIER),
        ({}, 1, "Softmax", HeadKind.CLASSIFIER),
        ({}, 2, "Identity", HeadKind.CLASSIFIER),
        ({}, 3, "Identity", HeadKind.NONE),
        ({}, 2, "Sigmoid", HeadKind.NONE),
    ],
)
def test_a_vector_is_a_classifier_if_something_says_so(tmp_path, options, folders, ending, kind):
    for index in range(folders):
        (tmp_path / "photos" / str(index)).mkdir(parents=True)
        PHOTOS[index].save(tmp_path / "photos" / str(index) / "a.png")
    path = vector(tmp_path, lambda net, x: getattr(net, ending)(x), bias=(0.0, 0.0))
    model = compiler.import_model(path, tmp_path / "photos", Options(scale=1 / 255, **options))
    assert model.head.kind is kind


def test_independent_scores_are_not_ranked_by_a_softmax(tmp_path):
    with pytest.raises(Error, match="classifier head disagrees"):
        described(vector(tmp_path, lambda net, x: net.Sigmoid(x)), head="classifier")


def test_a_size_that_the_strides_do_not_divide_names_the_nearest():
    with pytest.raises(Error, match=r"'merge1' cannot add .* work: 1920x1056 and 1920x1088"):
        described("yunet-s", size=(1080, 1920), timing=True)


def test_a_typed_speed_of_memory_is_never_taken_for_unset():
    small = CONFIGS["small"]
    typed = replace(small, beat_cycles=small.planned_beat_cycles)
    assert typed != small != replace(small, packed=False)
    assert typed.gateware == small
