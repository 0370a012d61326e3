"""What software tells the capture pipeline. The CSRs are made from this."""

from migen import Record

from litenpu.camera.limits import MAX_HEIGHT, MAX_WIDTH, PHASE_BITS, WEIGHT_BITS
from litenpu.config import ALIGNMENT

SIDE_BITS = max(MAX_WIDTH, MAX_HEIGHT).bit_length()
STEP_BITS = SIDE_BITS + WEIGHT_BITS + PHASE_BITS
_STEP = f"× 2^{WEIGHT_BITS + PHASE_BITS}, rounded up; at least 2^{PHASE_BITS}."

SETTINGS = {
    "yuv": (1, "The bus carries YUYV, not RGB565 with the red byte first."),
    "swap": (1, "Each pixel's bytes come in the other order: UYVY, or the blue byte first."),
    "grey": (1, "Write the brightness in place of all three colours."),
    "pclk_falling": (1, "Sample at the falling edge of PCLK."),
    "href_low": (1, "HREF is low during a line."),
    "vsync_low": (1, "VSYNC is low between frames."),
    "sensor_width": (SIDE_BITS, f"Pixels in a line: even, and at most {MAX_WIDTH}."),
    "sensor_height": (SIDE_BITS, "Lines in a frame."),
    "step_x": (STEP_BITS, f"`picture_width` ÷ `sensor_width` {_STEP}"),
    "step_y": (STEP_BITS, f"`picture_height` ÷ `sensor_height` {_STEP}"),
    "picture_width": (SIDE_BITS, "Of the scaled picture."),
    "picture_height": (SIDE_BITS, "Of the scaled picture."),
    "picture_start": (24, "Pixels of a buffer ahead of the picture's first."),
    "picture_gap": (16, "Pixels from the end of one of its rows to the start of the next."),
    "fill": (8, "The grey level of all pixels outside the picture."),
    "buffer_base": (32, f"The first buffer, from the start of DRAM; a multiple of {ALIGNMENT}."),
    "buffer_bytes": (32, f"Of each buffer; a multiple of {ALIGNMENT}. Nothing goes past it."),
}
"""Bits and meaning, by name."""


def make_settings() -> Record:
    return Record([(name, bits) for name, (bits, _) in SETTINGS.items()], name="settings")
