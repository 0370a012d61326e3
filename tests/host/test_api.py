from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import litenpu
from litenpu import Error, Session, compiler
from litenpu.compiler import flow
from litenpu.config import CONFIGS
from support.user import DETECTOR, picture

PHOTOS = [picture(seed)[0] for seed in range(6)]
ARRAYS = [np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 255 for photo in PHOTOS]


def decibels(program, x, backend="reference"):
    """The output's signal-to-noise ratio, against ONNX Runtime on the model's own file."""
    oracle = onnxruntime.InferenceSession(DETECTOR)
    (wanted,) = oracle.run(None, {oracle.get_inputs()[0].name: x})
    with Session(program, backend) as session:
        found = session.run(x).outputs["head"]
    assert (found.shape, found.dtype) == (wanted.shape, np.float32)
    return 10 * np.log10(np.sum(wanted**2) / (np.sum((found - wanted) ** 2) + 1e-12))


@pytest.mark.parametrize("form", ["arrays", "batch", "generator", "files", "folder", "npy"])
def test_calibration_takes_many_forms(tmp_path, form):
    for index, (photo, array) in enumerate(zip(PHOTOS, ARRAYS, strict=True)):
        if form == "npy":
            np.save(tmp_path / f"{index}.npy", array)
        else:
            photo.save(tmp_path / f"{index}.png")
    calibration = {
        "arrays": ARRAYS,
        "batch": np.concatenate(ARRAYS),
        "generator": iter(ARRAYS),
        "files": list(map(str, tmp_path.iterdir())),
    }.get(form, tmp_path)
    options = {"scale": 1 / 255} if form in ("files", "folder") else {}
    assert decibels(litenpu.compile(DETECTOR, calibration, **options), ARRAYS[0]) > 25


def test_preprocessing_is_folded_in_and_run_takes_the_models_own_values():
    mean, scale = (10.5, 20, 127.5), (1 / 255, 1 / 200, 1 / 300)
    program = litenpu.compile(DETECTOR, PHOTOS, mean=mean, scale=scale, order="bgr", head="none")
    unseen = picture(20)[0]
    pixels = np.asarray(unseen)
    x = ((pixels[..., ::-1] - mean) * scale).astype(np.float32).transpose(2, 0, 1)[None]
    np.testing.assert_array_equal(program.quantise(x[0]), pixels.transpose(2, 0, 1) - 128.0)
    assert decibels(program, x) > 25
    with Session(program, "reference") as session:
        photo, array = session.run_image(unseen), session.run(x)
    np.testing.assert_array_equal(photo.outputs["head"], array.outputs["head"])


def test_arrays_that_are_no_photos_are_not_clipped_to_pixels(data):
    x = np.random.default_rng(0).normal(size=(1, 3, 56, 56))
    path = data / "models" / "yoloface-50k.cfg"
    program = litenpu.compile(path, [x])
    name = program.graph.input
    np.testing.assert_allclose(
        program.dequantise({name: program.quantise(x[0])})[name], x[0], atol=0.05
    )
    with Session(program, "reference") as session, pytest.raises(Error, match="not photos"):
        session.run_image(PHOTOS[0])
    with pytest.raises(Error, match="no photo gives"):
        litenpu.compile(path, [x], scale=1 / 255)


def test_the_float_backend_is_the_model_itself(detector):
    assert decibels(detector, ARRAYS[0], "float") > 90


def test_an_inner_tensor_can_be_kept(detector):
    inner = detector.graph.operators[1].output
    with Session(replace(detector, keep=(inner,)), "reference") as session:
        assert session.run(ARRAYS[0]).tensors[inner].shape == detector.graph.tensors[inner].shape


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.zeros((1, 96, 96, 3)), r"\(1, 3, 96, 96\), not \(1, 96, 96, 3\)"),
        (np.full((1, 3, 96, 96), np.nan), "not a number"),
        ("photo.png", "array of numbers"),
    ],
)
def test_a_bad_input_is_refused(detector, x, cause):
    with Session(detector, "reference") as session, pytest.raises(Error, match=cause):
        session.run(x)


def test_misuse_is_refused(detector):
    with pytest.raises(Error, match="unknown backend 'gpu'"):
        Session(detector, "gpu")
    with pytest.raises(Error, match="what `compile` or `load` returns"):
        Session("net.npu")
    with pytest.raises(Error, match="at least one sample"):
        litenpu.compile(DETECTOR, [])
    with pytest.raises(Error, match="unknown configuration"):
        litenpu.compile(DETECTOR, ARRAYS, "huge")
    with Session(detector, "reference") as session:
        pass
    with pytest.raises(Error, match="closed"):
        session.run(ARRAYS[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 96}, "a height and a width"),
        ({"size": (96.5, 96)}, "a height and a width"),
        ({"anchors": [10, 13]}, "pairs of a width"),
        ({"anchors": [(10, -13)]}, "above zero"),
        ({"anchors": []}, "pairs of a width"),
        ({"mean": "grey"}, "one or more numbers"),
        ({"mean": 1e39}, "one or more numbers"),
    ],
)
def test_an_option_of_the_wrong_form_is_refused(options, cause):
    with pytest.raises(Error, match=cause):
        litenpu.compile(DETECTOR, PHOTOS, **options)


def test_options_can_be_arrays():
    options = {"size": np.array([96, 96]), "anchors": np.array([[20, 30]]), "mean": np.float32(3)}
    program = litenpu.compile(
        DETECTOR, PHOTOS[:1], "small", head="yolov3", scale=1 / 255, **options
    )
    assert (program.head.grids[0].anchor, program.preprocessing.mean) == ((20, 30), (3,))


@pytest.mark.parametrize("change", [{"pixels": "2"}, {"channels": 8.0}])
def test_a_configuration_takes_only_ints(change):
    with pytest.raises(Error, match="must be an int"):
        replace(CONFIGS["small"], **change)


def test_a_known_model_is_compiled_once_for_each_compiler(data, tmp_path, monkeypatch):
    def weights():
        return litenpu.compile("yoloface-50k", config="small").schedule.weights

    builds, build = [], flow.build
    monkeypatch.setattr(flow, "build", lambda *given: builds.append(given) or build(*given))
    monkeypatch.setenv("LITENPU_CACHE", str(tmp_path))
    monkeypatch.setenv("LITENPU_MODELS", str(data / "models"))
    first = weights()
    assert (weights(), len(builds)) == (first, 1)
    (cached,) = tmp_path.glob("programs/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert (weights(), len(builds)) == (first, 2)
    monkeypatch.setattr(compiler, "_compiler_digest", lambda: "edited")
    assert (weights(), len(builds)) == (first, 3)
    assert len(list(tmp_path.glob("programs/*"))) == 1
