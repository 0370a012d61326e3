"""Quantised ONNX files in each of their forms, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization

import litenpu
from litenpu import importers
from litenpu.quantiser.noise import Noise
from litenpu.vision.heads import HeadKind
from support.onnx_models import Net, Reader, assert_same, expected, in_int8, kinds, save

STEP, ZERO_POINT = 0.02, np.int8(-20)
ON_INTEGERS = {
    "slice": lambda n, q: n.Slice(q, [1, 0], [7, 8], [2, 3], [2, 1]),
    "split": lambda n, q: n.Concat(*n.Split(q, [3, 5], axis=1, outputs=2)[::-1], axis=1),
    "gather": lambda n, q: n.Gather(q, [7, 0, 0, 3, 2, 1, 5, 4], axis=1),
    "pool": lambda n, q: n.MaxPool(q, kernel_shape=[3, 3], pads=[1] * 4),
    "largest": lambda n, q: n.ReduceMax(q, axes=[2, 3]),
    "pad": lambda n, q: n.Pad(q, [0, 0, 1, 2, 0, 0, 2, 0]),
    "pad with a value": lambda n, q: n.Pad(q, [0, 0, 1, 1] * 2, np.int8(50)),
    "reflect": lambda n, q: n.Pad(q, [0, 0, 1, 1] * 2, mode="reflect"),
    "resize": lambda n, q: n.Resize(q, "", [1, 1, 2, 2.0]),
    "tile": lambda n, q: n.Tile(q, [1, 1, 2, 1]),
    "clip": lambda n, q: n.Clip(q, np.int8(-28), np.int8(-13)),
    "clip above zero": lambda n, q: n.Clip(q, np.int8(5), np.int8(40)),
    "relu": lambda n, q: n.Relu(q),
    "max and min": lambda n, q: n.Min(n.Max(np.int8(-40), q), np.int8(10)),
    "cast": lambda n, q: n.Cast(q, to=TensorProto.INT8),
}


def steps_apart(path, x, step, calibration=()):
    (found,), (wanted,) = in_int8(path, x, list(calibration)).values(), expected(path, x).values()
    assert len(np.unique(wanted)) > 3
    return abs(found - wanted).max() / step


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_an_operator_on_the_integers_runs_on_the_accelerator(name, tmp_path):
    net = Net(1, 3, 8, 8)
    integers = net.QuantizeLinear(net.conv(net.stored("x", 0.03), 3, 8), STEP, ZERO_POINT)
    real = net.DequantizeLinear(ON_INTEGERS[name](net, integers), STEP, ZERO_POINT)
    net.stored(net.conv(real, 8, 4), STEP)
    path = net.save(tmp_path)
    assert not importers.load(path).interface.tail
    assert steps_apart(path, net.samples(1)[0], STEP) < 2.5


def test_an_input_of_bytes_is_moved_before_it_is_dequantised(tmp_path):
    net = Net(1, 3, 8, 8, element=TensorProto.INT8)
    moved = net.Pad(net.Slice("x", [1], [7], [2]), [0, 0, 1, 1] * 2)
    net.stored(net.conv(net.DequantizeLinear(moved, STEP, ZERO_POINT), 3, 4), 0.05)
    x = net.rng.integers(-128, 128, net.shape, np.int8)
    assert steps_apart(net.save(tmp_path), x, 0.05) < 2.5


def test_integers_of_different_scales_are_not_joined_as_if_of_one(tmp_path):
    net = Net(1, 3, 8, 8)
    parts = [net.QuantizeLinear(net.conv("x", 3, 4), step, ZERO_POINT) for step in (STEP, 0.05)]
    net.conv(net.DequantizeLinear(net.Concat(*parts, axis=1, name="it"), STEP, ZERO_POINT), 8, 4)
    with pytest.raises(litenpu.Error, match=r"'it'.*a float input"):
        importers.load(net.save(tmp_path))


@pytest.mark.parametrize("name", ["brevitas_qcdq4", "torch_fake", "torch_converted"])
def test_an_export_of_quantisation_aware_training(data, name):
    path = data / "models" / f"qat_{name}.onnx"
    samples = list(np.random.default_rng(0).random((8, 1, 3, 16, 16), np.float32))
    # Brevitas leaves the last layer's result in float.
    program = litenpu.compile(path, samples if "brevitas" in name else None)
    noise = Noise()
    with litenpu.Session(program, "reference") as session:
        for x in samples:
            noise.add(*expected(path, x).values(), *session.run(x).outputs.values())
    assert noise.decibels > 28


def classifier(opset=17):
    net = Net(1, 3, 8, 8, opset=opset)
    x = net.MaxPool(net.Relu(net.conv("x", 3, 8, 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = net.conv(x, 8, 8, 3, group=8)
    x = net.Concat(net.Add(x, net.Mul(y, net.Sigmoid(y))), net.LeakyRelu(net.conv(x, 8, 4)), axis=1)
    x = net.GlobalAveragePool(net.AveragePool(x, kernel_shape=[2, 2]))
    x = net.MatMul(net.Reshape(x, [1, 12]), net.weights(12, 16))
    net.Gemm(x, net.weights(10, 16), net.weights(10), transB=1, alpha=1.5)
    return net


def by_onnx_runtime(quantise, net, folder, *more, **options):
    source = save(onnx.shape_inference.infer_shapes(net.model()), folder)
    quantise(source, folder / "int8.onnx", *more, **options)
    return folder / "int8.onnx"


def static(net, folder, samples, form, **options):
    options |= {"quant_format": quantization.QuantFormat[form]}
    reader = Reader("x", samples)
    return by_onnx_runtime(quantization.quantize_static, net, folder, reader, **options)


@pytest.mark.parametrize(
    ("element", "per_channel", "opset"), [("QInt8", True, 17), ("QUInt8", False, 11)]
)
def test_the_qoperator_form_needs_no_samples(element, per_channel, opset, tmp_path):
    net, element = classifier(opset), quantization.QuantType[element]
    samples = net.samples(8)
    # Seven bits keep ONNX Runtime's own integer kernels from saturating.
    options = {"activation_type": element, "per_channel": per_channel, "reduce_range": True}
    path = static(net, tmp_path, samples, "QOperator", **options)
    unary = {f"QLinear{k}" for k in ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")}
    others = {"QGemm", *(f"QLinear{k}" for k in ("Conv", "MatMul", "Add", "Mul", "Concat"))}
    assert {node.op_type for node in onnx.load(path).graph.node} > unary | others
    graph = litenpu.compile(path).graph
    step = graph.tensors[graph.outputs[0]].scale[0]
    assert max(steps_apart(path, x, step) for x in samples[:3]) < 3.5


@pytest.mark.parametrize("per_channel", [False, True])
def test_the_dynamic_form_is_the_float_model_with_rounded_weights(per_channel, tmp_path):
    net = classifier()
    x, options = net.samples(1)[0], {"weight_type": quantization.QuantType.QUInt8}
    path = by_onnx_runtime(
        quantization.quantize_dynamic, net, tmp_path, per_channel=per_channel, **options
    )
    assert {"ConvInteger", "MatMulInteger"} < {n.op_type for n in onnx.load(path).graph.node}
    model = importers.load(path)
    assert sorted(kinds(model)) == sorted(kinds(importers.load(net.save(tmp_path))))
    assert_same(model.evaluator()(x), expected(path, x), 0.02)
    assert_same(in_int8(path, x), expected(path, x), 0.05)
    with pytest.raises(litenpu.Error, match="needs calibration"):
        litenpu.compile(path)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantised_softmax_is_read_through_to_its_logits(form, tmp_path):
    net = Net(1, 3, 8, 8)
    features = net.Flatten(net.GlobalAveragePool(net.conv("x", 3, 8, 3)))
    net.Softmax(net.Gemm(features, net.weights(1000, 8), net.weights(1000), transB=1))
    samples, name = net.samples(8), net.nodes[-1].output[0]
    wanted = expected(net.save(tmp_path), samples[0])[name]
    path = static(net, tmp_path, samples, form)
    assert not np.median(expected(path, samples[0])[name])
    assert litenpu.compile(path).head.kind is HeadKind.CLASSIFIER
    np.testing.assert_allclose(in_int8(path, samples[0], [])[name], wanted, 0.05)


@pytest.mark.parametrize("opset", [10, 17])
def test_a_tail_loses_its_rounding_but_not_a_relu_that_its_range_stands_for(opset, tmp_path):
    net = Net(1, 3, 4, 4, opset=opset)
    logits = net.stored(net.conv(net.stored("x", 0.03), 3, 2), 0.03)
    cells = np.arange(16.0).reshape(4, 4) - 3.5
    stored_cells = net.DequantizeLinear(np.rint(cells / 0.31).astype(np.int8), 0.31)
    scores = net.stored(net.Sigmoid(logits), 0.002, -128)
    joined = net.Concat(net.Add(net.Concat(logits, logits, axis=1), stored_cells), scores, axis=1)
    path, x = net.save(tmp_path, logits, net.stored(joined, 2.5, -128)), net.samples(1)[0]
    for outputs in (in_int8(path, x, []), importers.load(path).evaluator()(x)):
        raw, found = outputs.values()
        assert (raw + cells).min() < 0
        wanted = np.hstack([raw + cells, raw + cells, 1 / (1 + np.exp(-raw))]).clip(0)
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_published_dynamic_file_is_its_float_model(data):
    dynamic, plain = (
        importers.load(data / "models" / f"yolov8n{form}.onnx") for form in ("-dynamic-int8", "")
    )
    x, noise = np.random.default_rng(0).random((1, 3, 640, 640), np.float32), Noise()
    noise.add(*(model.evaluator()(x)["output0"] for model in (plain, dynamic)))
    assert noise.decibels > 80 and sorted(kinds(dynamic)) == sorted(kinds(plain))
    assert importers.HeadFinder(dynamic).evident().kind is HeadKind.YOLOV8


def test_a_published_tail_that_rounds_every_score_to_zero_gives_sound_outputs(data):
    def rows(model, backend):
        with litenpu.Session(model, backend) as session:
            return session.run_image(data / "photos" / "person.jpg").outputs["output0"][0].T

    wanted = rows(importers.load(data / "models" / "yolo11n-pose.onnx"), "float")
    found = rows(litenpu.compile(data / "models" / "yolo11n-pose-qdq.onnx"), "reference")
    best = wanted[:, 4].argmax()
    assert wanted[best, 4] > 0.8 and abs(found[best, 4] - wanted[best, 4]) < 0.1
    points = np.delete((found - wanted)[best, 5:], slice(2, None, 3))
    assert max(abs(found - wanted)[best, :4]) < 10 and abs(points).max() < 12
