"""What the camera's gateware makes of a frame, byte for byte. Pictures are (height, width, 3)."""

import numpy as np
from numpy.typing import NDArray

from litenpu.camera import limits
from litenpu.util.integers import ceil_div

Bytes = NDArray[np.uint8]


def to_rgb(lines: Bytes, yuv: bool = False, swap: bool = False, grey: bool = False) -> Bytes:
    """`lines` holds the bus's bytes: RGB565 with the red byte first, or YUYV.

    With `swap`, the two bytes of each pixel come in the other order.
    """
    pairs = lines.astype(np.int32).reshape(len(lines), -1, 2)
    first, second = np.moveaxis(pairs[..., ::-1] if swap else pairs, -1, 0)
    if yuv:
        u, v = (second[:, at::2].repeat(2, axis=1) - 128 for at in (0, 1))
        green = -limits.GREEN_FROM_U * u - limits.GREEN_FROM_V * v
        chroma = np.dstack([limits.RED_FROM_V * v, green, limits.BLUE_FROM_U * u])
        rgb = (first[..., None] + (chroma + 128 >> 8)).clip(0, 255)
    else:
        word = first << 8 | second
        r, g, b = word >> 11, word >> 5 & 63, word & 31
        rgb = np.dstack([r << 3 | r >> 2, g << 2 | g >> 4, b << 3 | b >> 2])
    if grey:
        rgb = np.dstack([rgb @ limits.GREY_FROM_RGB + 128 >> 8] * 3)
    return rgb.astype(np.uint8)


def step(inputs: int, outputs: int) -> int:
    """An input pixel's length in output pixels, as a fixed-point number, rounded up."""
    return ceil_div(outputs << limits.WEIGHT_BITS + limits.PHASE_BITS, inputs)


def _weights(inputs: int, outputs: int) -> NDArray[np.float32]:
    """How much of each output pixel (a row) each input pixel (a column) covers."""
    edges = np.arange(inputs + 1) * step(inputs, outputs) >> limits.PHASE_BITS
    covered = edges - (np.arange(outputs)[:, None] << limits.WEIGHT_BITS)
    return np.diff(covered.clip(0, 1 << limits.WEIGHT_BITS)).astype(np.float32)


def scale(picture: Bytes, size: tuple[int, int]) -> Bytes:
    """To `size`, (width, height): each pixel is the mean of the area that it covers."""
    for axis, outputs in zip((1, 0), size, strict=True):
        # The sums have 16 bits, so float32 holds them exactly.
        sums = np.tensordot(_weights(picture.shape[axis], outputs), picture, (1, axis))
        means = sums / (1 << limits.WEIGHT_BITS) + 0.5
        picture = np.moveaxis(means, 0, axis).astype(np.uint8)
    return picture
