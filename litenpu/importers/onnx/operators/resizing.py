"""Resize: where ONNX puts each new pixel, and how it weighs the old ones around it."""

from math import ceil, isclose

import numpy as np
from numpy.typing import NDArray

from litenpu.errors import Error
from litenpu.importers import limits
from litenpu.importers.onnx.context import MAP, Step
from litenpu.importers.onnx.operators.movement import REGULAR, selection
from litenpu.importers.onnx.rules import Need, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.model_io import CHANNELS_FIRST
from litenpu.ir.resampling import Taps

NO_CROP = Need("a coordinate mode other than `tf_crop_and_resize`")
PIXELS_ONLY = Need("that only rows and columns are interpolated")
WHOLE_SIZES = Need("with `align_corners`, scales that give whole sizes")

Doubles = NDArray[np.float64]


@lowers("Resize Upsample", NO_CROP, REGULAR, MAP, PIXELS_ONLY, WHOLE_SIZES)
def resize(step: Step) -> View | list[View]:
    """Nearest, linear or cubic, to any size: depthwise convolutions, each for some pixels."""
    NO_CROP.check(_coordinate_mode(step) != "tf_crop_and_resize")
    if step.attribute("mode", "nearest") == "nearest":
        return selection(step)
    dims = step.view().index.shape
    if dims == step.shape:
        return step.view()
    source, axes = step.map_and_axes()
    sides = list(zip(dims, step.shape, _scales(step), strict=True))
    unchanged = sides.pop(1 if axes == CHANNELS_FIRST else -1), sides.pop(0)
    PIXELS_ONLY.check(all(scale == 1 for _, _, scale in unchanged))
    shape = step.builder.shapes[source]
    rows, columns = (_taps(step, *side) for side in [(1, 1, 1.0), *sides][-2:])
    if shape[1:] == (1, 1):
        return step.result(
            step.builder.upsample(step.name, source, (len(rows), len(columns))), axes
        )
    return step.result(step.builder.resample(step.name, source, rows, columns), axes)


def _coordinate_mode(step: Step) -> str:
    default = "asymmetric" if step.graph.opset < 11 else "half_pixel"
    return step.attribute("coordinate_transformation_mode", default)


def _scales(step: Step) -> list[float]:
    """For each axis. A size is rounded, so it does not tell the scale that it came from."""
    dims = np.array(step.view().index.shape)
    scales, axes = np.ones(len(dims)), step.attribute("axes", list(range(len(dims))))
    given = step.constant(1 if step.graph.opset < 11 else 2, [], "scales")
    if not given.size:
        given = step.constant(3) / dims[axes]
        policy = step.attribute("keep_aspect_ratio_policy", "stretch")
        given = {"not_larger": given.min(), "not_smaller": given.max()}.get(policy, given)
    scales[axes] = given
    return scales.tolist()


def _taps(step: Step, old: int, new: int, scale: float) -> Taps:
    limits.check_map((1, 1, new))
    centres = _centres(_coordinate_mode(step), old, new, scale)[:, None]
    narrowing = min(scale, 1) if step.attribute("antialias") else 1
    cubic = step.attribute("mode") == "cubic"
    radius = ceil((2 if cubic else 1) / narrowing)
    positions = np.floor(centres).astype(int) + np.arange(1 - radius, 1 + radius)
    distances = np.abs(positions - centres) * narrowing
    if cubic:
        weights = _cubic(distances, step.attribute("cubic_coeff_a", -0.75))
    else:
        weights = (1 - distances).clip(0)
    inside = positions.clip(0, old - 1)
    if step.attribute("exclude_outside"):
        weights[positions != inside] = 0
    return Taps.mixing(inside, weights / weights.sum(axis=1, keepdims=True))


def _centres(mode: str, old: int, new: int, scale: float) -> Doubles:
    """Where the new pixels lie among the old ones."""
    pixels = np.arange(new, dtype=np.float64)
    centred = (pixels + 0.5) / scale - 0.5
    match mode:
        case "half_pixel":
            return centred
        case "pytorch_half_pixel":
            return centred if new > 1 else pixels
        case "half_pixel_symmetric":
            return centred + (old - new / scale) / 2
        case "tf_half_pixel_for_nn":
            return centred + 0.5
        case "asymmetric":
            return pixels / scale
        case "align_corners":
            # Otherwise ONNX's own tests and ONNX Runtime put the last corner in different places.
            WHOLE_SIZES.check(isclose(old * scale, new, rel_tol=1e-6))
            return pixels * (old - 1) / max(new - 1, 1)
    raise Error(f"its coordinate_transformation_mode is {mode!r}")


def _cubic(distances: Doubles, a: float) -> Doubles:
    """Keys' kernel, whose slope at a distance of 1 is `a`."""
    near = np.polyval([a + 2, -(a + 3), 0, 1], distances)
    far = a * np.polyval([1, -5, 8, -4], distances)
    return np.select([distances <= 1, distances < 2], [near, far])
