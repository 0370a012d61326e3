"""The product of two maps, as a × b = ((a + b)² − (a − b)²) / 4.

Each channel of both is first scaled to reach 1. Otherwise the rounding of the larger operand's
square would swamp the product.
"""

from dataclasses import replace

import numpy as np

from litenpu.errors import Error
from litenpu.ir.float_graph import Activation, Add, FixedScale, Network, Operator, Product
from litenpu.ir.functions import SQUARE
from litenpu.quantiser.encoding import HIGHEST, LOWEST, STEPS, Doubles
from litenpu.quantiser.expansion.measures import magnitudes
from litenpu.quantiser.statistics import Statistics

ANY_SUM, ANY_SQUARE = FixedScale(2 / HIGHEST, 0), FixedScale(4 / STEPS, LOWEST)
"""For a quantised file that is not calibrated."""


def products_as_squares(network: Network, statistics: Statistics | None) -> Network:
    shapes, scales = dict(network.shapes), dict(network.scales)
    squaring = Activation(function=SQUARE, function_scale=None if statistics else ANY_SUM)
    operators: list[Operator] = []
    for product in network.operators:
        if not isinstance(product, Product):
            operators.append(product)
            continue
        reach = np.array([_reach(network, statistics, name) for name in product.inputs])
        names = f"{product.output}#sum²", f"{product.output}#difference²"
        shapes |= dict.fromkeys(names, shapes[product.output])
        if not statistics:
            scales |= dict.fromkeys(names, ANY_SQUARE)
        operators += (
            Add(
                name=product.name,
                inputs=product.inputs,
                output=name,
                weights=([[1], [sign]] / reach).astype(np.float32),
                bias=np.zeros_like(product.bias),
                activation=squaring,
            )
            for name, sign in zip(names, (1, -1), strict=True)
        )
        weights = np.outer([1, -1], product.weights * reach.prod(axis=0) / 4).astype(np.float32)
        operators.append(Add(**vars(replace(product, inputs=names, weights=weights))))
    return replace(network, operators=tuple(operators), shapes=shapes, scales=scales)


def _reach(network: Network, statistics: Statistics | None, tensor: str) -> Doubles:
    shape = network.shapes[tensor]
    if statistics:
        return magnitudes(statistics.of(tensor, shape))
    if tensor not in network.scales:
        raise Error(
            f"the model gives no scale for the factor {tensor!r}, so it needs sample inputs to "
            "calibrate on (--calibrate)"
        )
    return np.full(shape[0], np.abs(network.scales[tensor].bounds).max())
