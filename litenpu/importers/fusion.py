"""Merges neighbouring operators, so that each remaining one is a pass of the accelerator.

The builder spells every scaling, activation, padding and crop as a *copy*: a depthwise 1×1
convolution. The rules here move copies into the operator before or after them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from litenpu.config import PIXEL_BYTES
from litenpu.importers import activations, limits
from litenpu.ir import float_graph as ops
from litenpu.ir.float_graph import Network, Operator
from litenpu.ir.numbers import Pair


def fold(network: Network) -> Network:
    # Backwards first: a batch norm belongs to the convolution before it, not the one after.
    for rule in (_Folder.into_producer, _Folder.into_consumer):
        network = _Folder(network).apply(rule)
    return network


class _Folder:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.shapes = dict(network.shapes)
        self.scales = dict(network.scales)
        self.readers = Counter(name for op in network.operators for name in op.inputs)
        self.readers.update(network.outputs)
        self.producers: dict[str, Operator] = {}

    def apply(self, rule: Callable[["_Folder", Operator], Operator | None]) -> Network:
        """`rule` gives what replaces an operator and the producer of its first input."""
        for operator in self.network.operators:
            while merged := rule(self, operator):
                self._release(operator.inputs[0], merged)
                operator = merged
            self.producers[operator.output] = operator
        tensors = [self.network.input, *self.producers]
        return replace(
            self.network,
            operators=tuple(self.producers.values()),
            shapes={name: self.shapes[name] for name in tensors},
            scales={name: self.scales[name] for name in tensors if name in self.scales},
        )

    def _release(self, tensor: str, reader: Operator) -> None:
        self.readers[tensor] -= 1
        if self.readers[tensor]:
            self.readers[reader.inputs[0]] += 1
        else:
            del self.producers[tensor]

    def into_producer(self, copy: Operator) -> Operator | None:
        if isinstance(copy, ops.Gather):
            return self._reordered(copy)
        if not self._is_pointwise(copy):
            return None
        producer = self._sole_producer(copy.inputs[0])
        merged: Operator | None = None
        if isinstance(producer, ops.Activated):
            merged = self._absorb(producer, copy)
        elif isinstance(producer, ops.MaxPool | ops.Upsample):
            merged = self._lift_over(producer, copy)
        elif isinstance(producer, ops.AveragePool | ops.Softmax) and self._only_quantises(copy):
            merged = producer
        return merged and replace(merged, output=copy.output)

    def into_consumer(self, operator: Operator) -> Operator | None:
        producer = self.producers.get(operator.inputs[0])
        if isinstance(producer, ops.Gather):
            return self._through_gather(producer, operator)
        if isinstance(producer, ops.Upsample) and isinstance(operator, ops.Upsample):
            factor = _pair(np.multiply(producer.factor, operator.factor))
            return replace(operator, inputs=producer.inputs, factor=factor)
        if not self._is_copy(producer) or not isinstance(operator, ops.Conv | ops.Pool):
            return None
        if self._keeps_scale(producer) and _keeps_values(producer):
            return self._through_frame(producer, operator)
        if self._is_pointwise(producer) and isinstance(operator, ops.Conv):
            return self._through_scaling(producer, operator)
        return None

    def _sole_producer(self, tensor: str) -> Operator | None:
        return self.producers.get(tensor) if self.readers[tensor] == 1 else None

    def _is_copy(self, operator: Operator | None) -> TypeGuard[ops.Conv]:
        return isinstance(operator, ops.Conv) and (
            operator.weights.shape == (operator.groups, 1, 1, 1)
        )

    def _is_pointwise(self, operator: Operator) -> TypeGuard[ops.Conv]:
        return (
            self._is_copy(operator)
            and (operator.stride, operator.padding) == ((1, 1), (0, 0))
            and self.shapes[operator.inputs[0]] == self.shapes[operator.output]
        )

    def _keeps_scale(self, copy: ops.Conv) -> bool:
        return self.scales.get(copy.output) in (None, self.scales.get(copy.inputs[0]))

    def _only_quantises(self, copy: ops.Conv) -> bool:
        """Whether the copy does no more than store its input with a fixed scale."""
        fixed = self.scales.get(copy.output)
        if not fixed or copy.inputs[0] in self.scales or not _is_unscaled(copy):
            return False
        return vars(copy.activation) == vars(activations.clip(*fixed.bounds))

    def _absorb(self, producer: ops.Activated, copy: ops.Conv) -> Operator | None:
        first, between = producer.activation, self.scales.get(producer.output)
        scale = copy.weights.ravel()
        if first.function:
            outer = activations.as_function(copy.activation, scale, copy.bias)
            if not outer or first.function.depth > limits.FUNCTION_DEPTH:
                return None
            return replace(producer, activation=replace(first, function=outer.of(first.function)))
        if _is_unscaled(copy):
            if not (activation := activations.compose(first, copy.activation, between)):
                return None
            if between and not activation.function:
                self.scales.setdefault(copy.output, between)
            return replace(producer, activation=activation)
        if activations.is_linear(first):
            return _rescaled(producer, scale, copy.bias, copy.activation)
        if between or copy.bias.any() or not (scaled := activations.scaled(first, scale)):
            return None
        activation = activations.compose(scaled, copy.activation, None)
        return _rescaled(producer, scale, copy.bias, activation) if activation else None

    def _lift_over(self, mover: Operator, copy: ops.Conv) -> Operator | None:
        """A rising function gives the same before a max-pool or an upsampling as after it."""
        producer = self._sole_producer(mover.inputs[0])
        if (
            isinstance(producer, ops.Activated)
            and activations.is_rising(copy.activation)
            and (copy.weights > 0).all()
            and not {producer.output, mover.output} & self.scales.keys()
            and (merged := self._absorb(producer, copy))
        ):
            self.producers[producer.output] = merged
            if copy.output in self.scales:
                self.scales[producer.output] = self.scales[copy.output]
            return mover
        return None

    def _reordered(self, gather: ops.Gather) -> Operator | None:
        """A dense convolution can make its channels in the order that a shuffle asks for."""
        conv = self._sole_producer(gather.inputs[0])
        if not (isinstance(conv, ops.Conv) and conv.groups == 1 and self._shuffles(gather)):
            return None
        order, slope = gather.channels, conv.activation.slope
        if conv.output in self.scales:
            self.scales[gather.output] = self.scales[conv.output]
        return replace(
            conv,
            output=gather.output,
            weights=conv.weights[order],
            bias=conv.bias[order],
            weight_scale=None if conv.weight_scale is None else conv.weight_scale[order],
            activation=replace(
                conv.activation, slope=slope[order] if isinstance(slope, np.ndarray) else slope
            ),
        )

    def _shuffles(self, gather: ops.Gather) -> bool:
        return np.array_equal(np.sort(gather.channels), range(self.shapes[gather.inputs[0]][0]))

    def _through_gather(self, gather: ops.Gather, reader: Operator) -> Operator | None:
        if isinstance(reader, ops.Gather):
            return replace(reader, inputs=gather.inputs, channels=gather.channels[reader.channels])
        if not (isinstance(reader, ops.Conv) and reader.groups == 1 and self._shuffles(gather)):
            return None
        order = np.argsort(gather.channels)
        return replace(
            reader,
            inputs=gather.inputs,
            weights=reader.weights[:, order],
            pad_value=None if reader.pad_value is None else reader.pad_value[order],
        )

    def _through_frame(self, frame: ops.Conv, reader: ops.Conv | ops.Pool) -> Operator | None:
        """`frame` pads, crops or subsamples, which the reader's window can do itself."""
        step = np.array(frame.stride)
        moved = replace(
            reader,
            inputs=frame.inputs,
            stride=_pair(step * reader.stride),
            dilation=_pair(np.where(np.equal(reader.kernel, 1), 1, step * reader.dilation)),
            padding=_pair(step * reader.padding + frame.padding),
        )
        pads, reader_pads = self._reaches_outside(frame), self._reaches_outside(reader)
        if reader_pads and not self._covers_input(frame):
            return None
        if not pads:
            return moved
        fill = frame.outside
        if isinstance(moved, ops.Conv):
            agree = not reader_pads or np.all(moved.outside == fill)
            return replace(moved, pad_value=frame.pad_value) if agree else None
        if isinstance(moved, ops.AveragePool):
            return None if np.any(fill) else moved
        harmless = np.all(fill <= self._lowest(frame.inputs[0])) and self._always_meets_input(moved)
        return moved if harmless else None

    def _through_scaling(self, copy: ops.Conv, conv: ops.Conv) -> Operator | None:
        if not activations.is_linear(copy.activation) or copy.output in self.scales:
            return None
        scale, pad_value = copy.weights.ravel(), None
        if self._reaches_outside(conv) and np.any(conv.outside != copy.bias):
            # Only an image is sure to have the new padding, its mean, within its range.
            is_image = copy.inputs[0] == self.network.input and len(scale) <= PIXEL_BYTES
            if not (is_image and scale.all()):
                return None
            pad_value = (conv.outside - copy.bias) / scale
        return replace(
            conv,
            inputs=copy.inputs,
            weights=conv.weights * ops.per_weight(conv, scale),
            bias=conv.bias + ops.response(conv, copy.bias),
            pad_value=pad_value,
            weight_scale=None,
        )

    def _overhang(self, operator: ops.Conv | ops.Pool) -> np.ndarray:
        source, result = self.shapes[operator.inputs[0]], self.shapes[operator.output]
        return ops.overhang(operator, source[1:], result[1:])

    def _reaches_outside(self, operator: ops.Conv | ops.Pool) -> bool:
        return np.max(self._overhang(operator)) > 0

    def _covers_input(self, frame: ops.Conv) -> bool:
        """Whether all that lies outside the frame's result lies outside its input too."""
        return bool((self._overhang(frame) + frame.stride > 0).all())

    def _always_meets_input(self, pool: ops.Pool) -> bool:
        return pool.dilation == (1, 1) and bool((self._overhang(pool) < pool.kernel).all())

    def _lowest(self, tensor: str) -> float:
        producer = self.producers.get(tensor)
        if isinstance(producer, ops.Activated) and not producer.activation.function:
            return producer.activation.floor
        return float(np.finfo(np.float32).min)


def _rescaled(
    operator: ops.Activated, scale: ops.Floats, offset: ops.Floats, activation: ops.Activation
) -> Operator | None:
    """The operator that gives activation(scale × its sums + offset)."""
    operator = replace(operator, bias=operator.bias * scale + offset, activation=activation)
    if isinstance(operator, ops.Add | ops.Product):
        return replace(operator, weights=operator.weights * scale)
    if isinstance(operator, ops.MatrixProduct) and (scale > 0).all():
        return replace(operator, weights=operator.weights * scale)
    if (scale == 1).all():
        return operator
    if not isinstance(operator, ops.Filter):
        return None
    fixed = operator.weight_scale
    return replace(
        operator,
        weights=operator.weights * scale[:, None, None, None],
        weight_scale=fixed * abs(scale) if fixed is not None and scale.all() else None,
    )


def _is_unscaled(copy: ops.Conv) -> bool:
    return bool((copy.weights == 1).all() and not copy.bias.any())


def _keeps_values(copy: ops.Conv) -> bool:
    return _is_unscaled(copy) and activations.is_linear(copy.activation)


def _pair(values: np.ndarray) -> Pair:
    return int(values[0]), int(values[1])
