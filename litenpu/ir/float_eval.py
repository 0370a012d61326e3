"""Evaluates a float graph with ONNX Runtime."""

from collections.abc import Iterable, Mapping
from functools import partial, reduce, singledispatchmethod
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from litenpu.ir import float_graph as ops
from litenpu.ir import ort
from litenpu.ir.float_graph import Floats, Network

LARGEST_CONSTANT = 2**22
"""Larger weights are fed as inputs, since ONNX Runtime makes several copies of a constant."""


def argument_of(tensor: str) -> str:
    """The name, for `Evaluator`, of what enters the function of the activation giving `tensor`."""
    return f"{tensor}\targument"


def sum_of(tensor: str) -> str:
    """The name, for `Evaluator`, of what enters the activation giving `tensor`."""
    return f"{tensor}\tsum"


class Evaluator:
    """Computes `tensors` from `sources`: by default the network's outputs from its input.

    Fixed scales are ignored.
    """

    def __init__(
        self,
        network: Network,
        tensors: Iterable[str] | None = None,
        sources: Iterable[str] | None = None,
    ) -> None:
        self._sources = list(dict.fromkeys(sources or [network.input]))
        self._tensors = list(dict.fromkeys(network.outputs if tensors is None else tensors))
        export = _Export(network)
        self._fed = export.fed
        inputs = [*self._sources, *export.fed]
        self._session = ort.session(
            ort.model(export.nodes, inputs, self._tensors, export.constants)
        )

    def __call__(self, x: Floats) -> dict[str, Floats]:
        return self.run({self._sources[0]: x})

    def run(self, maps: Mapping[str, Floats]) -> dict[str, Floats]:
        feeds = {name: np.ascontiguousarray(maps[name][None], np.float32) for name in self._sources}
        values = self._session.run(self._tensors, feeds | self._fed)
        return {name: value[0] for name, value in zip(self._tensors, values, strict=True)}


