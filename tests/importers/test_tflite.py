"""TFLite files, against the LiteRT interpreter."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import litenpu
from litenpu import Error, importers
from litenpu.importers import limits
from litenpu.importers.tflite.operators import SPELLINGS
from litenpu.vision.heads import HeadKind
from litenpu.vision.preprocessing import USUAL
from support.onnx_models import assert_same, imported, in_int8, kinds
from support.tflite_models import LiteNet, LiteRT

VALID = {"padding": schema.Padding.VALID}
RELU, RELU6 = ({"fusedActivationFunction": number} for number in (1, 3))
HALVING = {"strideH": 2, "strideW": 2}
POOL = {"filterHeight": 3, "filterWidth": 2} | HALVING
STEP = 0.03


def unary(*names):
    return {kind: lambda n, x, kind=kind: getattr(n, kind)(x) for kind in names}


def of_positives(*names):
    return {k: lambda n, x, k=k: getattr(n, k)(n.ADD(n.ABS(x), 0.5, Add={})) for k in names}


def resized(kind, table, **options):
    return lambda n, x: [
        getattr(n, kind)(x, size, **{table: options}) for size in ([14, 16], [10, 5], [1, 12])
    ]


def transposed(size, kernel, **options):
    def build(net, x):
        weights, bias = net.weights(5, kernel, kernel, 4)
        return net.TRANSPOSE_CONV([1, *size, 5], weights, x, bias, TransposeConv=HALVING | options)

    return build


def reshaped_by_its_shape(net, x):
    shape = net.SHAPE(x, into=net.tensor(np.int32), Shape={"outType": schema.TensorType.INT32})
    masks = {"shrinkAxisMask": 1}
    depth = net.STRIDED_SLICE(shape, [-1], [0], [1], into=net.tensor(np.int32), StridedSlice=masks)
    return net.RESHAPE(x, net.PACK(-1, depth, into=net.tensor(np.int32), Pack={"valuesCount": 2}))


def half_weights(net, x):
    halves = net.tensor(np.float16, (3, 1, 1, 4), values=net.rng.normal(size=12))
    weights = net.DEQUANTIZE(halves, into=net.map((3, 1, 1, 4)))
    return net.CONV_2D(x, weights, np.ones(3), Conv2D=HALVING)


def attention(net, x):
    """As Ultralytics' exports spell it."""
    heads = net.RESHAPE(net.TRANSPOSE(net.conv(x, 4, 16), [0, 3, 1, 2]), [1, 2, 8, 56])
    q, k, v = net.SPLIT_V(heads, [2, 2, 4], 2, outputs=3, SplitV={"numSplits": 3})
    logits = net.MUL(net.BATCH_MATMUL(q, k, BatchMatMul={"adjX": True}), 0.5, Mul={})
    shares = net.SOFTMAX(logits, Softmax={"beta": 1.0})
    mixed = net.RESHAPE(net.BATCH_MATMUL(v, shares, BatchMatMul={"adjY": True}), [1, 8, 7, 8])
    return net.conv(net.TRANSPOSE(mixed, [0, 2, 3, 1]), 8, 4)


