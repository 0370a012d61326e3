"""What the lowering of one ONNX node works with."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litenpu.importers import activations, limits
from litenpu.importers.builder import Builder
from litenpu.importers.onnx import views
from litenpu.importers.onnx.resolved import Dims, Graph, Node
from litenpu.importers.onnx.rules import CONSTANT, STATIC, Need
from litenpu.importers.onnx.views import View
from litenpu.ir.float_graph import LINEAR, Activation
from litenpu.ir.functions import ARGUMENT, Function
from litenpu.ir.model_io import CHANNELS_FIRST, CHANNELS_LAST

PER_CHANNEL = Need("constants with one value for each channel, or one for all")
MAP = Need("a batch of one, in one or two dimensions, whose pixels no reshaping has mixed")
BEFORE_WEIGHTS = Need("weights after it, if it decodes or normalises")


@dataclass
class Lowering:
    graph: Graph
    builder: Builder
    views: dict[str, View]
    required: set[Node]
    """The nodes with weights, and all that lead to them."""
    derivations: dict[str, tuple[str, Function]] = field(default_factory=dict)
    """For the maps that are a function of one value of another: that map, and the function."""

    def precedes_weights(self, node: Node) -> bool:
        """In a model without weights, all nodes count as doing so."""
        return node in self.required or not self.required

    def common_source(self, first: str, second: str) -> tuple[str, Function, Function] | None:
        """The nearest map of which both are functions, and those functions."""
        left, right = self._sources(first), self._sources(second)
        source = next((tensor for tensor in left if tensor in right), None)
        if source is None:
            return None
        return source, self._function(first, source), self._function(second, source)

    def _sources(self, tensor: str) -> list[str]:
        chain = [tensor]
        while chain[-1] in self.derivations and len(chain) < limits.FUNCTION_DEPTH:
            chain.append(self.derivations[chain[-1]][0])
        return chain

    def _function(self, tensor: str, source: str) -> Function:
        function = ARGUMENT
        while tensor != source:
            tensor, inner = self.derivations[tensor]
            function = function.of(inner)
        return function


class Step:
    def __init__(self, lowering: Lowering, node: Node) -> None:
        self.lowering = lowering
        self.graph = lowering.graph
        self.builder = lowering.builder
        self.node = node
        self.name = node.name

    def part(self, name: str) -> "Step":
        """This step, for making a map that is only on the way to its result."""
        part = copy(self)
        part.name = f"{self.name}#{name}"
        return part

    @property
    def shape(self) -> Dims:
        """That of the node's first output."""
        return STATIC.given(self.graph.shape(self.node.outputs[0]))

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def operand(self, position: int) -> View | np.ndarray:
        name = self.node.proto.input[position]
        return self.lowering.views.get(name) or self.graph.constants[name]

    def view(self, position: int = 0) -> View:
        return CONSTANT.given(self.lowering.views.get(self.node.proto.input[position]))

    def constant(self, position: int, default: Any = None, attribute: str = "") -> Any:
        """An optional constant input, which older opsets may have as an `attribute`."""
        name = self.node.proto.input[position] if position < len(self.node.proto.input) else ""
        if name:
            return CONSTANT.given(self.graph.constants.get(name))
        value = self.attribute(attribute, default)
        return None if value is None else np.asarray(value)

    def map(self) -> str:
        """The first input as a map, for an operator that reads (1, channels, [rows,] columns)."""
        view = self.view()
        MAP.check(view.index.ndim in (3, 4) and len(view.index) == 1)
        return MAP.given(views.arranged(self.builder, self.name, view, CHANNELS_FIRST))

    def map_and_axes(self) -> tuple[str, tuple[int, ...]]:
        """The first input as a map, for an operator that takes its channels first or last."""
        view = self.view()
        MAP.check(view.index.ndim in (3, 4) and len(view.index) == 1)
        if tensor := views.arranged(self.builder, self.name, view, CHANNELS_FIRST):
            return tensor, CHANNELS_FIRST
        tensor = views.arranged(self.builder, self.name, view, CHANNELS_LAST)
        return MAP.given(tensor), CHANNELS_LAST

    def result(self, tensor: str, axes: tuple[int, ...] = CHANNELS_FIRST) -> View:
        return views.view_of(self.builder, tensor, self.shape, axes)

    def per_channel(self, view: View, values: np.ndarray) -> np.ndarray:
        PER_CHANNEL.check(np.broadcast_shapes(view.index.shape, values.shape) == view.index.shape)
        return PER_CHANNEL.given(views.per_channel(self.builder, view, values.astype(np.float32)))

    def pointwise(
        self,
        view: View,
        scale: ArrayLike = 1.0,
        offset: ArrayLike = 0.0,
        activation: Activation = LINEAR,
    ) -> View:
        tensor = self.builder.pointwise(self.name, view.tensor, scale, offset, activation)
        return self.derived(view, tensor, activations.as_function(activation, scale, offset))

    def apply(self, view: View, function: Function) -> View:
        return self.pointwise(view, activation=Activation(function=function))

    def derived(self, view: View, tensor: str, function: Function | None) -> View:
        if function and tensor != view.tensor:
            self.lowering.derivations[tensor] = view.tensor, function
        return replace(view, tensor=tensor)
