"""Conversions between number types."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto

from litenpu.importers import activations
from litenpu.importers.onnx.context import Step
from litenpu.importers.onnx.rules import Need, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.float_graph import FixedScale

TO_FLOAT = Need("a conversion to float")
EIGHT_BITS = Need("int8 or uint8, with one scale above zero for the tensor")
PAIRED = Need("the scale and zero point of the QuantizeLinear before it")

_OFFSETS: dict[int, int] = {TensorProto.INT8: 0, TensorProto.UINT8: 128}


@lowers("Cast CastLike", TO_FLOAT, integers=True)
def cast(step: Step) -> View:
    """Nothing."""
    TO_FLOAT.check(step.graph.is_float(step.node.outputs[0]) and not step.view().quantisation)
    return step.view()


@lowers("QuantizeLinear", EIGHT_BITS)
def quantise(step: Step) -> View:
    """The scale and zero point of the map."""
    scale, zero_point = _parameters(step)
    fixed = FixedScale(scale, zero_point - _offset(step, step.node.outputs[0]))
    return replace(_stored(step, step.view(), fixed), quantisation=(scale, zero_point))


@lowers("DequantizeLinear", EIGHT_BITS, PAIRED, integers=True)
def dequantise(step: Step) -> View:
    """Nothing."""
    view, (scale, zero_point) = step.view(), _parameters(step)
    if view.quantisation:
        PAIRED.check(view.quantisation == (scale, zero_point))
        return View(view.tensor, view.index)
    offset = _offset(step, step.node.inputs[0])
    real = step.pointwise(as_bytes(step, view, step.node.inputs[0]), scale, -zero_point * scale)
    return _stored(step, real, FixedScale(scale, zero_point - offset))


def as_bytes(step: Step, view: View, tensor: str) -> View:
    """A map of integers of the type of `tensor`, stored so that it loses none."""
    return _stored(step, view, FixedScale(1.0, -_offset(step, tensor)))


def _parameters(step: Step) -> tuple[float, int]:
    scale, zero_point = step.constant(1), step.constant(2, 0)
    EIGHT_BITS.check(scale.size == 1 and 0 < scale.item() < np.inf)
    return scale.item(), int(zero_point.item())


def _offset(step: Step, tensor: str) -> int:
    return EIGHT_BITS.given(_OFFSETS.get(step.graph.types[tensor].tensor_type.elem_type))


def _stored(step: Step, view: View, fixed: FixedScale) -> View:
    tensor = step.builder.quantise(step.name, view.tensor, fixed)
    saturation = activations.clip(*fixed.bounds)
    return step.derived(view, tensor, activations.as_function(saturation))