class _Export:
    """The ONNX nodes and constants of a network, on tensors with a batch axis."""

    def __init__(self, network: Network) -> None:
        self.shapes = network.shapes
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.fed: dict[str, Floats] = {}
        for operator in network.operators:
            value = self.compute(operator)
            if isinstance(operator, ops.Activated):
                value = self.activate(value, operator)
            self.name(value, operator.output)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"\tnode{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [output], **attributes))
        return output

    def name(self, value: str, name: str) -> str:
        self.nodes.append(onnx.helper.make_node("Identity", [value], [name]))
        return name

    def constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"\tconstant{len(self.constants) + len(self.fed)}"
        array: np.ndarray = np.asarray(value, dtype, order="C")
        if array.size > LARGEST_CONSTANT and dtype is np.float32:
            self.fed[name] = array
        else:
            self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def per_channel(self, value: ArrayLike) -> str:
        return self.constant(np.reshape(value, (-1, 1, 1)))

    def reshape(self, value: str, *shape: int) -> str:
        return self.node("Reshape", value, self.constant(shape, np.int64))

    def grouped(self, tensor: str, groups: int) -> str:
        """As [group, channel, pixel]."""
        return self.reshape(tensor, groups, self.shapes[tensor][0] // groups, -1)

    def pad(self, value: str, pads: list[int], fill: float = 0.0) -> str:
        """Pads or crops by (top, left, bottom, right)."""
        for part in (np.maximum(pads, 0), np.minimum(pads, 0)):
            if part.any():
                widths = self.constant([0, 0, *part[:2], 0, 0, *part[2:]], np.int64)
                value = self.node("Pad", value, widths, self.constant(fill))
        return value

    def window_pads(self, operator: ops.Conv | ops.Pool) -> list[int]:
        """The padding on all four sides that gives the operator's output its shape."""
        source, result = self.shapes[operator.inputs[0]], self.shapes[operator.output]
        _, after = ops.overhang(operator, source[1:], result[1:])
        after[(after < 0) & (-after < operator.stride)] = 0
        return [*operator.padding, *after.tolist()]

    def activate(self, value: str, operator: ops.Activated) -> str:
        activation = operator.activation
        value = self.name(value, sum_of(operator.output))
        if not np.any(activation.slope):
            value = self.node("Relu", value)
        elif np.ndim(activation.slope):
            value = self.node("PRelu", value, self.per_channel(activation.slope))
        elif activation.slope != 1:
            value = self.node("LeakyRelu", value, alpha=float(activation.slope))
        if activation.clips:
            bounds = self.constant(activation.low), self.constant(activation.high)
            value = self.node("Clip", value, *bounds)
        if activation.function:
            argument = self.name(value, argument_of(operator.output))
            value = f"{operator.output}\tfunction"
            self.nodes += activation.function.nodes(argument, value)
        return value

    @singledispatchmethod
    def compute(self, operator: ops.Operator) -> str:
        raise NotImplementedError(type(operator))

    @compute.register
    def _conv(self, conv: ops.Conv) -> str:
        value, bias = conv.inputs[0], conv.bias
        if conv.pad_value is not None:
            value = self.node("Sub", value, self.per_channel(conv.pad_value))
            bias = bias + ops.response(conv, conv.pad_value)
        pads = self.window_pads(conv)
        if min(pads) < 0:
            value, pads = self.pad(value, pads), [0] * 4
        return self.node(
            "Conv",
            value,
            self.constant(conv.weights),
            self.constant(bias),
            group=conv.groups,
            strides=conv.stride,
            dilations=conv.dilation,
            pads=pads,
        )

    @compute.register
    def _conv_transpose(self, conv: ops.ConvTranspose) -> str:
        full = self.node(
            "ConvTranspose",
            conv.inputs[0],
            self.constant(ops.swap_channels(conv.weights, conv.groups)),
            group=conv.groups,
            strides=conv.stride,
            dilations=conv.dilation,
        )
        steps = np.array(self.shapes[conv.inputs[0]][1:]) - 1
        size = steps * conv.stride + (np.array(conv.kernel) - 1) * conv.dilation + 1
        after = np.add(self.shapes[conv.output][1:], conv.padding) - size
        placed = self.pad(full, [-conv.padding[0], -conv.padding[1], *after])
        return self.node("Add", placed, self.per_channel(conv.bias))

    @compute.register
    def _max_pool(self, pool: ops.MaxPool) -> str:
        padded = self.pad(pool.inputs[0], self.window_pads(pool), -np.inf)
        return self.node(
            "MaxPool",
            padded,
            kernel_shape=pool.kernel,
            strides=pool.stride,
            dilations=pool.dilation,
        )

    @compute.register
    def _average_pool(self, pool: ops.AveragePool) -> str:
        channels = self.shapes[pool.output][0]
        sums = self.node(
            "Conv",
            self.pad(pool.inputs[0], self.window_pads(pool)),
            self.constant(np.ones((channels, 1, *pool.kernel))),
            group=channels,
            strides=pool.stride,
            dilations=pool.dilation,
        )
        return self.node("Div", sums, self.constant(np.outer(*pool.divisors)))

    @compute.register
    def _add(self, add: ops.Add) -> str:
        terms = [
            name if (weights == 1).all() else self.node("Mul", name, self.per_channel(weights))
            for name, weights in zip(add.inputs, add.weights, strict=True)
        ]
        return self.node("Add", self.node("Add", *terms), self.per_channel(add.bias))

    @compute.register
    def _gate(self, gate: ops.Gate) -> str:
        return self.node("Add", self.node("Mul", *gate.inputs), self.per_channel(gate.bias))

    @compute.register
    def _product(self, product: ops.Product) -> str:
        value = self.node("Mul", *product.inputs)
        value = self.node("Mul", value, self.per_channel(product.weights))
        return self.node("Add", value, self.per_channel(product.bias))

    @compute.register
    def _matrix_product(self, product: ops.MatrixProduct) -> str:
        source, matrix = (self.grouped(name, product.groups) for name in product.inputs)
        if not product.over_pixels:
            matrix = self.node("Transpose", matrix, perm=(0, 2, 1))
        value = self.reshape(self.node("MatMul", matrix, source), 1, *self.shapes[product.output])
        value = self.node("Mul", value, self.per_channel(product.weights))
        return self.node("Add", value, self.per_channel(product.bias))

    @compute.register
    def _softmax(self, softmax: ops.Softmax) -> str:
        value = self.node("Softmax", self.grouped(softmax.inputs[0], softmax.groups), axis=1)
        return self.reshape(value, 1, *self.shapes[softmax.output])

    @compute.register
    def _channel_max(self, largest: ops.ChannelMax) -> str:
        grouped = self.grouped(largest.inputs[0], largest.groups)
        value = self.node("ReduceMax", grouped, self.constant([1], np.int64))
        value = self.reshape(value, 1, *self.shapes[largest.output])
        return self.node("Add", value, self.per_channel(largest.bias))

    @compute.register
    def _resample(self, resample: ops.Resample) -> str:
        value = resample.inputs[0]
        sides = self.shapes[value][1:]
        for axis, taps, length in zip((2, 3), resample.taps, sides, strict=True):
            terms = []
            for tap, weights in enumerate(taps.weights.T):
                positions = self.constant(np.minimum(taps.first + tap, length - 1), np.int64)
                factors = self.constant(weights[:, None] if axis == 2 else weights)
                read = self.node("Gather", value, positions, axis=axis)
                terms.append(self.node("Mul", read, factors))
            value = reduce(partial(self.node, "Add"), terms)
        return self.node("Add", value, self.per_channel(resample.bias))

    @compute.register
    def _concat(self, concat: ops.Concat) -> str:
        return self.node("Concat", *concat.inputs, axis=1)

    @compute.register
    def _gather(self, gather: ops.Gather) -> str:
        return self.node("Gather", *gather.inputs, self.constant(gather.channels, np.int64), axis=1)

    @compute.register
    def _upsample(self, upsample: ops.Upsample) -> str:
        scales = self.constant([1, 1, *upsample.factor])
        return self.node("Resize", *upsample.inputs, "", scales, mode="nearest")
