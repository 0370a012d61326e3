"""ONNX files as people have them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import litenpu
from litenpu import importers
from litenpu.vision.heads import HeadKind
from support.onnx_models import (
    Net,
    assert_same,
    checked,
    expected,
    imported,
    in_int8,
    kinds,
    quantised,
    save,
)

EXPORTS = Path(__file__).with_name("exports")


def classifier(*shape, **options):
    net = Net(*(shape or (1, 3, 6, 8)), **options)
    pooled = net.GlobalAveragePool(net.Relu(net.conv("x", 3, 4, 3)))
    net.Gemm(net.Flatten(pooled), net.weights(4, 5), net.weights(5))
    return net


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset, tmp_path):
    net = classifier()
    x = net.samples(1)[0]
    wanted = expected(net.save(tmp_path), x)
    model = net.model()
    model.opset_import[0].version, model.ir_version = opset, onnx.IR_VERSION
    assert_same(imported(importers.load(save(model, tmp_path)), x), wanted)


def half_precision(model):
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT16


def weights_as_inputs(model):
    for tensor in model.graph.initializer:
        value = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, value)


def free_batch(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"


def batch_of_minus_one(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1


def one_name_for_all(model):
    for node in model.graph.node:
        node.name = "layer"


def nodes_out_of_order(model):
    model.graph.node.reverse()


def stale_shapes(model):
    name = model.graph.node[0].output[0]
    model.graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [9, 9]))


@pytest.mark.parametrize(
    "change",
    [
        half_precision,
        weights_as_inputs,
        free_batch,
        batch_of_minus_one,
        one_name_for_all,
        nodes_out_of_order,
        stale_shapes,
    ],
)
def test_another_way_of_saving_gives_the_same(change, tmp_path):
    net = classifier()
    x = net.samples(1)[0]
    wanted, model = expected(net.save(tmp_path), x), net.model()
    change(model)
    loaded = importers.load(save(model, tmp_path))
    assert_same(imported(loaded, x), wanted, 2e-3)
    assert_same(loaded.evaluator()(x), wanted, 2e-3)


def test_external_data(tmp_path):
    checked(save(classifier().model(), tmp_path, save_as_external_data=True, size_threshold=0))


def test_free_axes_come_from_a_size_or_a_sample(tmp_path):
    path = classifier("n", 3, "h", "w").save(tmp_path)
    for options in ({"size": (5, 7)}, {"input_shape": (1, 3, 5, 7)}, {"input_shape": (3, 5, 7)}):
        assert checked(path, **options).interface.input.shape == (1, 3, 5, 7)
    with pytest.raises(importers.FreeAxesError, match=r"free axes, 1×3×\?×\?: give --size"):
        importers.load(path)
    with pytest.raises(litenpu.Error, match="fixed at 8x6, not 7x5"):
        importers.load(classifier().save(tmp_path), size=(5, 7))


@pytest.mark.parametrize(
    ("shape", "arrange", "map_shape"),
    [
        ((1, 6, 8, 5), lambda net: net.Transpose(net.Neg("x"), perm=[0, 3, 1, 2]), (5, 6, 8)),
        ((1, 6, 8, 1), lambda net: net.Reshape("x", [1, 1, 6, 8]), (1, 6, 8)),
        ((1, 96), lambda net: net.Reshape("x", [-1, 2, 6, 8]), (2, 6, 8)),
        ((1, 8, 6, 3), lambda net: "x", (8, 6, 3)),
    ],
)
def test_the_inputs_layout_is_found(shape, arrange, map_shape, tmp_path):
    net = Net(*shape)
    net.Transpose(net.conv(arrange(net), map_shape[0], 4, 3), perm=[0, 2, 3, 1])
    model = checked(net.save(tmp_path))
    assert model.interface.input.map_shape == map_shape
    assert kinds(model) == ["Conv"] and not model.interface.tail


def test_an_input_of_bytes(tmp_path):
    net = Net(1, 3, 6, 8, element=TensorProto.UINT8)
    net.conv(net.Div(net.Cast("x", to=TensorProto.FLOAT), 255.0), 3, 4, 3)
    x = net.rng.integers(256, size=net.shape, dtype=np.uint8)
    assert_same(checked(net.save(tmp_path), x).evaluator()(x), expected(net.save(tmp_path), x))


@pytest.mark.parametrize(("element", "lowest"), [(TensorProto.UINT8, 0), (TensorProto.INT8, -128)])
def test_an_input_of_bytes_takes_a_photos_pixels_whole(element, lowest, tmp_path):
    net = Net(1, 3, 6, 8, element=element)
    net.conv(net.Div(net.Cast("x", to=TensorProto.FLOAT), 255.0), 3, 4, 3)
    path, pixels = net.save(tmp_path), net.rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
    x = pixels.transpose(2, 0, 1)[None].astype(int) + lowest
    wanted = expected(path, x.astype(helper.tensor_dtype_to_np_dtype(element)))
    photo = Image.fromarray(pixels)
    with litenpu.Session(litenpu.compile(path, [photo], "small"), "reference") as session:
        assert_same(session.run_image(photo).outputs, wanted, 0.03)


@pytest.mark.parametrize(
    ("element", "nearest"),
    [(TensorProto.UINT8, [0, 0, 4, 128, 255]), (TensorProto.INT8, [-128, -4, 4, 127, 127])],
)
def test_an_input_of_bytes_gets_the_nearest_byte_in_float(element, nearest, tmp_path):
    net = Net(1, 1, 1, 5, element=element)
    net.Conv(net.Cast("x", to=TensorProto.FLOAT), np.ones((1, 1, 1, 1)))
    run = importers.load(net.save(tmp_path)).evaluator()
    (found,) = run(np.reshape([-130, -3.9, 3.9, 128, 256], net.shape)).values()
    assert found.ravel().tolist() == nearest


@pytest.mark.parametrize(
    ("tail", "kind"),
    [
        (lambda net, x: x, HeadKind.NONE),
        (lambda net, x: net.stored(net.Softmax(x), 1 / 256, -128), HeadKind.CLASSIFIER),
        (lambda net, x: net.Softmax(net.Mul(net.Softmax(x), 3.0)), HeadKind.NONE),
        (lambda net, x: net.Softmax(x), HeadKind.CLASSIFIER),
        (lambda net, x: net.LogSoftmax(x), HeadKind.CLASSIFIER),
        (lambda net, x: net.ArgMax(x, axis=1), HeadKind.CLASSIFIER),
        (lambda net, x: net.Sigmoid(x), HeadKind.NONE),
        (lambda net, x: net.Softmax(net.Slice(x, [1], [5], [1])), HeadKind.NONE),
    ],
)
def test_a_vector_is_ranked_only_if_the_model_reads_it_so(tail, kind, tmp_path):
    net = classifier()
    path = net.save(tmp_path, tail(net, net.nodes[-1].output[0]))
    assert importers.HeadFinder(importers.load(path)).evident().kind is kind


def test_a_signal_in_one_dimension(tmp_path):
    net = Net(1, 2, 20)
    filtered = net.Conv("x", net.weights(4, 2, 5), pads=[1, 2], strides=[2])
    net.MaxPool(net.Pad(filtered, [0, 0, 1, 0, 0, 0]), kernel_shape=[2])
    checked(net.save(tmp_path))


def test_a_branch_on_shapes_is_resolved(tmp_path):
    net = Net(1, 3, 6, 8)
    x = net.conv("x", 3, 4)
    branches = {
        side: helper.make_graph(
            [helper.make_node(kind, [x], [side])],
            side,
            [],
            [helper.make_empty_tensor_value_info(side)],
        )
        for side, kind in (("then_branch", "Relu"), ("else_branch", "Neg"))
    }
    net.conv(net.If(net.Equal(net.Gather(net.Shape(x), 0), 1), **branches), 4, 2)
    checked(net.save(tmp_path))


def test_the_tail_is_reported_and_outputs_keep_their_order(tmp_path):
    net = Net(1, 3, 6, 8)
    x = net.conv("x", 3, 4)
    scores = net.Softmax(net.Sigmoid(x, name="squash"), name="share")
    model = checked(net.save(tmp_path, scores, net.conv(x, 4, 2), x, net.ArgMax(x, name="best")))
    assert model.interface.tail_nodes == ("squash (Sigmoid)", "share (Softmax)", "best (ArgMax)")
    assert kinds(model) == ["Conv", "Conv"]


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("element", ["QInt8", "QUInt8"])
def test_a_quantised_file_keeps_its_scales_and_needs_no_samples(element, per_channel, tmp_path):
    net = Net(1, 3, 8, 8)
    x = net.MaxPool(net.Relu(net.conv("x", 3, 8, 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = net.conv(x, 8, 8, 3, group=8)
    x = net.Concat(net.Add(x, net.Mul(y, net.Sigmoid(y))), net.LeakyRelu(net.conv(x, 8, 4)), axis=1)
    net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(10, 12), net.weights(10), transB=1)
    samples = net.samples(8)
    path = quantised(net.model(), samples, tmp_path, element, per_channel)
    model = importers.load(path)
    assert sorted(kinds(model)) == ["Add", "AveragePool", "Concat", *["Conv"] * 4, "MaxPool"]
    file = {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
    graph = litenpu.compile(path).graph
    step = graph.tensors[graph.outputs[0]].scale
    assert step == pytest.approx(file[f"{model.interface.outputs[0]}_scale"].item(), rel=1e-6)
    assert np.array_equal(graph.operators[0].weights, file["constant0_quantized"])
    for sample in samples:
        (found,), (wanted,) = in_int8(path, sample, []).values(), expected(path, sample).values()
        assert abs(found - wanted).max() < 2.5 * step[0]


def test_a_scale_serves_the_layer_before_a_pool_and_the_table_after_it(tmp_path):
    net = Net(1, 3, 8, 8)
    pooled = net.MaxPool(net.conv(net.stored("x", 0.03), 3, 4), kernel_shape=[2, 2])
    net.stored(net.Tanh(net.stored(pooled, 0.01, -128)), 1 / 255, -128)
    path, x = net.save(tmp_path), net.samples(1)[0]
    assert kinds(importers.load(path)) == ["Conv", "MaxPool", "Conv"]
    assert_same(in_int8(path, x, []), expected(path, x), 0.03)


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo", "tf2onnx"])
def test_an_exporters_own_file(exporter):
    path = EXPORTS / f"{exporter}.onnx"
    model = checked(path)
    assert [node.rpartition(" ")[2] for node in model.interface.tail_nodes] == ["(Softmax)"]
    x = np.random.default_rng(0).random(model.interface.input.shape, np.float32)
    assert_same(in_int8(path, x), expected(path, x), 0.05)


@pytest.mark.parametrize(
    ("name", "layers", "tail"),
    [
        ("mnist", 5, 0),
        ("squeezenet1.1-fp16", 38, 1),
        ("ultraface-slim-320", 42, 21),
        ("yunet_s_dynamic", 61, 6),
    ],
)
def test_a_published_model(data, name, layers, tail):
    model = importers.load(data / "models" / f"{name}.onnx", (1, 3, 96, 128))
    x = np.random.default_rng(0).random(model.interface.input.shape, np.float32)
    assert_same(imported(model, x), model.evaluator()(x))
    assert (len(model.network.operators), len(model.interface.tail_nodes)) == (layers, tail)
