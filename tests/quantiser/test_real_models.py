"""The accuracy targets. `make figures` measures them all, on every photo."""

import json

import numpy as np
import pytest

import litenpu
from litenpu import compiler, zoo
from litenpu.compiler.options import Options
from litenpu.quantiser import quantise, shipped
from litenpu.vision.decoding import iou
from support import accuracy

SURE = 0.7


@pytest.fixture(autouse=True)
def local_models(data, monkeypatch):
    monkeypatch.setenv("LITENPU_MODELS", str(data / "models"))


@pytest.mark.parametrize("name", zoo.KNOWN)
def test_shipped_statistics_fit_their_model_at_any_size(name):
    model = zoo.known(name, (96, 160))
    graph = quantise(model.network, shipped(name), model.preprocessing, model.head)
    assert len(graph.operators) == len(model.network.operators)


@pytest.mark.parametrize("name", ["yunet-s", "yoloface-500k", "yolov3-tiny"])
def test_int8_finds_the_float_boxes(name, data):
    def overlap(wanted, others):
        boxes = [box for label, _, box in others if label == wanted[0]]
        return iou(np.array(wanted[2]), np.reshape(boxes, (-1, 4))).max(initial=0)

    program = compiler.prepare(name, None, None, Options())
    with litenpu.Session(program, "reference") as session:
        for photo, listed in json.loads((data / "expected.json").read_text())[name].items():
            expected = [(each["label"], each["score"], each["box"]) for each in listed]
            detections = session.run_image(data / "photos" / photo).detections
            found = [(program.labels[d.class_index], d.score, d.box) for d in detections]
            assert min(overlap(each, found) for each in expected if each[1] >= SURE) >= 0.7
            assert min(overlap(each, expected) for each in found if each[1] >= SURE) >= 0.5


@pytest.mark.parametrize("name", accuracy.FACE_MODELS)
def test_face_detectors_keep_their_precision(name, data):
    precision = accuracy.face_precision(name, data)
    assert np.mean(precision["float"]) > 0.5
    assert np.mean(precision["reference"]) >= np.mean(precision["float"]) - accuracy.AP_LOSS


def test_digits_keep_their_accuracy(data, tmp_path):
    result = accuracy.compare("mnist", data, tmp_path)
    assert result.top1["float"] > 98
    assert result.top1["litenpu"] >= result.top1["float"] - accuracy.TOP1_LOSS["mnist"]
    assert result.snr["litenpu"] >= result.snr["onnxruntime"] + accuracy.SNR_LEAD["mnist"]


@pytest.mark.parametrize("name", ["squeezenet1.1-fp16", "mobilenetv2"])
def test_noise_against_onnx_runtime(name, data, tmp_path):
    snr = accuracy.compare(name, data, tmp_path, every=8).snr
    assert snr["litenpu"] >= snr["onnxruntime"] + accuracy.SNR_LEAD[name]
