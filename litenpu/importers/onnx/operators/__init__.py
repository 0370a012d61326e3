"""The lowerings of ONNX operators. Importing them fills `RULES`."""

from litenpu.importers.onnx.operators import arithmetic, filters, movement, pools, quantised, unary
from litenpu.importers.onnx.rules import RULES

__all__ = ["RULES", "arithmetic", "filters", "movement", "pools", "quantised", "unary"]
