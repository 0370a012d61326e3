"""Reads an ONNX file, in whichever way it was saved, as one self-contained float32 model."""

from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, external_data_helper, numpy_helper

from litenpu.errors import Error
from litenpu.importers import limits

OLDEST_OPSET = 7
STANDARD_DOMAINS = ("", "ai.onnx")
_OTHER_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)


def read(data: bytes, folder: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise Error("not an ONNX model, or a truncated one") from error
    if not model.graph.output:
        raise Error("not an ONNX model, or one without outputs")
    if model.graph.sparse_initializer:
        raise Error("sparse weights are not supported")
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    limits.check("nodes", len(model.graph.node), limits.NODES)
    _set_opset(model)
    _load_tensors(model.graph, folder)
    for graph in _graphs(model.graph):
        _retype(graph)
    return model


def _set_opset(model: onnx.ModelProto) -> None:
    opset = max((x.version for x in model.opset_import if x.domain in STANDARD_DOMAINS), default=0)
    newest = onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        raise Error(f"its opset is {opset}; opsets {OLDEST_OPSET} to {newest} are supported")
    del model.opset_import[:]
    model.opset_import.add(domain="", version=opset)


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in (*attribute.graphs, *([attribute.g] if attribute.HasField("g") else [])):
                yield from _graphs(inner)


def _tensors(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def _load_tensors(outer: onnx.GraphProto, folder: Path) -> None:
    tensors = [tensor for graph in _graphs(outer) for tensor in _tensors(graph)]
    limits.check("weights", sum(abs(prod(tensor.dims)) for tensor in tensors), limits.WEIGHTS)
    for tensor in tensors:
        if external_data_helper.uses_external_data(tensor):
            _load_external(tensor, folder)
        if tensor.data_type in _OTHER_FLOATS:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def _load_external(tensor: TensorProto, folder: Path) -> None:
    """Reads no more than the tensor's own size, from a file in the model's folder."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    path = (folder / location).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise Error(f"the data of {tensor.name!r} lies outside the model's folder, in {location!r}")
    if not path.is_file():
        raise Error(f"the data of {tensor.name!r} is in {location!r}, which is missing")
    size = abs(prod(tensor.dims)) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    length = min(size, int(entries.get("length", size)))
    with path.open("rb") as file:
        file.seek(int(entries.get("offset", 0)))
        tensor.raw_data = file.read(max(length, 0))
    if len(tensor.raw_data) != length:
        raise Error(f"{location!r} is truncated: it ends before the data of {tensor.name!r} does")
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]


def _retype(graph: onnx.GraphProto) -> None:
    """Leaves one float type, one spelling of the standard domain, and no weights among inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    del graph.input[:], graph.value_info[:]
    graph.input.extend(inputs)
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type in _OTHER_FLOATS:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        if node.domain in STANDARD_DOMAINS:
            node.domain = ""
        for attribute in node.attribute:
            if attribute.name in ("to", "output_dtype") and attribute.i in _OTHER_FLOATS:
                attribute.i = TensorProto.FLOAT
