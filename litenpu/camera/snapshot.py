"""Fetches the frame that a SoC's camera holds."""

from PIL import Image

from litenpu.config import PIXEL_BYTES
from litenpu.device.link import Link
from litenpu.errors import Error


def camera_register(link: Link, name: str) -> int:
    return link.bus.read(link.map.register(f"camera_{name}"), 1)[0]


def require_camera(link: Link) -> None:
    if "camera_control" not in link.map.registers:
        raise Error("this SoC has no camera; build it with --with-camera")


def held_picture(link: Link) -> Image.Image:
    """What `cam_snap` or `detect` took last, without a letterbox's bars."""
    if camera_register(link, "control") & 1:
        raise Error("the camera is running; stop `detect` first")
    stamp = camera_register(link, "frame_time")
    if not camera_register(link, "frame_number"):
        raise Error("the camera holds no frame; type cam_snap at the BIOS prompt first")
    start, width, height, gap = (
        camera_register(link, f"picture_{name}") for name in ("start", "width", "height", "gap")
    )
    address = camera_register(link, "frame_address") + PIXEL_BYTES * start
    pitch = PIXEL_BYTES * (width + gap)
    data = link.read(address, pitch * height - PIXEL_BYTES * gap)
    if not camera_register(link, "frame_number") or camera_register(link, "frame_time") != stamp:
        raise Error("the camera was started again while its frame was being read")
    return Image.frombytes("RGB", (width, height), data, "raw", "RGBX", pitch)
