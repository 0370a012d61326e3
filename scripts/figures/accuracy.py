"""What int8 costs on real models and photos, and the tables of docs/accuracy.md."""

import logging
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import onnxruntime

from figures.record import Job, Record, data_folder
from litenpu.errors import Error
from litenpu.ir.int8_graph import Conv, Gate
from litenpu.quantiser.twins import wide_of
from litenpu.util.text import markdown
from support import accuracy, poor_photos

TITLES = {
    "mnist": ("MNIST, of the ONNX Model Zoo", "digits"),
    "squeezenet1.1-fp16": ("SqueezeNet 1.1, with its softmax", "ImageNet"),
    "resnet18": ("`timm/resnet18.a1_in1k`", "ImageNet"),
    "mobilenetv2": ("`timm/mobilenetv2_100.ra_in1k`", "ImageNet"),
    "mobilenetv3_small": ("`timm/mobilenetv3_small_100.lamb_in1k`", "ImageNet"),
    "efficientnet_b0": ("`timm/efficientnet_b0.ra_in1k`", "ImageNet"),
    "ultraface-slim-320": ("UltraFace slim-320", "WIDER FACE"),
    "yunet_s_dynamic": ("YuNet-s, as ONNX", "WIDER FACE"),
}
"""Of each model, and of its images."""
DETECTOR_TITLES = {
    "yolov8n": "YOLOv8n",
    "yolo11n-320": "YOLO11n",
    "yolo26n": "YOLO26n",
    "yolox_nano": "YOLOX-nano",
}
CALIBRATION = "accuracy:calibration"
QUANTISERS = ("litenpu", "onnxruntime")


def score_faces(model: str) -> Record:
    precision = accuracy.face_precision(model, data_folder())
    entry = {
        kind: [round(float(value), 4) for value in precision[backend]]
        for kind, backend in (("float", "float"), ("int8", "reference"))
    }
    loss = fmean(entry["float"]) - fmean(entry["int8"])
    if loss > accuracy.AP_LOSS:
        raise Error(f"int8 costs {loss:.3f} of AP, and the limit is {accuracy.AP_LOSS}")
    return {f"accuracy:{model}": entry}


def compare_quantisers(model: str) -> Record:
    logging.disable(logging.WARNING)  # ONNX Runtime's advice.
    onnxruntime.set_default_logger_severity(3)
    with TemporaryDirectory() as folder:
        images, top1, snr = accuracy.compare(model, data_folder(), Path(folder))
    lead, least = snr["litenpu"] - snr["onnxruntime"], accuracy.SNR_LEAD[model]
    if lead < least:
        raise Error(f"the SNR leads ONNX Runtime's by {lead:.1f} dB, and must by {least}")
    if top1 and top1["float"] - top1["litenpu"] > accuracy.TOP1_LOSS[model]:
        raise Error(f"top-1 falls from {top1['float']:.2f}% to {top1['litenpu']:.2f}%")
    entry = {
        "images": images,
        "top1": {who: round(float(value), 2) for who, value in top1.items()},
        "snr": {who: round(float(value), 1) for who, value in snr.items()},
        "onnxruntime": ".".join(onnxruntime.__version__.split(".")[:2]),
    }
    return {f"accuracy:{model}": entry}


def count_detections(model: str) -> Record:
    sure, kept, program = accuracy.kept_detections(model, data_folder())
    if sure - kept > accuracy.DETECTIONS_LOSS * sure:
        raise Error(f"int8 keeps only {kept} of {sure} detections")
    layers = (op for op in program.graph.operators if isinstance(op, Conv | Gate))
    entry = {
        "side": program.interface.input.map_shape[1],
        "sure": sure,
        "kept": kept,
        "wide": sum(layer.output.endswith(wide_of("")) for layer in layers),
    }
    return {f"accuracy:{model}": entry}


def calibrate_poorly() -> Record:
    entry = {
        kind: {
            model: round(poor_photos.mean_precision(model, kind, data_folder()), 3)
            for model in accuracy.FACE_MODELS
        }
        for kind in poor_photos.SPOILERS
    }
    good = next(iter(entry.values()))
    for kind, model in product(entry, good):
        if good[model] - entry[kind][model] > accuracy.POOR_PHOTOS_LOSS:
            raise Error(
                f"{kind}: the AP of {model} falls from {good[model]} to {entry[kind][model]}"
            )
    return {CALIBRATION: entry}


JOBS = {
    f"accuracy:{model}": Job(partial(function, model), needs_data=True)
    for function, models in (
        (score_faces, accuracy.FACE_MODELS),
        (compare_quantisers, TITLES),
        (count_detections, DETECTOR_TITLES),
    )
    for model in models
} | {CALIBRATION: Job(calibrate_poorly, needs_data=True)}


def faces_table(record: Record) -> str:
    rows = []
    for model in accuracy.FACE_MODELS:
        for title, kind in ((f"`{model}`", "float"), ("", "int8")):
            values = record[f"accuracy:{model}"][kind]
            rows.append([title, kind, *(f"{value:.3f}" for value in (*values, fmean(values)))])
    return markdown(["Model", "", *map(str.title, accuracy.SUBSETS), "Mean"], rows)


def quantisers_table(record: Record) -> str:
    rows, versions = [], set()
    for model, (title, images) in TITLES.items():
        if not (entry := record.get(f"accuracy:{model}")):
            continue
        digits = 2 if entry["images"] >= 1000 else 1
        top1 = [
            f"{entry['top1'][who]:.{digits}f}%" if entry["top1"] else ""
            for who in ("float", *QUANTISERS)
        ]
        snr = [f"{entry['snr'][who]:.1f} dB" for who in QUANTISERS]
        rows.append([title, f"{entry['images']:,} {images}", *top1, *snr])
        versions.add(entry["onnxruntime"])
    rival = f"ONNX Runtime {' and '.join(sorted(versions))}"
    header = ["Model", "Images", "Top-1, float", "LiteNPU", rival, "SNR, LiteNPU", "ONNX Runtime"]
    return markdown(header, rows)


def detectors_table(record: Record) -> str:
    rows = []
    for model, title in DETECTOR_TITLES.items():
        if entry := record.get(f"accuracy:{model}"):
            side, sure, kept, wide = (entry[key] for key in ("side", "sure", "kept", "wide"))
            cells = title, f"{side}×{side}", sure, kept, f"{1 - kept / sure:.1%}", wide
            rows.append(list(map(str, cells)))
    return markdown(["Model", "Input", "Sure in float", "Kept", "Lost", "12-bit maps"], rows)


def calibration_table(record: Record) -> str:
    rows = (
        [kind, *(f"{precision[model]:.3f}" for model in accuracy.FACE_MODELS)]
        for kind, precision in record[CALIBRATION].items()
    )
    return markdown(["Calibration", *(f"`{model}`" for model in accuracy.FACE_MODELS)], rows)


BLOCKS = {
    "accuracy-faces": faces_table,
    "accuracy-quantisers": quantisers_table,
    "accuracy-detectors": detectors_table,
    "accuracy-calibration": calibration_table,
}
