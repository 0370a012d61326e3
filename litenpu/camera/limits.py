"""The numbers that the camera's gateware, its firmware and its NumPy model share."""

MAX_WIDTH = 1280
"""Of the sensor's frames, and of the scaled picture."""
MAX_HEIGHT = 1280
MIN_WIDTH = 8
"""Of the scaled picture: a row must outlast the scaler's pipeline."""
WEIGHT_BITS = 8
"""The filter's weights are 256ths of an output pixel, so it shrinks by at most 256."""
PHASE_BITS = 12
"""Further fraction bits of a step, enough that its rounding stays under one weight in a line."""
BUFFERS = 3
MAX_PCLK_FREQ = 96_000_000
"""The most that an OV5640 gives."""

RED_FROM_V, GREEN_FROM_U, GREEN_FROM_V, BLUE_FROM_U = 359, 88, 183, 454
"""Full-range BT.601, in 256ths."""
GREY_FROM_RGB = (77, 150, 29)
