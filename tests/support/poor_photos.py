"""Poor sets of calibration photos, made from good ones, and what they cost a face detector."""

import numpy as np
from PIL import Image

from litenpu.vision import images
from support import accuracy

SPOILERS = {
    "25 good photos": lambda photos: photos,
    "One photo": lambda photos: photos[:1],
    "One photo, 25 times": lambda photos: photos[:1] * len(photos),
    "An eighth as bright": lambda photos: [photo.point(lambda v: v // 8) for photo in photos],
    "Grey": lambda photos: [photo.convert("L") for photo in photos],
    "Blurred": lambda photos: [
        photo.reduce(8).resize(photo.size, Image.Resampling.BILINEAR) for photo in photos
    ],
}


def mean_precision(name, kind, data):
    """The mean AP after calibration on ImageNet's photos, few of which show a face."""
    photos = [images.load_image(path) for path in images.find_images([data / "imagenet"])[::10]]
    precision = accuracy.face_precision(name, data, SPOILERS[kind](photos), ["reference"])
    return float(np.mean(precision["reference"]))
