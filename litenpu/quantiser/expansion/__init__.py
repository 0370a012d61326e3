"""Rewrites the operators that the accelerator can only run well once their ranges are known.

The new network needs calibrating in its turn. In float it gives the same outputs, but for pixels
below `roots.FAINTEST`.
"""

from litenpu.ir.float_graph import Network
from litenpu.quantiser.expansion.attention import attention_by_heads
from litenpu.quantiser.expansion.products import products_as_squares
from litenpu.quantiser.expansion.roots import roots_as_ladders
from litenpu.quantiser.expansion.squares import with_even_squares
from litenpu.quantiser.statistics import Statistics


def expand(network: Network, statistics: Statistics | None) -> Network:
    """`network` itself, if nothing in it needs rewriting."""
    expanded = network
    if statistics:
        expanded = with_even_squares(expanded, statistics)
        expanded, statistics = roots_as_ladders(expanded, statistics)
    expanded = products_as_squares(expanded, statistics)
    expanded = attention_by_heads(expanded, statistics)
    return network if expanded.operators == network.operators else expanded
