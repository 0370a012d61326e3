"""1/√v of a variance that differs widely between pixels, as a *ladder*.

An activation's segments are evenly spaced, so alone it would miss the steep end. A ladder has a
channel, or *rung*, for each factor of 4 in v, and a second convolution adds them up:

    1/√v = (1 + Σ 2^k × RUNG(4^k × v / top)) / √top
"""

from dataclasses import replace
from math import ceil

import numpy as np

from litenpu.ir.float_eval import argument_of
from litenpu.ir.float_graph import Activation, Conv, Gather, Network, Operator
from litenpu.ir.functions import ARGUMENT, INVERSE_ROOT, Function
from litenpu.quantiser.encoding import Doubles
from litenpu.quantiser.expansion.measures import is_power
from litenpu.quantiser.statistics import Statistics, Summary

RUNG = Function("Sub", (INVERSE_ROOT.of(Function("Max", (ARGUMENT, 0.25))), 1.0))
"""Of an argument up to 1: rises from 0 to 1 as that falls to a quarter."""
MOST_RUNGS = 8
"""A lower rung would be less than a step of the result."""
HEADROOM = 2
GENTLE = 8
"""An activation follows 1/√v by itself while v varies by less than this factor."""
FAINTEST = 1 / 16
"""A pixel whose deviation is below this share of the usual is only a few steps of its map, and is
amplified no further. Otherwise one blank pixel would set the range of all pixels' factors."""


def roots_as_ladders(network: Network, statistics: Statistics) -> tuple[Network, Statistics]:
    """The statistics come back cut to what the ladders can reach."""
    shapes, operators = dict(network.shapes), list[Operator]()
    cut: dict[str, Summary] = {}
    for operator in network.operators:
        output = operator.output
        if isinstance(operator, Gather) and operator.inputs[0] in cut:
            cut[output] = cut[operator.inputs[0]][operator.channels]
        if isinstance(operator, Conv) and (span := _span(operator, statistics)):
            rungs, total = _ladder(operator, *span)
            shapes[rungs.output] = len(rungs.weights), *shapes[output][1:]
            operators += rungs, total
            ceiling = np.abs(total.bias + total.weights.sum(axis=(1, 2, 3)))
            cut[output] = Summary(statistics.tensors[output].rows.clip(-ceiling, ceiling))
        else:
            operators.append(operator)
    network = replace(network, operators=tuple(operators), shapes=shapes)
    return network, replace(statistics, tensors=statistics.tensors | cut)


def _span(conv: Conv, statistics: Statistics) -> tuple[Doubles, Doubles] | None:
    """If the convolution needs a ladder, the least and the most v of each channel."""
    function = conv.activation.function
    if not function or conv.activation.clips:
        return None
    summary = statistics.tensors[argument_of(conv.output)]
    below, most = summary.reach.astype(np.float64)
    if below.max() > 0 or summary.mean.min() <= 0 or (most < GENTLE * -below).all():
        return None
    low, high = np.maximum(-below / HEADROOM, FAINTEST**2 * summary.mean), most * HEADROOM
    arguments = np.geomspace(low.min(), high.max(), 16)
    return (low, high) if is_power(function, -0.5, arguments) else None


def _ladder(conv: Conv, low: Doubles, high: Doubles) -> tuple[Conv, Conv]:
    assert conv.activation.function
    count = min(ceil(np.log2(high / low).max() / 2), MOST_RUNGS)
    top, steps = np.maximum(low * 4.0**count, high), 2.0 ** np.arange(count)
    gains = np.outer(1 / top, steps**2).ravel().astype(np.float32)
    rungs = replace(
        conv,
        output=f"{conv.output}#rungs",
        weights=conv.weights.repeat(count, axis=0) * gains[:, None, None, None],
        bias=conv.bias.repeat(count) * gains,
        weight_scale=None,
        activation=Activation(slope=0.0, high=1.0, function=RUNG),
    )
    at_top = conv.activation.function(high) * np.sqrt(high / top)
    total = Conv(
        name=conv.name,
        inputs=(rungs.output,),
        output=conv.output,
        weights=np.outer(at_top, steps).astype(np.float32)[:, :, None, None],
        bias=at_top.astype(np.float32),
        groups=len(top),
    )
    return rungs, total
