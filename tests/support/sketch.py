"""Small float graphs for the quantiser's tests, and their results in int8 and in float."""

from math import prod

import numpy as np

from litenpu.ir import float_graph as ops
from litenpu.ir.float_eval import Evaluator
from litenpu.ir.model_io import Interface
from litenpu.ir.reference import evaluate
from litenpu.program import Program
from litenpu.quantiser import calibrate, quantise
from litenpu.quantiser.noise import Noise


class Sketch:
    """Builds a network whose input is "x". Each method gives the name of its result."""

    def __init__(self, shape, seed=0):
        self.shapes = {"x": shape}
        self.operators = []
        self.last = "x"
        self.rng = np.random.default_rng(seed)

    def put(self, kind, shape, *inputs, **fields):
        name = f"{kind.__name__.lower()}{len(self.operators)}"
        if issubclass(kind, ops.Activated):
            fields["bias"] = np.full(shape[0], fields.get("bias", 0), np.float32)
        if "weights" in fields:
            fields["weights"] = np.asarray(fields["weights"], np.float32)
        self.operators.append(kind(name=name, inputs=inputs or (self.last,), output=name, **fields))
        self.shapes[name] = tuple(map(int, shape))
        self.last = name
        return name

    def conv(self, channels, kernel=1, source=None, groups=1, **fields):
        """A convolution that keeps the map's size, by default with random weights."""
        source = source or self.last
        inputs, *size = self.shapes[source]
        weights = self.rng.normal(size=(channels, inputs // groups, kernel, kernel))
        fields = {"weights": weights / np.sqrt(weights[0].size)} | fields
        padding = (kernel // 2,) * 2
        return self.put(
            ops.Conv, (channels, *size), source, groups=groups, padding=padding, **fields
        )

    def network(self, *outputs, scales=None):
        outputs = outputs or (self.last,)
        return ops.Network(self.shapes, tuple(self.operators), "x", outputs, 0, scales or {})

    def program(self, name, config, samples=4, preprocessing=None):
        """Calibrated on its own samples. All its convolutions must keep the map's size."""
        network = self.network()
        statistics = calibrate(network, self.samples(samples))
        return Program(
            name=name,
            config=config,
            graph=quantise(network, statistics, preprocessing),
            interface=Interface.of_maps(self.shapes, "x", network.outputs),
            macs=sum(conv.weights.size for conv in self.operators) * prod(self.shapes["x"][1:]),
            preprocessing=preprocessing,
        )

    def decibels(self, samples=8):
        """The SNR of the last result, on other samples than it is calibrated on."""
        network, noise = self.network(), Noise()
        graph = quantise(network, calibrate(network, self.samples(samples)))
        for x in self.samples():
            found = real(graph, self.last, evaluate(graph, store(graph, x))[self.last])
            noise.add(Evaluator(network)(x)[self.last], found)
        return noise.decibels

    def samples(self, count=4):
        return list(self.rng.normal(size=(count, *self.shapes["x"])).astype(np.float32))


def real(graph, name, stored):
    return graph.tensors[name].real(stored)


def store(graph, x):
    return graph.tensors[graph.input].store(x)


def error_in_steps(network, graph, stored, x=None):
    """The largest distance of the first output from float, for the input that `stored` means."""
    name = network.outputs[0]
    expected = Evaluator(network)(real(graph, "x", stored) if x is None else x)[name]
    found = real(graph, name, evaluate(graph, stored)[name])
    return (np.abs(found - expected) / graph.tensors[name].scale[:, None, None]).max()


def calibrated(network, samples):
    """The quantised graph, and its largest error in output steps on the samples."""
    graph = quantise(network, calibrate(network, samples))
    return graph, max(error_in_steps(network, graph, store(graph, x)) for x in samples)
