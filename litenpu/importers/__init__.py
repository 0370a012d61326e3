"""Turns a model's file into a `Model`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from litenpu.errors import Error
from litenpu.importers import darknet, onnx
from litenpu.importers.head_finder import HeadFinder
from litenpu.importers.onnx.inputs import FreeAxesError
from litenpu.ir.model import Model
from litenpu.ir.numbers import Pair
from litenpu.util.files import PathLike

__all__ = ["FreeAxesError", "HeadFinder", "load"]


def load(
    path: PathLike, input_shape: Sequence[int] | None = None, size: Pair | None = None
) -> Model:
    """An `.onnx`, a `.tflite`, or a Darknet `.cfg` with its `.weights` beside it.

    The free axes of a model's input come from `size`, a (height, width), or else from
    `input_shape`, that of a sample. `size` also replaces the size in a `.cfg`.
    """
    path = Path(path)
    # Parameters that are not finite are refused by name once all is folded.
    with np.errstate(all="ignore"):
        match path.suffix.lower():
            case ".cfg":
                return darknet.load(path, size)
            case ".weights":
                raise Error(f"{path} holds only weights; give {path.with_suffix('.cfg')}")
            case ".pt" | ".pth" | ".h5" | ".keras" | ".pb" | ".safetensors":
                raise Error(f"{path} is a framework's own file; export the model to ONNX")
            case ".onnx":
                return onnx.load(path, input_shape, size)
            case ".tflite":
                from litenpu.importers import tflite  # Its binding is slow to import.

                return tflite.load(path, input_shape, size)
    raise Error(f"{path} is neither an .onnx or .tflite file nor a Darknet .cfg")
