"""Imports TFLite models, float or quantised, by spelling them in ONNX.

`reading` checks the file's tables, `translation` walks them, and `operators` has the spelling of
each operator. Quantised inputs and outputs become the real values that they stand for.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from litenpu.errors import about
from litenpu.importers import limits, onnx
from litenpu.importers.onnx.metadata import is_pixel_step, read_metadata
from litenpu.importers.tflite.operators import SPELLINGS
from litenpu.importers.tflite.reading import DAMAGED, File, Tensor
from litenpu.importers.tflite.translation import Translation
from litenpu.ir.model import Model
from litenpu.ir.numbers import Pair
from litenpu.ir.ort import well_formed
from litenpu.vision.preprocessing import Preprocessing


def load(path: Path, sample: Sequence[int] | None = None, size: Pair | None = None) -> Model:
    data = limits.read_model(path)
    with about(str(path)), well_formed(DAMAGED):
        file = File(data)
        translation = Translation(file, SPELLINGS)
        ends = translation.ends()
        metadata = read_metadata(ends)
        pixels = None if metadata.preprocessing else _as_pixels(file.tensor(file.inputs[0]))
    if pixels:
        metadata = replace(metadata, preprocessing=pixels)
    model = onnx.lower(path, ends, metadata, sample, size, translation.fill)
    if not pixels:
        return model
    black, white = pixels.normalise(np.array([[[0, 255]]], np.uint8)).ravel().tolist()
    return replace(model, byte_range=(black, white))


def _as_pixels(source: Tensor) -> Preprocessing | None:
    """The real values of an input whose bytes are a photo's pixels, whole."""
    if not (source.is_quantised and is_pixel_step(source.scale)):
        return None
    mean = source.zero_point.item() - np.iinfo(source.dtype).min
    return Preprocessing(mean=(float(mean),), scale=(source.scale.item(),))
