"""LiteNPU: an open int8 CNN accelerator for LiteX SoCs."""

from litenpu.config import Config
from litenpu.errors import Error

__all__ = ["Config", "Error"]
