from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from litenpu import Error, importers
from support.onnx_models import Net, imported, save
from support.random_models import RandomNet

ONES = np.ones(4)


def linear(net, x, scales, mode="half_pixel"):
    return net.Resize(x, "", scales, mode="linear", coordinate_transformation_mode=mode, name="it")


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda n, x: n.Softmax(x, name="it"), "a map's channels"),
        (lambda n, x: n.InstanceNormalization(x, ONES, ONES, name="it"), "no such operator"),
        (lambda n, x: n.Magic(x, name="it"), "no standard operator"),
        (lambda n, x: n.Relu(x, name="it", domain="com.example"), "no standard operator"),
        (lambda n, x: linear(n, x, [1, 1.1, 2, 2.0]), "only rows and columns"),
        (lambda n, x: linear(n, x, [1, 1, 1.3, 1.3], "align_corners"), "whole sizes"),
        (lambda n, x: linear(n, x, [1, 1, 2, 2.0], "sideways"), "'sideways'"),
        (lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2, mode="mirror", name="it"), "'mirror'"),
        (lambda n, x: n.LayerNormalization(x, n.weights(6), name="it"), "for each channel"),
        (lambda n, x: n.Add(x, n.weights(6, 6), name="it"), "one value for each channel"),
        (lambda n, x: n.Mul(x, n.Transpose(x, perm=[0, 1, 3, 2]), name="it"), "correspond"),
        (lambda n, x: n.Conv(x, n.Reshape(x, [4, 4, 3, 3]), name="it"), "constant weights"),
        (lambda n, x: n.Conv(x, n.weights(4, 3, 1, 1), name="it"), "channels"),
        (lambda n, x: n.Conv(x, n.weights(4, 4, 1, 1) * np.nan, name="it"), "NaN"),
        (lambda n, x: n.conv(n.Transpose(x, perm=[0, 1, 3, 2]), 4, 4, name="it"), "mixed"),
        (lambda n, x: n.conv(x, 4, 4, pads=[10**6] * 4, name="it"), "too large"),
        (lambda n, x: n.conv(x, 4, 4, kernel_shape=[3, 3], name="it"), "kernel_shape"),
        (lambda n, x: n.conv(x, 4, 4, strides=[0, 0], name="it"), "stride"),
        (lambda n, x: n.Resize(x, "", [1, 1, 1e5, 1e5], name="it"), "too large"),
        (lambda n, x: n.Add(x, n.ConstantOfShape([10**5] * 2, name="it")), "too large"),
        (lambda n, x: n.Add(x, "nowhere", name="it"), "nothing computes its input 'nowhere'"),
        (lambda n, x: n.Add(x, "add1_0", name="it"), "cycle"),
    ],
)
def test_a_refusal_names_the_node_and_the_reason(build, reason, tmp_path):
    net = Net(1, 3, 6, 6)
    net.conv(
        build(net, net.Relu(net.conv("x", 3, 4)) if reason != "cycle" else net.Relu("x")), 4, 2
    )
    with pytest.raises(Error, match="'it'") as refusal:
        importers.load(net.save(tmp_path))
    assert reason in str(refusal.value) and "\n" not in str(refusal.value)


def second_input(model):
    model.graph.input.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, [1]))


def old_opset(model):
    model.opset_import[0].version = 6


def batch_of_two(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2


def absurd_input(model):
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 2**40


def absurd_weights(model):
    model.graph.initializer[0].dims[0] = 2**40


def short_weights(model):
    model.graph.initializer[0].raw_data = b"1234"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (second_input, "one input"),
        (old_opset, "opset is 6"),
        (batch_of_two, "a batch of one"),
        (absurd_input, "too large"),
        (absurd_weights, "too large"),
        (short_weights, "weights 'constant0'"),
    ],
)
def test_a_model_is_refused(change, reason, tmp_path):
    net = Net(1, 3, 6, 6)
    model = net.model(net.conv("x", 3, 4))
    change(model)
    with pytest.raises(Error, match=reason):
        importers.load(save(model, tmp_path))


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("../outside", "outside the model's folder"),
        ("{}/outside", "outside the model's folder"),
        ("link", "outside the model's folder"),
        ("absent", "missing"),
        ("short", "truncated"),
    ],
)
def test_external_data_must_be_whole_and_in_the_models_folder(location, reason, tmp_path):
    net, folder = Net(1, 3, 6, 6), tmp_path / "model"
    model = net.model(net.conv("x", 3, 4))
    weights = model.graph.initializer[0]
    folder.mkdir()
    (tmp_path / "outside").write_bytes(weights.raw_data)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "short").write_bytes(weights.raw_data[:-4])
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location.format(tmp_path))
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(Error, match=reason):
        importers.load(folder / "net.onnx")


def test_what_is_no_model_is_refused(tmp_path):
    for name, content in (("empty.onnx", b""), ("text.onnx", b"version 1\n"), ("net.pt", b"PK")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(Error, match=f"{name}.* (not an ONNX model|export the model)"):
            importers.load(tmp_path / name)
    with pytest.raises(Error, match=r"cannot read .*absent\.onnx"):
        importers.load(tmp_path / "absent.onnx")


def test_a_foreign_tail_is_refused(tmp_path):
    net = Net(1, 3, 6, 6)
    net.Add(net.Softmax(net.conv("x", 3, 4)), 1.0)
    model = importers.load(net.save(tmp_path))
    reading = onnx.load_model_from_string(model.interface.tail)
    reading.graph.initializer[0].data_location = TensorProto.EXTERNAL
    for change, reason in (
        ({"tail": b"junk"}, "cannot run the model's tail"),
        ({"outputs": ("other",)}, "cannot run the model's tail"),
        ({"tail": reading.SerializeToString()}, "external data"),
    ):
        foreign = replace(model, interface=replace(model.interface, **change))
        with pytest.raises(Error, match=reason):
            imported(foreign, net.samples(1)[0])


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_file_is_refused_or_runs(seed, tmp_path):
    net, path = RandomNet(seed), tmp_path / "net.onnx"
    whole = net.model(*net.grow(6))
    structure = sum(node.ByteSize() for node in whole.graph.node)
    refusals = 0
    for _ in range(30):
        data = bytearray(whole.SerializeToString())
        data[net.rng.integers(structure)] = net.pick(0, 1, 2, 3, 127, 255)
        path.write_bytes(data)
        try:
            model = importers.load(path)
        except Error:
            refusals += 1
        else:
            imported(model, np.zeros(model.interface.input.shape))
    assert refusals
