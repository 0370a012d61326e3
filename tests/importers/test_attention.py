"""Matrix products of two maps, softmax, and the maximum over channels."""

from dataclasses import replace

import numpy as np
import pytest

import litenpu
from litenpu import importers
from litenpu.ir.int8_graph import MatrixProduct
from litenpu.ir.validation import validate
from support.blocks import between_convs, snr_on_accelerator
from support.onnx_models import Net, checked, kinds, quantised

SWAP = [0, 1, 3, 2]


def split(net, x, heads=2):
    """Queries and keys of 4 channels a head, and 12 channels of values in all."""
    qkv = net.Reshape(net.conv(x, 12, 8 * heads + 12), [1, heads, -1, 70])
    return net.Split(qkv, [4, 4, 12 // heads], axis=2, outputs=3)


def logits(net, q, k, gain=0.5):
    return net.Mul(net.MatMul(net.Transpose(q, perm=SWAP), k), gain)


def as_yolo(net, x):
    q, k, v = split(net, x)
    shares = net.Softmax(logits(net, q, k), axis=-1)
    mixed, v = (
        net.Reshape(y, [1, 12, 7, 10]) for y in (net.MatMul(v, net.Transpose(shares, perm=SWAP)), v)
    )
    return net.Add(mixed, net.Mul(net.conv(v, 12, 12, 3, group=12), 0.05))


def keys_first(net, x):
    q, k, v = split(net, x, 3)
    shares = net.Softmax(logits(net, k, q), axis=2)
    return net.Reshape(net.MatMul(v, shares), [1, 12, 7, 10])


def transposed_before_softmax(net, x):
    q, k, v = split(net, x)
    shares = net.Softmax(net.Transpose(logits(net, k, q), perm=SWAP), axis=-1)
    return net.Reshape(net.MatMul(v, net.Transpose(shares, perm=SWAP)), [1, 12, 7, 10])


def as_timm(net, x):
    tokens = net.Transpose(net.Reshape(x, [1, 12, 70]), perm=[0, 2, 1])
    qkv = net.Reshape(net.MatMul(tokens, net.weights(36, 12).T), [1, 70, 3, 2, 6])
    qkv = net.Transpose(qkv, perm=[2, 0, 3, 1, 4])
    q, k, v = (net.Gather(qkv, at, axis=0) for at in range(3))
    shares = net.Softmax(net.MatMul(net.Mul(q, 6**-0.5), net.Transpose(k, perm=SWAP)), axis=-1)
    mixed = net.Reshape(net.Transpose(net.MatMul(shares, v), perm=[0, 2, 1, 3]), [1, 7, 10, 12])
    return net.Transpose(mixed, perm=[0, 3, 1, 2])


def non_local(net, x):
    """One head, whose keys are fewer than its queries, and are counted column by column."""
    pooled = net.Transpose(net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), perm=SWAP)
    q = net.Transpose(net.Reshape(net.Mul(x, 0.2), [1, 12, 70]), perm=[0, 2, 1])
    k = net.Reshape(pooled, [1, 12, 15])
    shares = net.Transpose(net.Softmax(net.MatMul(q, k), axis=-1), perm=[0, 2, 1])
    return net.Reshape(net.MatMul(k, shares), [1, 12, 7, 10])


def shared_keys(net, x):
    q, k, v = (net.Reshape(net.conv(x, 12, 4 * n), [1, n, 4, 70]) for n in (3, 1, 1))
    shares = net.Softmax(logits(net, q, k), axis=-1)
    return net.Reshape(net.MatMul(v, net.Transpose(shares, perm=SWAP)), [1, 12, 7, 10])


def without_softmax(net, x):
    q, k, v = split(net, x)
    shares = net.Transpose(net.Relu(logits(net, q, k, -0.1)), perm=SWAP)
    return net.Reshape(net.MatMul(v, shares), [1, 12, 7, 10])


def softmax_of_channels(net, x):
    return net.Softmax(x, axis=1)


def softmax_of_strided_channels(net, x):
    return net.Reshape(net.Softmax(net.Reshape(x, [1, 3, 4, 70]), axis=1), [1, 12, 7, 10])


def maxout(net, x):
    return net.ReduceMax(net.Reshape(net.conv(x, 12, 36), [1, 3, 12, 7, 10]), [1], keepdims=0)


def cbam(net, x):
    x = net.Relu(x)
    first, second = net.weights(4, 12, 1, 1), net.weights(12, 4, 1, 1)
    pools = net.GlobalAveragePool(x), net.GlobalMaxPool(x)
    excited = net.Add(*(net.Conv(net.Relu(net.Conv(y, first)), second) for y in pools))
    x = net.Mul(x, net.Sigmoid(excited))
    summary = net.Concat(net.ReduceMean(x, [1]), net.ReduceMax(x, [1]), axis=1)
    return net.Mul(x, net.Sigmoid(net.conv(summary, 2, 1, 7)))


@pytest.mark.parametrize(
    "build",
    [
        *(as_yolo, keys_first, transposed_before_softmax, as_timm, non_local, shared_keys),
        *(without_softmax, softmax_of_channels, softmax_of_strided_channels, maxout, cbam),
    ],
)
def test_it_runs_on_the_accelerator(build, tmp_path):
    assert snr_on_accelerator(between_convs(build), tmp_path) > 27


def test_softmax_before_opset_13_takes_all_later_axes(tmp_path):
    def build(net, x):
        last = net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), [70, 3, 4])
        return net.Transpose(net.Reshape(net.Softmax(last), [1, 7, 10, 12]), perm=[0, 3, 1, 2])

    assert snr_on_accelerator(between_convs(build, opset=12), tmp_path) > 27