CASES = {
    "attention": attention,
    **unary("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ELU", "HARD_SWISH", "LOGISTIC"),
    **unary("TANH", "EXP", "NEG", "FLOOR", "SQUARE", "LOG_SOFTMAX"),
    **of_positives("LOG", "SQRT", "RSQRT"),
    "slopes": lambda n, x: [
        n.LEAKY_RELU(x, LeakyRelu={"alpha": 0.2}),
        n.PRELU(x, [[[0.1, -0.2, 0.3, 2]]]),
    ],
    "gelu": lambda n, x: [n.GELU(x, Gelu={"approximate": each}) for each in (False, True)],
    "arithmetic": lambda n, x: [
        n.SUB([1.0, 2, 3, 4], x, Sub=RELU),
        n.DIV(x, 0.1, Div=RELU6),
        n.MINIMUM(n.MAXIMUM(x, -0.5), 0.7),
        n.POW(x, 2.0),
        n.ADD_N(x, x, n.TANH(x)),
        n.SQUARED_DIFFERENCE(x, [1.0, 0, 2, 0]),
    ],
    "gate": lambda n, x: n.MUL(x, n.MEAN(x, [1, 2], Reducer={"keepDims": True}), Mul={}),
    "reductions": lambda n, x: [n.SUM(x, [-1, 3], Reducer={}), n.REDUCE_MAX(x, 1, Reducer={})],
    "softmax": lambda n, x: n.SOFTMAX(x, Softmax={"beta": 0.5}),
    "best": lambda n, x: n.CAST(
        n.ARG_MAX(x, 3, into=n.tensor(np.int32), ArgMax={"outputType": schema.TensorType.INT32})
    ),
    "convolutions": lambda n, x: [
        n.conv(x, 4, 3, (3, 2), **HALVING, **RELU6),
        n.conv(x, 4, 3, (2, 3), strideW=3, **VALID),
        n.conv(x, 4, 3, (3, 4), dilationHFactor=2, fusedActivationFunction=2),
        n.conv(x, 2, 6, (3, 3)),
    ],
    "depthwise": lambda n, x: n.DEPTHWISE_CONV_2D(
        x, *n.weights(1, 3, 3, 8, axis=3), DepthwiseConv2D=HALVING | {"depthMultiplier": 2}
    ),
    "transposed": transposed((14, 16), 3, **RELU),
    "transposed, odd": transposed((13, 15), 4),
    "transposed, valid": transposed((16, 17), 3, **VALID),
    "float16": half_weights,
    "pools": lambda n, x: [
        n.MAX_POOL_2D(x, Pool2D=POOL),
        n.AVERAGE_POOL_2D(x, Pool2D=POOL | RELU),
        n.AVERAGE_POOL_2D(x, Pool2D=POOL | VALID),
    ],
    "dense": lambda n, x: [
        n.FULLY_CONNECTED(x, *n.weights(5, 224), FullyConnected=RELU),
        n.FULLY_CONNECTED(x, n.weights(5, 4)[0], None, FullyConnected={"keepNumDims": True}),
        n.BATCH_MATMUL(x, n.weights(5, 4)[0], BatchMatMul={"adjY": True}),
    ],
    **{
        f"{kind} {options}": resized(kind, table, **dict.fromkeys(options, True))
        for kind, table in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for options in ([], ["alignCorners"], ["halfPixelCenters"])
    },
    "blocks": lambda n, x: n.SPACE_TO_DEPTH(
        n.TILE(n.DEPTH_TO_SPACE(n.conv(x, 4, 8), DepthToSpace={"blockSize": 2}), [1, 1, 2, 1]),
        SpaceToDepth={"blockSize": 2},
    ),
    "padding": lambda n, x: [
        n.PAD(x, pads := [[0, 0], [1, 2], [3, 0], [0, 0]]),
        n.PADV2(x, pads, 1.5),
        *(n.MIRROR_PAD(x, pads, MirrorPad={"mode": mode}) for mode in (0, 1)),
    ],
    "shapes": lambda n, x: [
        reshaped_by_its_shape(n, x),
        n.RESHAPE(x, Reshape={"newShape": [1, -1, 4]}),
        n.SQUEEZE(n.EXPAND_DIMS(x, -1), Squeeze={"squeezeDims": [0]}),
        n.SQUEEZE(n.TRANSPOSE(x, [0, 3, 1, 2]), Squeeze={}),
    ],
    "parts": lambda n, x: [
        n.CONCATENATION(*n.SPLIT(3, x, outputs=2, Split={"numSplits": 2}), Concatenation={}),
        *n.SPLIT_V(x, [-1, 3], 2, outputs=2, SplitV={"numSplits": 2}),
        *n.UNPACK(x, outputs=4, Unpack={"num": 4, "axis": 3}),
        n.GATHER(x, [3, 0], Gather={"axis": -1}),
    ],
    "slices": lambda n, x: [
        n.SLICE(x, [0, 1, 2, 0], [1, -1, 3, 2]),
        n.STRIDED_SLICE(x, [0, 1, -5, 1], [1, 9, -1, 3], [1, 2, 1, 1], StridedSlice={}),
        n.STRIDED_SLICE(
            *(x, [0, 3, 3, -1], [0, 0, 3, 0], [1, 1, -2, 1]),
            StridedSlice={"beginMask": 4, "endMask": 7, "shrinkAxisMask": 8},
        ),
    ],
}


def case(name):
    net = LiteNet(1, 7, 8, 3)
    results = CASES[name](net, net.conv(net.x, 3, 4))
    net.graph.outputs = results if isinstance(results, list) else [results]
    return net


@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_what_litert_gives(name, tmp_path):
    net = case(name)
    path, x = net.save(tmp_path), net.sample()
    assert_same(imported(importers.load(path), x), LiteRT(path)(x))


def test_every_operator_has_a_case_and_is_in_the_manual():
    names = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    nets = [*map(case, CASES), mobile((np.int8, STEP))]
    assert {names[c.builtinCode] for net in nets for c in net.model.operatorCodes} == {*SPELLINGS}
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text(encoding="utf-8")
    listed = page.partition("\nOperators: `ABS`")[2].partition(".")[0]
    assert ["ABS", *re.findall(r"\w+", listed)] == sorted(SPELLINGS)


