"""The tables of a .tflite file. The binding checks no index or size, so this does."""

import ast
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import tflite

from litenpu.errors import Error, about
from litenpu.importers import limits
from litenpu.importers.onnx.metadata import LONGEST_VALUE

DAMAGED = "a damaged or truncated TFLite model"
_MOST_AXES = 8
_LONGEST_NAME = 200
_TYPES = ("FLOAT32", "FLOAT16", "FLOAT64", "INT8", "UINT8", "INT32", "INT64")
_METADATA_FILES = ("metadata.json", "temp_meta.txt")
"""Ultralytics' names, today's and the earlier one, in the ZIP archive that follows the model."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tensor:
    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    """With −1 for a free axis."""
    values: np.ndarray | None
    """None unless it is a constant."""
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int

    @property
    def is_quantised(self) -> bool:
        return self.dtype.kind in "iu" and self.scale.size > 0


@dataclass(frozen=True, kw_only=True)
class Operator:
    kind: str
    inputs: list[int]
    """With −1 for an optional one that is left out."""
    outputs: list[int]
    options: Any
    """The binding's table, such as a `Conv2DOptions`, if there is one."""


class File:
    def __init__(self, data: bytes) -> None:
        if len(data) < 8 or not tflite.Model.ModelBufferHasIdentifier(data, 0):
            raise Error("not a TFLite model")
        self._data, self._model = data, tflite.Model.GetRootAs(data)
        self._graph = _entry("subgraph", self._model.Subgraphs, self._model.SubgraphsLength(), 0)
        self._tensors: dict[int, Tensor] = {}
        self._weights = 0
        self.inputs = _numbers(self._graph.InputsAsNumpy(), limits.NODES)
        self.outputs = _numbers(self._graph.OutputsAsNumpy(), limits.NODES)
        if len(self.inputs) != 1:
            raise Error(f"a model must have one input, and this one has {len(self.inputs)}")
        if not self.outputs:
            raise Error("the model has no outputs")

    def operators(self) -> Iterator[Operator]:
        limits.check("nodes", self._graph.OperatorsLength(), limits.NODES)
        model = self._model
        for table in map(self._graph.Operators, range(self._graph.OperatorsLength())):
            count = model.OperatorCodesLength()
            code = _entry("operator code", model.OperatorCodes, count, table.OpcodeIndex())
            kind = _named(tflite.BuiltinOperator, code.BuiltinCode())
            yield Operator(
                kind=f"CUSTOM {_text(code.CustomCode())!r}" if kind == "CUSTOM" else kind,
                inputs=_numbers(table.InputsAsNumpy(), limits.NODES),
                outputs=_numbers(table.OutputsAsNumpy(), limits.NODES),
                options=_options(table),
            )

    def tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            with about(f"tensor {self.name(index)!r}"):
                self._tensors[index] = self._read_tensor(index)
        return self._tensors[index]

    def name(self, index: int) -> str:
        """The converter joins the names of all that it fused; the first serves."""
        return _text(self._table(index).Name()).partition(";")[0] or f"tensor{index}"

    def metadata(self) -> dict[str, str]:
        """That of an Ultralytics export, as its ONNX exports spell it."""
        try:
            archive = zipfile.ZipFile(io.BytesIO(self._data))
        except zipfile.BadZipFile:
            return {}
        with archive:
            for name in set(_METADATA_FILES).intersection(archive.namelist()):
                with archive.open(name) as member:
                    text = member.read(LONGEST_VALUE).decode(errors="replace")
                parse = json.loads if name.endswith(".json") else ast.literal_eval
                with suppress(ValueError, SyntaxError, AttributeError):  # Then it is another's.
                    return {str(key): str(value) for key, value in parse(text).items()}
        return {}

    def _table(self, index: int) -> Any:
        return _entry("tensor", self._graph.Tensors, self._graph.TensorsLength(), index)

    def _read_tensor(self, index: int) -> Tensor:
        table = self._table(index)
        if (type_name := _named(tflite.TensorType, table.Type())) not in _TYPES:
            raise Error(f"its type is {type_name}; the supported ones are {', '.join(_TYPES)}")
        if table.Sparsity():
            raise Error("sparse weights are not supported")
        dtype, shape = np.dtype(type_name.lower()), _numbers(table.ShapeAsNumpy(), _MOST_AXES)
        scale, zero_point, axis = np.empty(0, np.float32), np.empty(0, np.int64), 0
        if (quantisation := table.Quantization()) and quantisation.ScaleLength():
            scale, axis = quantisation.ScaleAsNumpy(), quantisation.QuantizedDimension()
            zero_point = np.atleast_1d(quantisation.ZeroPointAsNumpy())
        tensor = Tensor(
            name=self.name(index),
            dtype=dtype,
            shape=tuple(_numbers(table.ShapeSignatureAsNumpy(), _MOST_AXES) or shape),
            values=self._values(table.Buffer(), dtype, shape),
            scale=scale,
            zero_point=zero_point,
            axis=axis if len(shape) > 1 else 0,  # Some give a bias the axis of its weights.
        )
        if tensor.is_quantised and tensor.values is None:
            _check_quantised_map(tensor)
        return tensor

    def _values(self, index: int, dtype: np.dtype, shape: list[int]) -> np.ndarray | None:
        buffer = _entry("buffer", self._model.Buffers, self._model.BuffersLength(), index)
        if buffer.Offset() > 1:  # It lies after the flatbuffer.
            raw = np.frombuffer(self._data, np.uint8, buffer.Size(), buffer.Offset())
        elif buffer.DataLength():
            raw = buffer.DataAsNumpy()
        else:
            return None
        if min(shape, default=1) < 1 or raw.size != prod(shape) * dtype.itemsize:
            raise Error(f"its {raw.size:,} bytes do not fit its shape {tuple(shape)}")
        self._weights += prod(shape)
        limits.check("weights", self._weights, limits.WEIGHTS)
        return raw.view(dtype.newbyteorder("<")).astype(dtype).reshape(shape)


def _check_quantised_map(tensor: Tensor) -> None:
    if tensor.dtype.itemsize > 1 or tensor.scale.size > 1 or tensor.zero_point.size > 1:
        raise Error("a quantised map must be int8 or uint8, with one scale")
    integers = np.iinfo(tensor.dtype)
    if not (0 < tensor.scale[0] < np.inf and integers.min <= tensor.zero_point[0] <= integers.max):
        raise Error(f"its scale is {tensor.scale[0]:g} and its zero point {tensor.zero_point[0]}")


def _entry(what: str, table: Callable[[int], Any], count: int, index: int) -> Any:
    if not 0 <= index < count:
        raise Error(f"{DAMAGED}: it has no {what} {index}")
    return table(index)


def _numbers(vector: np.ndarray | int, most: int) -> list[int]:
    """The binding gives 0 for a vector that is left out."""
    if not isinstance(vector, np.ndarray):
        return []
    limits.check("entries in a list of axes or tensors", vector.size, most)
    return vector.tolist()


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_LONGEST_NAME].decode(errors="replace")


def _named(enumeration: type, number: int) -> str:
    return next((k for k, v in vars(enumeration).items() if v == number), f"number {number}")


def _options(operator: Any) -> Any:
    kind = getattr(tflite, _named(tflite.BuiltinOptions, operator.BuiltinOptionsType()), None)
    if not kind or not (table := operator.BuiltinOptions()):
        return None
    options = kind()
    options.Init(table.Bytes, table.Pos)
    return options
