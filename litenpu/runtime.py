"""ONNX Runtime, as every part of the compiler uses it."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

import onnx

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

OPSET = 21
_FATAL = 4


def model(
    nodes: Iterable[onnx.NodeProto],
    inputs: Iterable[str],
    outputs: Iterable[str],
    constants: Iterable[onnx.TensorProto] = (),
) -> onnx.ModelProto:
    """A model whose inputs and outputs are float tensors of any shape."""

    def declare(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
        return [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in names]

    graph = onnx.helper.make_graph(
        list(nodes), "litenpu", declare(inputs), declare(outputs), list(constants)
    )
    return versioned(graph, OPSET)


def versioned(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    imports = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=ir_version(opset))


def ir_version(opset: int) -> int:
    """The oldest that serves, since ONNX Runtime trails the `onnx` package."""
    imports = [onnx.helper.make_opsetid("", max(opset, OPSET))]
    return onnx.helper.find_min_ir_version_for(imports)


@cache
def nearest_opset(opset: int) -> int:
    """`opset`, or the newest that ONNX Runtime has."""
    if opset <= OPSET:
        return opset
    try:
        session(versioned(model([], ["x"], ["x"]).graph, opset))
    except Exception:  # ONNX Runtime's exceptions share no narrower base.
        return nearest_opset(opset - 1)
    return opset


def session(source: onnx.ModelProto | bytes) -> "InferenceSession":
    import onnxruntime  # Slow to import, and a compiled program seldom needs it.

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Otherwise quantised models run on integer kernels that saturate on some processors.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    serialised = source if isinstance(source, bytes) else source.SerializeToString()
    return onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
