"""An ONNX graph with its constants computed and its shapes inferred, for one input shape."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import count
from math import prod
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from litenpu.errors import Error, about
from litenpu.importers import limits
from litenpu.importers.onnx.quantised_forms import respell
from litenpu.ir import ort
from litenpu.ir.ort import well_formed

Dims = tuple[int, ...]

_SHAPE_VALUES = 64
"""Constants up to this size can be shapes, axes or scales, which shape inference reads."""
_POOLS = ("MaxPool", "AveragePool")


@dataclass(frozen=True, eq=False)
class Node:
    proto: onnx.NodeProto

    @property
    def kind(self) -> str:
        return self.proto.op_type

    @cached_property
    def name(self) -> str:
        return self.proto.name or next(iter(self.outputs), "")

    @cached_property
    def inputs(self) -> list[str]:
        return [name for name in self.proto.input if name]

    @cached_property
    def outputs(self) -> list[str]:
        return [name for name in self.proto.output if name]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        values = {a.name: helper.get_attribute_value(a) for a in self.proto.attribute}
        return {key: v.decode() if isinstance(v, bytes) else v for key, v in values.items()}

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.kind if self.kind.isalnum() else repr(self.kind)})"


class Graph:
    """`fill` adds the nodes of a model in another format, of which `model` has only the ends."""

    def __init__(
        self,
        model: onnx.ModelProto,
        input_shape: Dims,
        fill: Callable[["Graph"], None] | None = None,
    ) -> None:
        self.opset = model.opset_import[0].version
        self.input = model.graph.input[0].name
        self.outputs = list(dict.fromkeys(value.name for value in model.graph.output))
        self.constants: dict[str, np.ndarray] = {}
        self.steps: dict[str, np.ndarray] = {}
        """For dequantised constants: the quantisation step of each value."""
        self.types = {
            self.input: helper.make_tensor_type_proto(
                model.graph.input[0].type.tensor_type.elem_type, input_shape
            )
        }
        self.nodes: list[Node] = []
        """Those that lead from the input to the outputs, in an order in which they can run."""
        self.producers: dict[str, Node] = {}
        self.readers: dict[str, list[Node]] = defaultdict(list)
        self._computed = self._values = 0
        self._numbers = count()
        if fill:
            fill(self)
        else:
            self._resolve(model.graph)
        self.substitute({})

    def substitute(self, changes: Mapping[Node, Node]) -> None:
        """Puts nodes in the place of others with the same outputs, and drops what nothing reads."""
        self.producers.update((name, node) for node in changes.values() for name in node.outputs)
        needed = self.ancestors(self.outputs)
        self.nodes = [node for old in self.nodes if (node := changes.get(old, old)) in needed]
        self.readers.clear()
        for node in self.nodes:
            for name in node.inputs:
                self.readers[name].append(node)

    def add(
        self,
        kind: str,
        *operands: str | ArrayLike,
        name: str,
        outputs: Sequence[str] = (),
        **attributes: Any,
    ) -> str:
        """Appends a node and gives its first output. Operands that are no names are constants."""
        inputs = [x if isinstance(x, str) else self.constant(name, x) for x in operands]
        outputs = outputs or [self.new_name(name)]
        self._visit(Node(helper.make_node(kind, inputs, outputs, name, **attributes)))
        return outputs[0]

    def new_name(self, stem: str) -> str:
        return next(name for n in self._numbers if (name := f"{stem}#{n}") not in self.types)

    def constant(self, stem: str, value: ArrayLike) -> str:
        name, array = self.new_name(stem), np.asarray(value)
        self._define(name, array.astype(np.float32) if array.dtype == float else array)
        return name

    def dequantised(
        self, stem: str, integers: np.ndarray, scale: ArrayLike, zero_point: ArrayLike, axis: int
    ) -> str:
        """A constant of real values, with one scale and zero point or several along `axis`."""
        self._count_computed(integers.size)
        scale, zero_point = (_along(axis, integers.ndim, x) for x in (scale, zero_point))
        steps = np.broadcast_to(scale, integers.shape)
        name = self.constant(stem, (integers.astype(np.float32) - zero_point) * steps)
        self.steps[name] = steps
        return name

    def shape(self, name: str) -> Dims | None:
        """None if it depends on the input's values."""
        tensor = self.types[name].tensor_type
        if tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim):
            return tuple(d.dim_value for d in tensor.shape.dim)
        return None

    def dtype(self, name: str) -> np.dtype:
        return helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type)

    def is_float(self, name: str) -> bool:
        return self.types[name].tensor_type.elem_type == onnx.TensorProto.FLOAT

    def variables(self, node: Node) -> list[str]:
        """The node's inputs that depend on the model's."""
        return [name for name in node.inputs if name not in self.constants]

    def ancestors(self, tensors: Iterable[str]) -> set[Node]:
        pending, found = list(tensors), set()
        while pending:
            node = self.producers.get(pending.pop())
            if node and node not in found:
                found.add(node)
                pending += node.inputs
        return found

    def run(self, node: Node, variables: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The results of one node, by ONNX Runtime."""
        feeds = {
            name: variables[name] if name in variables else self.constants[name]
            for name in node.inputs
        }
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        model = self.model([node], inputs, node.outputs)
        return ort.session(model).run(None, {k: np.array(x, order="C") for k, x in feeds.items()})

    def part(self, nodes: list[Node], sources: list[str], outputs: list[str]) -> onnx.ModelProto:
        """A model of `nodes` and their constants, whose inputs are the `sources` that it reads."""
        read = dict.fromkeys([*(name for node in nodes for name in node.inputs), *outputs])
        inputs = [helper.make_value_info(x, self.types[x]) for x in sources if x in read]
        return self.model(nodes, inputs, outputs, (x for x in read if x in self.constants))

    def model(
        self,
        nodes: Iterable[Node],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[str],
        constants: Iterable[str] = (),
    ) -> onnx.ModelProto:
        graph = helper.make_graph(
            [node.proto for node in nodes],
            "litenpu",
            list(inputs),
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(self.constants[name], name) for name in constants],
        )
        return ort.versioned(graph, self.opset)

    def _resolve(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            with about(f"weights {tensor.name!r}"), well_formed():
                self._define(tensor.name, numpy_helper.to_array(tensor))
        for node in _sorted(graph):
            with about(str(node)), well_formed():
                self._visit(node)
        for value in graph.output:
            if value.name not in self.types:
                raise Error(f"nothing computes the output {value.name!r}")

    def _define(self, name: str, value: np.ndarray) -> None:
        self.constants[name] = value = np.asarray(value)
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.types[name] = helper.make_tensor_type_proto(element, value.shape)

    def _visit(self, node: Node) -> None:
        for name in node.inputs:
            if name not in self.types:
                raise Error(f"nothing computes its input {name!r}")
        for name in node.outputs:
            if name in self.types:
                raise Error(f"its output {name!r} is defined twice")
        if respell(self, node):
            return
        if node.proto.domain or not onnx.defs.has(node.kind, self.opset):
            raise Error(f"this is no standard operator of opset {self.opset}")
        if node.kind == "If" and not self.variables(node):
            self._inline_branch(node)
        elif any(attribute.HasField("g") for attribute in node.proto.attribute):
            raise Error("loops, and branches that depend on the input, are not supported")
        elif node.kind == "Constant" and "value" in node.attributes:
            self._define(node.outputs[0], numpy_helper.to_array(node.attributes["value"]))
        else:
            self._infer(node)
            if not self._fold(node):
                self.nodes.append(node)
                self.producers.update(dict.fromkeys(node.outputs, node))

    def _inline_branch(self, node: Node) -> None:
        chosen = "then_branch" if self.constants[node.inputs[0]].item() else "else_branch"
        branch = node.attributes[chosen]
        self._resolve(branch)
        for inner, outer in zip(branch.output, node.outputs, strict=True):
            self._visit(Node(helper.make_node("Identity", [inner.name], [outer], node.name)))

    def _infer(self, node: Node) -> None:
        # Only the newest pools drop a last window that starts in the padding, as runtimes do.
        opset = onnx.defs.onnx_opset_version() if node.kind in _POOLS else self.opset
        small = {
            name: numpy_helper.from_array(self.constants[name], name)
            for name in node.inputs
            if name in self.constants and self.constants[name].size <= _SHAPE_VALUES
        }
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.kind, opset),
            node.proto,
            {name: self.types[name] for name in node.inputs},
            small,
            opset_imports=[helper.make_opsetid("", opset)],
        )
        for name in node.outputs:
            self.types[name] = inferred.get(name, onnx.TypeProto())
            if self.variables(node) and (shape := self.shape(name)):
                limits.check(f"values in {name!r}", prod(shape), limits.MAP_VALUES)
                self._values += prod(shape)
        limits.check("values in all tensors", self._values, limits.ONNX_VALUES)

    def _fold(self, node: Node) -> bool:
        """Computes the node's results, unless they depend on the input's values."""
        if node.kind in ("Shape", "Size") and (shape := self.shape(node.inputs[0])) is not None:
            part = shape[node.attributes.get("start") : node.attributes.get("end")]
            self._define(
                node.outputs[0], np.array(part if node.kind == "Shape" else prod(shape), np.int64)
            )
            return True
        if node.kind == "CastLike" and node.inputs[0] in self.constants:
            value = self.constants[node.inputs[0]].astype(self.dtype(node.inputs[1]))
            self._define(node.outputs[0], value)
            return True
        if self.variables(node):
            return False
        for name in node.outputs:
            size = self.shape(name)
            # Where inference cannot tell, as for NonZero, small inputs give a small result.
            bound = prod(max(self.constants[x].size, 1) for x in node.inputs)
            self._count_computed(bound if size is None else prod(size))
        for name, value in zip(node.outputs, self.run(node, {}), strict=True):
            self._define(name, value)
        self._note_steps(node)
        return True

    def _count_computed(self, values: int) -> None:
        self._computed += values
        limits.check("values in computed constants", self._computed, 2 * limits.WEIGHTS)

    def _note_steps(self, node: Node) -> None:
        if node.kind == "DequantizeLinear" and not node.attributes.get("block_size"):
            values, step = self.constants[node.outputs[0]], self.constants[node.inputs[1]]
            step = _along(node.attributes.get("axis", 1), values.ndim, step)
            self.steps[node.outputs[0]] = np.broadcast_to(step, values.shape)
        elif node.kind == "Transpose" and node.inputs[0] in self.steps:
            steps = self.steps[node.inputs[0]]
            self.steps[node.outputs[0]] = steps.transpose(node.attributes.get("perm"))


def _along(axis: int, rank: int, values: ArrayLike) -> np.ndarray:
    """One value or several, shaped to broadcast along `axis`."""
    array, shape = np.asarray(values, np.float32), [1] * rank
    if array.size > 1:
        shape[axis] = -1
    return array.reshape(shape)


def _sorted(graph: onnx.GraphProto) -> list[Node]:
    """The nodes in the file's own order, unless one comes before a node that it reads."""
    nodes = [Node(proto) for proto in graph.node]
    position = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    sources = {i: [position[x] for x in n.inputs if x in position] for i, n in enumerate(nodes)}
    if all(source < index for index in sources for source in sources[index]):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(sources).static_order()]
    except CycleError as error:
        raise Error(f"the graph has a cycle through {nodes[error.args[1][0]]}") from error
