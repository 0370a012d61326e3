"""Rewrites the operators that the accelerator can only run once their ranges are known.

The new network needs calibrating in its turn. In float it gives the same results, but for pixels
below `FAINTEST`.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np

from litenpu.errors import Error
from litenpu.ir.float_eval import argument_of
from litenpu.ir.float_graph import (
    Activation,
    Add,
    Conv,
    FixedScale,
    Gather,
    Network,
    Operator,
    Product,
)
from litenpu.ir.functions import ARGUMENT, INVERSE_ROOT, SQUARE, Function
from litenpu.quantiser.encoding import HIGHEST, LOWEST, STEPS, Doubles
from litenpu.quantiser.headroom import NARROWEST
from litenpu.quantiser.statistics import Statistics

RUNG = Function("Sub", (INVERSE_ROOT.of(Function("Max", (ARGUMENT, 0.25))), 1.0))
"""Of an argument up to 1: rises from 0 to 1 as that falls to a quarter."""
MOST_RUNGS = 8
HEADROOM = 2
GENTLE = 8
"""An activation follows 1/√v by itself while v varies by less than this factor."""
FAINTEST = 1 / 16
"""A pixel whose deviation is below this share of the usual is only a few steps of its map, and is
amplified no further. Otherwise one blank pixel would set the range of all pixels' factors."""


def expand(network: Network, statistics: Statistics | None) -> Network:
    """`network` itself, if nothing in it needs rewriting."""
    expansion = _Expansion(network, statistics)
    operators = tuple(new for old in network.operators for new in expansion.rewrite(old))
    if operators == network.operators:
        return network
    return replace(network, operators=operators, shapes=expansion.shapes, scales=expansion.scales)


class _Expansion:
    def __init__(self, network: Network, statistics: Statistics | None) -> None:
        self.statistics = statistics
        self.shapes = dict(network.shapes)
        self.scales = dict(network.scales)
        self.ceilings: dict[str, Doubles] = {}
        """What the channels of ladders can reach, which may be less than calibration saw."""

    def rewrite(self, operator: Operator) -> Iterator[Operator]:
        if isinstance(operator, Gather) and operator.inputs[0] in self.ceilings:
            self.ceilings[operator.output] = self.ceilings[operator.inputs[0]][operator.channels]
        if isinstance(operator, Product):
            yield from self.squares(operator)
        elif isinstance(operator, Conv) and (span := self.root_span(operator)) is not None:
            yield from self.ladder(operator, *span)
        else:
            yield operator

    def squares(self, product: Product) -> Iterator[Operator]:
        """a × b = ((a + b)² − (a − b)²) / 4, with each channel of both scaled to reach 1.

        Unscaled, the rounding of the larger operand's square would swamp the product.
        """
        shape = self.shapes[product.output]
        reach = np.array([self.reach(name) for name in product.inputs])
        names = f"{product.output}#sum²", f"{product.output}#difference²"
        argument = None if self.statistics else FixedScale(2 / HIGHEST, 0)
        for name, sign in zip(names, (1, -1), strict=True):
            self.shapes[name] = shape
            if argument:
                self.scales[name] = FixedScale(4 / STEPS, LOWEST)
            yield Add(
                name=product.name,
                inputs=product.inputs,
                output=name,
                weights=([[1], [sign]] / reach).astype(np.float32),
                bias=np.zeros(shape[0], np.float32),
                activation=Activation(function=SQUARE, function_scale=argument),
            )
        weights = np.outer([1, -1], product.weights * reach.prod(axis=0) / 4)
        yield Add(**vars(replace(product, inputs=names, weights=weights.astype(np.float32))))

    def root_span(self, conv: Conv) -> Doubles | None:
        """For a multiple of 1/√v of widely varying v: the least and most v of each channel."""
        function = conv.activation.function
        if not (function and self.statistics) or conv.activation.clips:
            return None
        summary = self.statistics.tensors[argument_of(conv.output)]
        least, most = -summary.reach[0], summary.reach[1]
        if least.min() < 0 or summary.mean.min() <= 0 or (most < GENTLE * least).all():
            return None
        low, high = np.maximum(least / HEADROOM, FAINTEST**2 * summary.mean), most * HEADROOM
        values = np.geomspace(low.min(), high.max(), 16)
        multiples = function(values) * np.sqrt(values)
        return (
            np.array([low, high], float) if np.allclose(multiples, multiples[0], 1e-3, 0) else None
        )

    def ladder(self, conv: Conv, low: Doubles, high: Doubles) -> Iterator[Operator]:
        """1/√v = (1 + Σ 2^k × RUNG(4^k × v / top)) / √top, with a channel for each k.

        An activation's segments are evenly spaced, so alone it would miss the steep end.
        """
        assert conv.activation.function
        count = min(ceil(np.log2(high / low).max() / 2), MOST_RUNGS)
        top, steps = np.maximum(low * 4.0**count, high), 2.0 ** np.arange(count)
        gains = np.outer(1 / top, steps**2).ravel().astype(np.float32)
        rungs = f"{conv.output}#rungs"
        self.shapes[rungs] = len(gains), *self.shapes[conv.output][1:]
        yield replace(
            conv,
            output=rungs,
            weights=conv.weights.repeat(count, axis=0) * gains[:, None, None, None],
            bias=conv.bias.repeat(count) * gains,
            weight_scale=None,
            activation=Activation(slope=0.0, high=1.0, function=RUNG),
        )
        least = conv.activation.function(high) * np.sqrt(high / top)
        self.ceilings[conv.output] = np.abs(least) * 2**count
        yield Conv(
            name=conv.name,
            inputs=(rungs,),
            output=conv.output,
            weights=np.outer(least, steps).astype(np.float32)[:, :, None, None],
            bias=least.astype(np.float32),
            groups=len(top),
        )

    def reach(self, tensor: str) -> Doubles:
        """The largest magnitude in each channel."""
        if self.statistics:
            reach = self.statistics.tensors[tensor].reach.max(axis=0).astype(np.float64)
            reach = np.minimum(reach, self.ceilings.get(tensor, np.inf))
            return np.maximum(reach, NARROWEST * reach.max() or 1)
        if tensor not in self.scales:
            raise Error(
                f"the model gives no scale for {tensor!r}, so it needs sample inputs to calibrate "
                "on (--calibrate)"
            )
        return np.full(self.shapes[tensor][0], np.abs(self.scales[tensor].bounds).max())
