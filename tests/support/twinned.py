"""Networks in which one map needs 12 bits: a spike sets its range, and its reader's does not."""

import numpy as np

from litenpu.ir import float_graph as ops
from litenpu.ir.float_eval import Evaluator
from litenpu.ir.float_graph import LINEAR, Activation, FixedScale
from litenpu.ir.functions import SIGMOID
from litenpu.ir.reference import evaluate
from litenpu.quantiser import calibrate, quantise
from litenpu.quantiser.channels import Channels
from litenpu.quantiser.noise import Noise
from support.sketch import Sketch, real, store

SHAPE = (6, 8, 8)
WRITERS = ("dense", "depthwise", "add", "gate", "transposed")
READERS = ("pointwise", "padded", "depthwise", "add", "routed", "average")


def twinned(writer, reader, activation=LINEAR):
    """The sketch, and the name of that map."""
    sketch = Sketch(SHAPE)
    match writer:
        case "dense":
            sketch.conv(6, 3, activation=activation)
        case "depthwise":
            sketch.conv(6, 3, groups=6)
        case "add":
            shuffled = sketch.put(ops.Gather, SHAPE, channels=np.int32([1, 2, 3, 4, 5, 0]))
            sketch.put(ops.Add, SHAPE, "x", shuffled, weights=[[1] * 6, [0.37] * 6])
        case "gate":
            weights, gentle = np.zeros((6, *SHAPE)), Activation(function=SIGMOID)
            factor = sketch.put(ops.Conv, (6, 1, 1), weights=weights, bias=0.6, activation=gentle)
            sketch.put(ops.Gate, SHAPE, "x", factor)
        case "transposed":
            weights = sketch.rng.normal(size=(6, 6, 2, 2))
            sketch.put(ops.ConvTranspose, SHAPE, weights=weights, stride=(2, 2), padding=(4, 4))
    wide = sketch.last
    match reader:
        case "pointwise":
            sketch.conv(5)
        case "padded":
            sketch.conv(5, 3)
        case "depthwise":
            sketch.conv(6, 3, groups=6)
        case "add":
            sketch.put(ops.Add, SHAPE, wide, "x", weights=[[1] * 6, [-0.5] * 6])
        case "routed":
            sketch.put(ops.Concat, (12, 8, 8), "x", wide)
            sketch.put(ops.Gather, (5, 8, 8), channels=np.int32([11, 7, 0, 7, 8]))
            sketch.put(ops.Upsample, (5, 16, 16), factor=(2, 2))
            sketch.conv(4)
        case "average":
            divisors = (np.int32([2] * 4),) * 2
            sketch.put(ops.AveragePool, (6, 4, 4), kernel=(2, 2), stride=(2, 2), divisors=divisors)
    return sketch, wide


def quantised(sketch, wide, spiked):
    """As if calibration had seen values ten times the usual ones, but only in the map `spiked`."""
    network = sketch.network(scales={"x": FixedScale(1 / 32, 0)})
    statistics = calibrate(network, samples(4))
    channels = Channels(network)
    for name, summary in statistics.tensors.items():
        summary.rows[:4, np.isin(channels[name.split("\t")[0]], channels[spiked])] *= 10
    return network, quantise(network, statistics, wide=wide)


def samples(count):
    steps = np.random.default_rng(0).integers(-100, 100, (count, *SHAPE))
    return list((steps / 32).astype(np.float32))


def decibels(sketch, wide, spiked):
    network, graph = quantised(sketch, wide, spiked)
    noise = Noise()
    for x in samples(2):
        found = real(graph, sketch.last, evaluate(graph, store(graph, x))[sketch.last])
        noise.add(Evaluator(network)(x)[sketch.last], found)
    return noise.decibels
