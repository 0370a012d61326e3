"""How a photo, or a user's array, becomes a model's input."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from litenpu.errors import Error

ORDERS = ("rgb", "bgr")
RESIZES = ("stretch", "letterbox", "corner", "crop", "cover")
MODES = {1: "L", 3: "RGB"}
"""Pillow's, by the number of channels of a model's input."""


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """input = (pixel − mean) × scale, for pixels from 0 to 255.

    `mean` and `scale` have one value, or one for each channel in the model's own `order`. Pixels,
    in memory too, are always RGB, or grey for a model with one channel.
    """

    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1 / 255,)
    order: str = "rgb"
    resize: str = "stretch"
    fill: int = 114
    """The grey level of a letterbox's bars."""

    def __post_init__(self) -> None:
        for name, allowed in (("order", ORDERS), ("resize", RESIZES)):
            if getattr(self, name) not in allowed:
                raise Error(f"{name} is {getattr(self, name)!r}; it can be {' or '.join(allowed)}")
        if not all(map(math.isfinite, self.mean)):
            raise Error(f"mean is {self.mean}; it must be finite")
        if not all(0 < scale < math.inf for scale in self.scale):
            raise Error(f"scale is {self.scale}; it must be above zero")
        if self.fill not in range(256):
            raise Error(f"fill is {self.fill}; it can be 0 to 255")

    def __str__(self) -> str:
        mean, scale = (",".join(f"{x:.6g}" for x in values) for values in (self.mean, self.scale))
        return f"{self.resize}, {self.order}, mean {mean}, scale {scale}"

    def per_channel(self, channels: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The mean and the scale of each channel."""
        if channels not in MODES:
            raise Error(f"the model's input has {channels} channels; a photo has 1 or 3")
        for name, values in (("mean", self.mean), ("scale", self.scale)):
            if len(values) not in (1, channels):
                raise Error(f"{name} has {len(values)} values for an input of {channels} channels")
        return np.full(channels, self.mean, np.float32), np.full(channels, self.scale, np.float32)

    def normalise(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The model's values for `pixels`, both shaped (channels, height, width)."""
        mean, scale = self.per_channel(len(pixels))
        return (self._reorder(pixels) - mean[:, None, None]) * scale[:, None, None]

    def levels(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of `normalise`, rounded but not limited to 0 to 255."""
        mean, scale = self.per_channel(len(values))
        return self._reorder(np.rint(values / scale[:, None, None] + mean[:, None, None]))

    def covers(self, values: NDArray[np.float32]) -> bool:
        """Whether some photo gives these values, to within rounding."""
        levels = self.levels(values)
        return bool(levels.min() >= -1 and levels.max() <= 256)

    def _reorder(self, values: NDArray) -> NDArray:
        return values[::-1] if self.order == "bgr" else values


USUAL = {
    "imagenet": Preprocessing(
        mean=(123.675, 116.28, 103.53), scale=(1 / 58.395, 1 / 57.12, 1 / 57.375), resize="crop"
    ),
    "caffe": Preprocessing(mean=(104.0, 117.0, 123.0), scale=(1.0,), order="bgr", resize="crop"),
    "yolo": Preprocessing(scale=(1 / 255,), resize="letterbox"),
    "yolox": Preprocessing(scale=(1.0,), order="bgr", resize="corner"),
    "plain": Preprocessing(scale=(1 / 255,)),
}
"""By the names that `--preprocess` takes."""
HOW_TO_NAME = (
    f"name the way with --preprocess ({', '.join(USUAL)}), "
    "or give --scale, and --mean, --order and --resize where they are not 0, rgb and stretch"
)


def uniform_input(
    shape: tuple[int, ...], preprocessing: Preprocessing | None, rng: np.random.Generator
) -> NDArray[np.float32]:
    """An input map of uniform pixels, or of values from 0 to 1 if the input is no photo."""
    values = rng.random(shape, np.float32)
    return preprocessing.normalise((256 * values).astype(np.uint8)) if preprocessing else values


def as_reals(values: ArrayLike) -> NDArray[np.float32]:
    """A user's input, which must be an array of finite numbers."""
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise Error(f"an input must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise Error("an input holds values that are infinite or not a number")
    return array
