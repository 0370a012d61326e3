"""Small ONNX models written in a few lines, and what LiteNPU and ONNX Runtime make of them."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

import litenpu
from litenpu import importers
from litenpu.ir import ort


class Net:
    """`net.Relu(x)` adds a node and gives its output. Operands that are no names are constants."""

    def __init__(self, *shape, opset=17, seed=0, element=onnx.TensorProto.FLOAT):
        self.shape, self.opset, self.element = shape, opset, element
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def __getattr__(self, kind):
        def node(*operands, outputs=1, name=None, **attributes):
            results = [f"{kind.lower()}{len(self.nodes)}_{n}" for n in range(outputs)]
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            self.nodes.append(helper.make_node(kind, inputs, results, name, **attributes))
            return results if outputs > 1 else results[0]

        return node

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs, outputs, kernel=1, **attributes):
        attributes.setdefault("pads", [kernel // 2] * 4)
        weights = self.weights(outputs, inputs // attributes.get("group", 1), kernel, kernel)
        return self.Conv(x, weights, self.weights(outputs) / 4, **attributes)

    def stored(self, x, scale=1.0, zero_point=0):
        """`x` with a prescribed quantisation."""
        parameters = self.constant(float(scale)), self.constant(np.int8(zero_point))
        return self.DequantizeLinear(self.QuantizeLinear(x, *parameters), *parameters)

    def model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", self.element, self.shape)],
            [helper.make_empty_tensor_value_info(n) for n in outputs or self.nodes[-1].output],
            self.constants,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        )

    def save(self, folder, *outputs):
        return save(self.model(*outputs), folder)

    def samples(self, count=4):
        return list(self.rng.normal(size=(count, *self.shape)).astype(np.float32))


def save(model, folder, **options):
    onnx.save(model, folder / "net.onnx", **options)
    return folder / "net.onnx"


class Reader(quantization.CalibrationDataReader):
    """Feeds ONNX Runtime's quantiser the samples of the input `name`."""

    def __init__(self, name, samples):
        self.feeds = ({name: sample} for sample in samples)

    def get_next(self):
        return next(self.feeds, None)


def quantised(model, samples, folder, element="QInt8", per_channel=True):
    """The file that ONNX Runtime's static quantiser makes of a model."""
    source, path = save(onnx.shape_inference.infer_shapes(model), folder), folder / "qdq.onnx"
    element = quantization.QuantType[element]
    quantization.quantize_static(
        source, path, Reader("x", samples), per_channel=per_channel, activation_type=element
    )
    return path


def expected(path, x):
    session = ort.session(onnx.load(path))
    values = session.run(None, {session.get_inputs()[0].name: x})
    return {entry.name: value for entry, value in zip(session.get_outputs(), values, strict=True)}


def imported(model, x):
    """The outputs of the float graph and the tail, as the importer made them."""
    return replace(model, original=None).evaluator()(x)


def assert_same(found, wanted, tolerance=1e-4):
    """`tolerance` is a share of each output's largest magnitude."""
    assert list(found) == list(wanted)
    for name, values in wanted.items():
        assert found[name].shape == values.shape
        np.testing.assert_allclose(found[name], values, 0, tolerance * abs(values).max() + 1e-6)


def checked(path, x=None, **options):
    """The imported model, once it has given what ONNX Runtime gives for the file."""
    model = importers.load(path, **options)
    if x is None:
        x = np.random.default_rng(0).normal(size=model.interface.input.shape).astype(np.float32)
    assert_same(imported(model, x), expected(path, x))
    return model


def kinds(model):
    return [type(operator).__name__ for operator in model.network.operators]


def in_int8(path, x, calibration=None):
    """The outputs of the compiled model, by default calibrated on `x` itself."""
    program = litenpu.compile(path, [x] if calibration is None else calibration or None)
    with litenpu.Session(program, backend="reference") as session:
        return session.run(x).outputs