@pytest.mark.parametrize("calibrated", [True, False])
def test_flat_and_peaked_queries_among_400_keys_are_both_accurate(calibrated, tmp_path):
    """Eight bits hold neither the flat ones' probabilities, nor both kinds' undivided sums."""
    net = Net(1, 12, 20, 20)

    def stored(x, reach):
        return x if calibrated else net.stored(x, reach / 127)

    q, k, v = net.Split(net.Reshape(stored("x", 2), [1, 1, 12, 400]), [4, 4, 4], axis=2, outputs=3)
    shares = net.Softmax(stored(logits(net, q, k, 4.0), 24), axis=-1)
    stored(net.MatMul(v, net.Transpose(shares, perm=SWAP)), 2)
    samples = [net.rng.uniform(-1, 1, net.shape).astype(np.float32) for _ in range(3)]
    for sample in samples:
        sample[0, :4] *= np.geomspace(1 / 8, 2, 20)
        sample[0, 8:] += 1
    assert snr_on_accelerator(net, tmp_path, samples, calibrated) > 30


@pytest.mark.parametrize("build", [as_yolo, softmax_of_channels, cbam])
def test_a_quantised_file_needs_no_calibration(build, tmp_path):
    net = between_convs(build)
    samples = net.samples()
    model = checked(net.save(tmp_path))
    (wanted,) = model.evaluator()(samples[0]).values()
    program = litenpu.compile(quantised(net.model(), samples, tmp_path))
    assert not program.interface.tail
    with litenpu.Session(program, backend="reference") as session:
        (found,) = session.run(samples[0]).outputs.values()
    assert np.linalg.norm(found - wanted) < 0.1 * np.linalg.norm(wanted)


def test_a_saved_program_keeps_its_attention_and_is_checked(tmp_path):
    net = between_convs(as_yolo)
    program = litenpu.compile(net.save(tmp_path), net.samples(), config="small")
    program.save(tmp_path / "net.npu")
    assert litenpu.load(tmp_path / "net.npu").schedule == program.schedule

    def swapped(one):
        is_product = isinstance(one, MatrixProduct)
        return replace(one, over_pixels=not one.over_pixels) if is_product else one

    graph = replace(program.graph, operators=tuple(map(swapped, program.graph.operators)))
    with pytest.raises(litenpu.Error, match="do not give"):
        validate(graph, program.interface, program.head)


def test_the_products_count_as_the_models_work(tmp_path):
    net = Net(1, 12, 7, 10)
    q, k, v = net.Split(net.Reshape("x", [1, 2, 6, 70]), [1, 1, 4], axis=2, outputs=3)
    net.MatMul(v, net.Transpose(net.Softmax(logits(net, q, k), axis=-1), perm=SWAP))
    model = checked(net.save(tmp_path))
    assert model.network.macs == 2 * 70 * 70 * (1 + 4)
    assert kinds(model).count("MatrixProduct") == 2 and "Conv" not in kinds(model)


def test_a_softmax_or_a_product_after_all_weights_stays_on_the_host(tmp_path):
    net = Net(1, 12, 7, 10)
    q, k, _ = split(net, "x")
    model = checked(net.save(tmp_path, net.Softmax(q, axis=2), logits(net, q, k)))
    assert kinds(model) == ["Conv"]


def over_pixels(net, x):
    return net.Softmax(x, axis=-1, name="culprit")


def between_channels(net, x):
    rows = net.Reshape(x, [1, 12, 70])
    products = net.MatMul(rows, net.Transpose(rows, perm=[0, 2, 1]), name="culprit")
    return net.Reshape(net.MatMul(products, rows), [1, 12, 7, 10])


def within_rows(net, x):
    rows = net.Transpose(x, perm=[0, 2, 1, 3])
    products = net.MatMul(net.Transpose(rows, perm=SWAP), rows, name="culprit")
    return net.Transpose(net.MatMul(rows, products), perm=[0, 2, 1, 3])


@pytest.mark.parametrize("build", [over_pixels, between_channels, within_rows])
def test_other_attention_is_refused_by_its_node(build, tmp_path):
    with pytest.raises(litenpu.Error, match=r"'culprit'.*needs"):
        importers.load(between_convs(build).save(tmp_path))
