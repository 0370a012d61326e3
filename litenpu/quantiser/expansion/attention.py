"""Rewrites matrix products of maps, softmax and the maximum over channels, one head at a time.

These compare or sum stored values of different channels, so they read copies whose scales are
prescribed here. In float the new network gives the same results.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, log, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litenpu.ir import float_graph as ops
from litenpu.ir.float_graph import Activation, FixedScale, Network, Operator
from litenpu.ir.functions import ARGUMENT, Function
from litenpu.quantiser.encoding import HIGHEST, LOWEST, STEPS, Doubles, covering
from litenpu.quantiser.headroom import expected_ranges
from litenpu.quantiser.statistics import Statistics

SIGNED = FixedScale(1 / HIGHEST, 0)
UNSIGNED = FixedScale(1 / STEPS, LOWEST)
EXPONENTS = FixedScale(1 / 40, HIGHEST)
"""Of a table's argument: down to where its exponential rounds to 0."""
EXP = Function("Exp", (ARGUMENT,))
SUM_KNEE = 2 / HIGHEST
"""The ratio of two weights, so that the sum's convolution has it exactly."""
RUNG = 2.0
LOG_RUNG = Function("Log", (Function("Min", (Function("Max", (ARGUMENT, 1.0)), RUNG)),))
"""log z = Σ LOG_RUNG(z / RUNG^k) from z = 1 up. One table would miss the steep end."""


def attention_by_heads(network: Network, statistics: Statistics | None) -> Network:
    expansion = _Expansion(network, statistics)
    for operator in network.operators:
        expansion.rewrite(operator)
    if not expansion.heads:
        return network
    kept = (one.output for one in network.operators if one.output not in expansion.heads)
    operators = tuple(new for name in (*kept, *network.outputs) for new in expansion.take(name))
    tensors = [network.input, *(operator.output for operator in operators)]
    return replace(
        network,
        operators=operators,
        shapes={name: expansion.shapes[name] for name in tensors},
        scales={name: expansion.scales[name] for name in tensors if name in expansion.scales},
    )


