"""The lowerings of ONNX operators. Importing them fills `RULES`."""

from litenpu.importers.onnx.operators import (  # noqa: F401
    arithmetic,
    attention,
    filters,
    movement,
    pools,
    quantised,
    reductions,
    resizing,
    unary,
)
from litenpu.importers.onnx.rules import RULES

__all__ = ["RULES"]