def mobile(stored):
    """The blocks of MobileNets and EfficientNets."""
    net = LiteNet(1, 12, 12, 3, stored=stored)
    x = net.PAD(net.x, [[0, 0], [0, 1], [0, 1], [0, 0]])
    x = net.conv(x, 3, 8, (3, 3), **HALVING, **VALID, **RELU6)
    options = {"strideH": 1, "strideW": 1, "depthMultiplier": 1}
    y = net.DEPTHWISE_CONV_2D(x, *net.weights(1, 3, 3, 8, axis=3), DepthwiseConv2D=options)
    y = net.HARD_SWISH(y)
    gate = net.conv(net.MEAN(y, [1, 2], Reducer={"keepDims": True}), 8, 8)
    unit = stored and net.tensor(stored[0], (), 1 / 256, np.iinfo(stored[0]).min)
    y = net.conv(net.MUL(y, net.LOGISTIC(gate, into=unit), Mul={}), 8, 8)
    x = net.MAX_POOL_2D(net.ADD(x, y, Add=RELU), Pool2D=POOL)
    logits = net.conv(x, 8, 10, (3, 3), **VALID)
    if stored:
        net.DEQUANTIZE(net.QUANTIZE(logits), into=net.tensor(np.float32))
    return net


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_quantised_model_needs_no_samples_and_stays_within_two_steps(dtype, tmp_path):
    net = mobile((dtype, STEP))
    path = net.save(tmp_path)
    model = importers.load(path)
    assert not model.interface.tail and not model.preprocessing
    assert kinds(model).count("Conv") == 5
    for x in (net.sample() for _ in range(3)):
        (found,), (wanted,) = in_int8(path, x, []).values(), LiteRT(path)(x).values()
        assert np.ptp(wanted) > 20 * STEP and abs(found - wanted).max() < 2.5 * STEP


def test_a_float_model_is_calibrated(tmp_path):
    net = mobile(None)
    path, x = net.save(tmp_path), net.sample()
    assert_same(in_int8(path, x), LiteRT(path)(x), 0.05)
    with pytest.raises(Error, match="needs calibration"):
        litenpu.compile(path)


def test_free_axes_come_from_a_size(tmp_path):
    net = LiteNet(1, 1, 1, 3)
    net.conv(net.x, 3, 4, (3, 3), **HALVING)
    net.graph.tensors[0].shapeSignature = [-1, -1, -1, 3]
    with pytest.raises(importers.FreeAxesError):
        importers.load(net.save(tmp_path))
    assert importers.load(net.save(tmp_path), size=(9, 6)).interface.ports[0].shape == (1, 5, 3, 4)


@pytest.mark.parametrize(("dtype", "step"), [(np.uint8, 1 / 128), (np.int8, 1 / 255)])
def test_an_input_of_pixels_takes_them_whole(dtype, step, tmp_path):
    net = LiteNet(1, 6, 8, 3, stored=(dtype, step))
    net.conv(net.x, 3, 4, (3, 3))
    path, pixels = net.save(tmp_path), net.rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
    with litenpu.Session(litenpu.compile(path), "reference") as session:
        (found,) = session.run_image(Image.fromarray(pixels)).outputs.values()
    (wanted,) = LiteRT(path)((pixels[None] - 120.0) * step).values()
    assert abs(found - wanted).max() < 1.5 * step
    with pytest.raises(Error, match="input is bytes"):
        litenpu.compile(path, scale=1)


@pytest.mark.parametrize(("name", "spell"), [("metadata.json", json.dumps), ("temp_meta.txt", str)])
def test_ultralytics_metadata(name, spell, tmp_path):
    path = mobile(None).save(tmp_path)
    stated = {"author": "Ultralytics", "task": "detect", "names": {1: "bär", 0: "it's"}}
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, spell(stated))
    model = importers.load(path)
    assert (model.labels, model.hint) == (("it's", "bär"), HeadKind.YOLOV8)
    assert model.preprocessing == USUAL["yolo"]


def custom(net):
    net.CUSTOM(net.x)
    net.model.operatorCodes[-1].customCode = "edgetpu-custom-op"