class _Expansion:
    def __init__(self, network: Network, statistics: Statistics | None) -> None:
        self.statistics = statistics
        self.shapes, self.scales = dict(network.shapes), dict(network.scales)
        self.readers = Counter(name for one in network.operators for name in one.inputs)
        self.readers.update(network.outputs)
        self.pending = {one.output: one for one in network.operators}
        self.heads: dict[str, list[str]] = {}
        """The maps that each rewritten operator's result is joined from."""
        self.layer = ""
        """The name of the operator that is being rewritten, which all new ones take."""
        self.softmaxes: dict[str, list[tuple[str, str]]] = {}
        """For each head of a softmax: two maps whose difference is its logarithm."""

    def take(self, tensor: str) -> Iterator[Operator]:
        """The operators still needed for `tensor`. So a head ends before the next one starts."""
        if operator := self.pending.pop(tensor, None):
            for name in operator.inputs:
                yield from self.take(name)
            yield operator

    def rewrite(self, operator: Operator) -> None:
        if not isinstance(operator, ops.MatrixProduct | ops.Softmax | ops.ChannelMax):
            return
        self.layer, output, count = operator.name, operator.output, operator.groups
        heads = []
        for head in range(count):
            name = output if count == 1 else f"{output}#head{head}"
            if output in self.scales:
                self.scales[name] = self.scales[output]
            if isinstance(operator, ops.Softmax):
                self.softmax(name, operator, head)
            elif isinstance(operator, ops.ChannelMax):
                source = self.evened(name, operator.inputs[0], head, count)
                self.add(ops.ChannelMax, name, [source], 1, **_finish(operator, head))
            elif operator.over_pixels:
                self.blend(name, operator, head)
            else:
                self.match(name, operator, head)
            heads.append(name)
        self.heads[output] = heads
        if count > 1:
            self.add(ops.Concat, output, heads, self.shapes[output][0])

    def match(self, name: str, product: ops.MatrixProduct, head: int) -> None:
        """The products of all channels need one unit, so a narrow pair shares the slack."""
        reach = np.array([self.reach(tensor, head, product.groups) for tensor in product.inputs])
        unit = reach.prod(axis=0).max()
        reach *= np.sqrt(unit / reach.prod(axis=0))
        inputs = [
            self.copy(f"{name}#{role}", tensor, head, 1 / own, SIGNED)
            for role, tensor, own in zip(("queries", "keys"), product.inputs, reach, strict=True)
        ]
        weights = _share(product.weights, head, product.groups) * unit
        self.product(name, inputs, weights, over_pixels=False, **_finish(product, head))

    def blend(self, name: str, product: ops.MatrixProduct, head: int) -> None:
        """Probabilities come as two terms, since one of 1/400 would not survive eight bits.

        Dividing by their sum only after the product would do no better: that sum spans as much.
        """
        (shares, values), count, finish = product.inputs, product.groups, _finish(product, head)
        reach = self.reach(values, head, count)
        matrix = self.copy(f"{name}#values", values, head, 1 / reach, SIGNED)
        weights = _share(product.weights, head, count) * reach
        if len(self.softmaxes.get(shares, ())) != count:
            each = self.reach(shares, head, count)
            gains = np.full(len(each), 1 / each.max())
            source = self.copy(f"{name}#shares", shares, head, gains, SIGNED)
            self.product(name, [source, matrix], weights * each.max(), over_pixels=True, **finish)
            return
        # Few of the keys can pass this, and the rest then get steps that are as much finer.
        knee = min(1.25 / sqrt(self.shapes[shares][0] // count), 0.5)
        sums, bounded = [], None if self.statistics else SIGNED
        for role, (unit, function) in _terms(knee).items():
            table = Activation(function=function, function_scale=EXPONENTS)
            logarithm = self.softmaxes[shares][head]
            term = self.difference(f"{name}#{role}", logarithm, SIGNED, -log(unit), table)
            inputs, units = [term, matrix], np.full(len(reach), unit)
            sums.append(self.product(f"{term} sum", inputs, units, fixed=bounded, over_pixels=True))
        both = np.array([weights, weights], np.float32)
        self.add(ops.Add, name, sums, len(reach), weights=both, **finish)

    def softmax(self, name: str, softmax: ops.Softmax, head: int) -> None:
        """exp(gaps − log Σ exp(gaps)), where the gaps are the logits less their maximum."""
        logits = self.evened(name, softmax.inputs[0], head, softmax.groups)
        count = self.shapes[logits][0]
        largest = self.add(ops.ChannelMax, f"{name}#largest", [logits], 1, self.scales[logits])
        repeated = self.gather(f"{largest} repeated", largest, np.zeros(count))
        exact = FixedScale(self.scales[logits].scale, HIGHEST)
        gaps = self.difference(f"{name}#gaps", (logits, repeated), exact)

        terms = []
        for role, (unit, function) in _terms(SUM_KNEE).items():
            shifted = function.of(Function("Add", (ARGUMENT, -log(unit))))
            table = Activation(function=shifted, function_scale=exact)
            terms.append(self.conv(f"{name}#exp {role}", gaps, np.ones(count), UNSIGNED, table))
        joined = self.add(ops.Concat, f"{name}#terms", terms, 2 * count)
        most = log(max(count, 2))
        gains = RUNG ** -np.arange(ceil(most / log(RUNG)))
        rungs = self.conv(
            f"{name}#rungs",
            joined,
            np.outer(gains, np.repeat([1, SUM_KNEE], count)),
            _up_to(log(RUNG)),
            Activation(function=LOG_RUNG, function_scale=_up_to(RUNG)),
        )
        total = self.conv(f"{name}#log sum", rungs, np.ones((count, len(gains))), _up_to(most))
        self.softmaxes.setdefault(softmax.output, []).append((gaps, total))

        fixed = self.scales.get(name, None if self.statistics else UNSIGNED)
        exp = Activation(function=EXP, function_scale=EXPONENTS if fixed else None)
        self.difference(name, (gaps, total), fixed, activation=exp)

    def evened(self, name: str, tensor: str, head: int, count: int) -> str:
        """A head of `tensor` with one encoding for all its channels, which nothing else reads."""
        low, high = self.ranges(tensor, head, count, shared=True)[:, :1]
        encoding = covering(low, high)
        fixed = self.scales.get(tensor, FixedScale(encoding.scale[0], int(encoding.zero[0])))
        heads = self.heads.get(tensor, [])
        if len(heads) == count and self.readers[tensor] == 1 and self.is_linear(heads[head]):
            self.scales[heads[head]] = fixed
            return heads[head]
        ones = np.ones(self.shapes[tensor][0] // count)
        return self.copy(f"{name}#evened", tensor, head, ones, fixed)

    def is_linear(self, tensor: str) -> bool:
        operator = self.pending[tensor]
        return isinstance(operator, ops.Activated) and not operator.activation.function

    def ranges(self, tensor: str, head: int, count: int, shared: bool) -> Doubles:
        shape = self.shapes[tensor]
        chosen = _share(np.arange(shape[0]), head, count)
        if tensor in self.scales:
            return np.outer(self.scales[tensor].bounds, np.ones(len(chosen)))
        influence = None if shared else np.ones(len(chosen))
        return expected_ranges(self.statistics, tensor, shape, chosen, influence)

    def reach(self, tensor: str, head: int, count: int) -> Doubles:
        return np.abs(self.ranges(tensor, head, count, shared=False)).max(axis=0)

    def copy(self, name: str, tensor: str, head: int, gains: Doubles, fixed: FixedScale) -> str:
        if len(gains) < self.shapes[tensor][0]:
            channels = head * len(gains) + np.arange(len(gains))
            tensor = self.gather(f"{name} chosen", tensor, channels)
        return self.conv(name, tensor, gains, fixed)

    def gather(self, name: str, source: str, channels: np.ndarray) -> str:
        chosen = channels.astype(np.int32)
        return self.add(ops.Gather, name, [source], len(chosen), channels=chosen)

    def conv(
        self,
        name: str,
        source: str,
        gains: Doubles,
        fixed: FixedScale,
        activation: Activation = ops.LINEAR,
    ) -> str:
        """`gains` are a matrix, or else a factor for each channel."""
        weights = gains.astype(np.float32).reshape(len(gains), -1, 1, 1)
        groups = len(gains) if gains.ndim == 1 else 1
        more = {"weights": weights, "groups": groups, "activation": activation}
        return self.add(ops.Conv, name, [source], len(gains), fixed, 0.0, **more)

    def difference(
        self,
        name: str,
        inputs: tuple[str, str],
        fixed: FixedScale | None,
        bias: float = 0.0,
        activation: Activation = ops.LINEAR,
    ) -> str:
        count = self.shapes[inputs[0]][0]
        weights = np.outer([1, -1], np.ones(count)).astype(np.float32)
        more = {"weights": weights, "activation": activation}
        return self.add(ops.Add, name, list(inputs), count, fixed, bias, **more)

    def product(self, name: str, inputs: list[str], weights: Doubles, **more: Any) -> str:
        factors = weights.astype(np.float32)
        return self.add(ops.MatrixProduct, name, inputs, len(factors), weights=factors, **more)

    def add(
        self,
        kind: type[Operator],
        name: str,
        inputs: list[str],
        count: int,
        fixed: FixedScale | None = None,
        bias: ArrayLike = 0.0,
        **fields: Any,
    ) -> str:
        self.shapes[name] = count, *self.shapes[inputs[0]][1:]
        if fixed:
            self.scales[name] = fixed
        if issubclass(kind, ops.Activated):
            fields["bias"] = np.full(count, bias, np.float32)
        self.pending[name] = kind(name=self.layer, inputs=tuple(inputs), output=name, **fields)
        return name


def _terms(knee: float) -> dict[str, tuple[float, Function]]:
    """Units and functions, each from 0 to 1: exp(x) = Σ unit × function(x − log unit)."""
    return {
        "coarse": (1.0, Function("Relu", (Function("Sub", (EXP, knee)),))),
        "fine": (knee, EXP.of(Function("Min", (ARGUMENT, 0.0)))),
    }


def _up_to(most: float) -> FixedScale:
    return FixedScale(most / STEPS, LOWEST)


def _share(values: np.ndarray, head: int, count: int) -> np.ndarray:
    return values.reshape(count, -1)[head]


def _finish(operator: ops.MatrixProduct | ops.ChannelMax, head: int) -> dict[str, Any]:
    """One head's bias and activation."""
    activation, count = operator.activation, operator.groups
    if isinstance(activation.slope, np.ndarray):
        activation = replace(activation, slope=_share(activation.slope, head, count))
    return {"bias": _share(operator.bias, head, count), "activation": activation}
