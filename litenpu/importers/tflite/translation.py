"""Walks a TFLite model's operators, and adds the spelling of each to an ONNX graph."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper
from tflite import ActivationFunctionType as Fused

from litenpu.errors import Error, about
from litenpu.importers.onnx.resolved import Dims, Graph
from litenpu.importers.tflite.reading import DAMAGED, File, Operator
from litenpu.ir import ort

Spelling = Callable[["Step"], "str | list[str]"]

CLIPS = {"RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
_FUSED: dict[int, tuple[Any, ...]] = {
    Fused.RELU: ("Relu",),
    Fused.RELU6: ("Clip", *CLIPS["RELU6"]),
    Fused.RELU_N1_TO_1: ("Clip", *CLIPS["RELU_N1_TO_1"]),
}


class Translation:
    """Tensors keep their axes, channels last. Integers that are not quantised become int64."""

    graph: Graph

    def __init__(self, file: File, spellings: Mapping[str, Spelling]) -> None:
        self.file, self._spellings = file, spellings
        self._computed: dict[int, str] = {}
        self._ends: dict[int, str] = {}
        for index in dict.fromkeys([*file.inputs, *file.outputs]):
            name = file.name(index)
            self._ends[index] = f"{name}:{index}" if name in self._ends.values() else name

    def ends(self) -> onnx.ModelProto:
        """A model with the input, the outputs and the metadata, but no nodes."""
        source = self.file.tensor(self.file.inputs[0])
        is_real = source.is_quantised or source.dtype.kind == "f"
        element = helper.np_dtype_to_tensor_dtype(np.dtype("f4") if is_real else source.dtype)
        outputs = (helper.make_empty_tensor_value_info(self._ends[i]) for i in self.file.outputs)
        inputs = [helper.make_tensor_value_info(source.name, element, source.shape)]
        model = ort.versioned(helper.make_graph([], "tflite", inputs, list(outputs)), ort.OPSET)
        helper.set_model_props(model, self.file.metadata())
        return model

    def fill(self, graph: Graph) -> None:
        self.graph = graph
        with ort.well_formed(DAMAGED):
            self._store(self.file.inputs[0], graph.input)
            for operator in self.file.operators():
                name = self.file.name(operator.outputs[0]) if operator.outputs else ""
                with about(f"operator {name!r} ({operator.kind})"), ort.well_formed(DAMAGED):
                    self._translate(Step(self, operator, name))
            for index, name in self._ends.items():
                if index not in self.file.inputs:
                    graph.add("Identity", self.value(index), name=name, outputs=[name])

    def value(self, index: int) -> str:
        """The name of a tensor's real values in the graph."""
        if index not in self._computed:
            tensor, graph = self.file.tensor(index), self.graph
            if (values := tensor.values) is None:
                raise Error(f"nothing computes the tensor {tensor.name!r}")
            if tensor.is_quantised:
                quantisation = tensor.scale, tensor.zero_point, tensor.axis
                self._computed[index] = graph.dequantised(tensor.name, values, *quantisation)
            else:
                wide = np.float32 if tensor.dtype.kind == "f" else np.int64
                self._computed[index] = graph.constant(tensor.name, values.astype(wide, copy=False))
        return self._computed[index]

    def _translate(self, step: "Step") -> None:
        if not (spelling := self._spellings.get(step.operator.kind)):
            raise Error("this TFLite operator is not supported")
        results = spelling(step)
        if hasattr(step.options, "FusedActivationFunction") and isinstance(results, str):
            results = self._activated(step, results)
        results = [results] if isinstance(results, str) else results
        for index, result in zip(step.operator.outputs, results, strict=True):
            self._store(index, result)

    def _activated(self, step: "Step", result: str) -> str:
        if (function := step.options.FusedActivationFunction()) == Fused.NONE:
            return result
        if function not in _FUSED:
            raise Error(f"its fused activation, number {function}, is not supported")
        kind, *limits = _FUSED[function]
        return step.add(kind, result, *limits)

    def _store(self, index: int, result: str) -> None:
        tensor = self.file.tensor(index)
        if index in self._computed or tensor.values is not None:
            raise Error(f"the tensor {tensor.name!r} is defined twice")
        if tensor.is_quantised:
            parameters = tensor.scale[0], tensor.zero_point[0].astype(tensor.dtype)
            for kind in ("QuantizeLinear", "DequantizeLinear"):
                result = self.graph.add(kind, result, *parameters, name=tensor.name)
        self._computed[index] = result


class Step:
    """What the spelling of one operator works with."""

    def __init__(self, translation: Translation, operator: Operator, name: str) -> None:
        self._translation, self._name = translation, name
        self.graph, self.operator, self.options = translation.graph, operator, operator.options

    def input(self, position: int = 0) -> str:
        """Empty for an optional one that is left out."""
        index = self.operator.inputs[position] if position < len(self.operator.inputs) else -1
        return "" if index == -1 else self._translation.value(index)

    def inputs(self) -> list[str]:
        return list(map(self.input, range(len(self.operator.inputs))))

    def constant(self, position: int) -> np.ndarray:
        if (values := self.graph.constants.get(self.input(position))) is None:
            raise Error(f"its input {position} must be a constant")
        return values

    def shape(self, position: int = 0) -> Dims:
        if (shape := self.graph.shape(self.input(position))) is None:
            raise Error(f"the shape of its input {position} is not known")
        return shape

    def output_type(self) -> np.dtype:
        return self._translation.file.tensor(self.operator.outputs[0]).dtype

    def add(self, kind: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        return self.graph.add(kind, *operands, name=self._name, **attributes)

    def split(self, source: str, sizes: ArrayLike, axis: int) -> list[str]:
        parts = [self.graph.new_name(self._name) for _ in self.operator.outputs]
        self.add("Split", source, sizes, outputs=parts, axis=axis)
        return parts