def changed(index, **fields):
    return lambda net: vars(net.graph.tensors[index]).update(fields)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda net: net.L2_NORMALIZATION(net.x), r"'t4' \(L2_NORMALIZATION\).*not supported"),
        (custom, "edgetpu-custom-op.*not supported"),
        (lambda net: net.graph.inputs.append(1), "one input, and this one has 2"),
        (lambda net: net.RELU(net.Index(99)), "no tensor 99"),
        (lambda net: net.RELU(net.map()), "nothing computes the tensor 't4'"),
        (lambda net: net.RELU(net.x, into=3), "'t3' is defined twice"),
        (lambda net: net.conv(net.x, 3, 4, strideH=0), "strides"),
        (lambda net: net.conv(net.x, 3, 4, fusedActivationFunction=5), "fused activation"),
        (lambda net: net.RESIZE_NEAREST_NEIGHBOR(net.x, [2**30] * 2), "too large"),
        (lambda net: net.PAD(net.x, [[0, 2**20]] * 4), "too large"),
        (changed(0, shape=[1, 2**20, 2**20, 3]), "too large"),
        (changed(1, shape=[2**30, 1, 1, 3]), "'t1'.* do not fit its shape"),
        (changed(1, sparsity=schema.SparsityParametersT()), "sparse"),
        (changed(3, type=schema.TensorType.INT16), "'t3'.*INT16"),
    ],
)
def test_a_refusal_names_its_cause(change, reason, tmp_path):
    net = LiteNet(1, 6, 6, 3)
    net.conv(net.x, 3, 4)
    change(net)
    with pytest.raises(Error, match=rf"net\.tflite: .*{reason}"):
        importers.load(net.save(tmp_path))


@pytest.mark.parametrize(("limit", "what"), [("NODES", "nodes"), ("WEIGHTS", "weights")])
def test_the_limits_hold(limit, what, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(Error, match=rf"too large: \d+ {what}"):
        importers.load(mobile(None).save(tmp_path))


def test_a_truncated_file_is_refused(tmp_path):
    path = mobile((np.int8, STEP)).save(tmp_path)
    whole = path.read_bytes()
    for length in (0, 7, *range(8, len(whole) - 64, 131)):
        path.write_bytes(whole[:length])
        with pytest.raises(Error, match=r"not a TFLite model|damaged or truncated"):
            importers.load(path)


@pytest.mark.parametrize("stored", [None, (np.int8, STEP)])
def test_a_damaged_file_is_refused_or_runs(stored, scale, tmp_path):
    net, refusals = mobile(stored), 0
    path = net.save(tmp_path)
    whole = np.fromfile(path, np.uint8)
    for _ in range(60 * scale):
        data = whole.copy()
        data[net.rng.integers(len(data), size=3)] = net.rng.choice([0, 1, 2, 127, 128, 255], 3)
        data.tofile(path)
        try:
            model = importers.load(path)
        except Error as refusal:
            assert "\n" not in str(refusal)
            refusals += 1
        else:
            imported(model, np.zeros(model.interface.input.shape))
    assert refusals


def test_a_quantised_model_is_exact_on_the_soc(tmp_path):
    net = mobile((np.int8, STEP))
    assert_exact_on_the_soc(net.save(tmp_path), net.sample())


def assert_exact_on_the_soc(path, x):
    program = litenpu.compile(path, config="small")
    with litenpu.Session(program) as soc, litenpu.Session(program, "reference") as reference:
        (found,), (wanted,) = (session.run(x).tensors.values() for session in (soc, reference))
    assert len(np.unique(wanted)) > 5
    np.testing.assert_array_equal(found, wanted)


def tiny_inputs(name, data, count):
    """Photos for MLPerf Tiny's ResNet, and noise with the spread of features for the other."""
    if name == "kws_ref_model":
        noise = np.random.default_rng(0).normal(size=(count, 1, 49, 10, 1))
        return (3 * noise - 20 * np.eye(10)[:, :1]).astype(np.float32)
    photos = sorted((data / "imagenet").iterdir())[:count]
    return [np.float32(Image.open(x).convert("RGB").resize((32, 32)))[None] for x in photos]


@pytest.mark.parametrize("name", ["pretrainedResnet_quant", "kws_ref_model"])
def test_mlperf_tiny_is_close_to_litert_and_exact_on_the_soc(name, data):
    path = data / "models" / f"{name}.tflite"
    program, litert, inputs = litenpu.compile(path), LiteRT(path), tiny_inputs(name, data, 20)
    assert program.head.kind is HeadKind.CLASSIFIER
    distances = []
    with litenpu.Session(program, "reference") as session:
        for x in inputs:
            litert(x)
            (found,), (wanted, step) = (
                program.dequantise(session.run(x).tensors).values(),
                litert.logits(),
            )
            distances.append(abs(found.ravel() - wanted.ravel()) / step)
    assert np.mean(distances) < 2 and np.max(distances) < 12
    assert_exact_on_the_soc(path, inputs[0])


def test_an_ultralytics_export_gives_its_boxes_with_no_option(data):
    program = litenpu.compile(data / "models" / "yolov8n_full_integer_quant.tflite")
    with litenpu.Session(program, "reference") as session:
        detections = session.run_image(data / "photos" / "person.jpg").detections
    assert {program.labels[box.class_index] for box in detections} == {"person", "dog", "horse"}
