"""Calibration samples as users give them: arrays, photos, `.npy` files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from litenpu.compiler.variety import Variety, is_blank
from litenpu.errors import Error
from litenpu.ir.model_io import Port
from litenpu.util.files import PathLike, explained
from litenpu.util.progress import track
from litenpu.vision import images
from litenpu.vision.preprocessing import Preprocessing, as_reals

Calibration = PathLike | Iterable[PathLike | Image.Image | ArrayLike]


class Samples:
    def __init__(self, calibration: Calibration) -> None:
        self.photos: list[Path | Image.Image] = []
        self.arrays: list[NDArray[np.float32]] = []
        self.class_names: tuple[str, ...] = ()
        """The subfolders, sorted, if all the photos lie in two or more of one given folder."""
        if isinstance(calibration, np.ndarray):  # A batch.
            calibration = np.atleast_1d(calibration)[:, None]
        elif isinstance(calibration, str | os.PathLike) or not isinstance(calibration, Iterable):
            calibration = [calibration]
        given = list(calibration)
        for sample in given:
            if isinstance(sample, str | os.PathLike):
                self._add_files(sample)
            elif isinstance(sample, Image.Image):
                self.photos.append(sample)
            else:
                self.arrays.append(as_reals(sample))
        if not self.photos and not self.arrays:
            raise Error("calibration needs at least one sample")
        if len(given) == 1 and isinstance(given[0], str | os.PathLike):
            self.class_names = _subfolders(Path(given[0]), self.photos)

    @property
    def class_folders(self) -> bool:
        return bool(self.class_names)

    def maps(
        self, port: Port, preprocessing: Preprocessing | None
    ) -> Iterator[NDArray[np.float32]]:
        """The maps to calibrate on. Photos that are few or dull are followed by mosaics."""
        if preprocessing:
            yield from self._photo_maps(port, preprocessing)
        elif any(array.any() for array in self.arrays):
            yield from map(port.to_map, track(self.arrays, "Calibrating"))
        else:
            raise Error("the calibration arrays hold only zeros; give typical inputs")

    def originals(
        self, port: Port, preprocessing: Preprocessing | None
    ) -> Iterator[NDArray[np.float32]]:
        """Each sample, unchanged, as the map that enters the network."""
        yield from map(port.to_map, self.arrays)
        for photo in self.photos:
            assert preprocessing
            yield _as_map(images.as_photo(photo), port, preprocessing)

    def photo_size(self) -> tuple[int, int] | None:
        """The height and width that all the photos share, if they do."""
        sizes = (images.as_photo(photo).size for photo in self.photos)
        first = next(sizes, None)
        return first[::-1] if first and all(size == first for size in sizes) else None

    def _photo_maps(
        self, port: Port, preprocessing: Preprocessing
    ) -> Iterator[NDArray[np.float32]]:
        from litenpu.quantiser.statistics import Probe  # Imports onnx, which is slow.

        variety, all_blank = Variety(port.map_shape), True
        for sample in track([*self.arrays, *self.photos], "Calibrating"):
            if isinstance(sample, np.ndarray):
                values = port.to_map(sample)
                photo = _as_photo(values, preprocessing)
            else:
                photo = images.as_photo(sample)
                values = _as_map(photo, port, preprocessing)
            if not is_blank(photo):
                all_blank = False
                variety.add(photo)
                yield values
        if all_blank:
            raise Error("the calibration photos are all blank; give photos of typical scenes")
        for mosaic in variety.mosaics():
            yield _as_map(mosaic, port, preprocessing).view(Probe)

    def _add_files(self, path: PathLike) -> None:
        found = images.find_images([path], images.SUFFIXES | {".npy"}, recursive=True)
        photos = [file for file in found if file.suffix.lower() != ".npy"]
        self.photos += photos
        if not photos:  # Beside photos, an array is a stray file.
            self.arrays += map(_read_array, found)


def _as_map(photo: Image.Image, port: Port, preprocessing: Preprocessing) -> NDArray[np.float32]:
    return preprocessing.normalise(images.fit(photo, port.map_shape, preprocessing)[0])


def _as_photo(values: NDArray[np.float32], preprocessing: Preprocessing) -> Image.Image:
    pixels = preprocessing.levels(values).clip(0, 255).astype(np.uint8)
    return Image.fromarray(np.broadcast_to(pixels, (3, *pixels.shape[1:])).transpose(1, 2, 0))


def _subfolders(folder: Path, photos: list[Path | Image.Image]) -> tuple[str, ...]:
    places = [photo.relative_to(folder).parts for photo in photos if isinstance(photo, Path)]
    names = sorted({parts[0] for parts in places if len(parts) > 1})
    return tuple(names) if len(names) > 1 and all(len(parts) > 1 for parts in places) else ()


def _read_array(path: Path) -> NDArray[np.float32]:
    try:
        with explained("read", path):
            return as_reals(np.lib.format.open_memmap(path, "r")).copy()
    except ValueError as error:
        raise Error(f"{path} is not a NumPy array of numbers: {error}") from error
