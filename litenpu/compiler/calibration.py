"""Calibration samples as users give them: arrays, photos, `.npy` files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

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
        """The maps to calibrate on."""
        yield from track(self.originals(port, preprocessing), "Calibrating")

    def originals(
        self, port: Port, preprocessing: Preprocessing | None
    ) -> Iterator[NDArray[np.float32]]:
        """Each sample, unchanged, as the map that enters the network."""
        for sample in [*self.arrays, *self.photos]:
            if isinstance(sample, np.ndarray):
                yield port.to_map(sample)
            else:
                assert preprocessing
                pixels, _ = images.fit(images.as_photo(sample), port.map_shape, preprocessing)
                yield preprocessing.normalise(pixels)

    def photo_size(self) -> tuple[int, int] | None:
        """The height and width that all the photos share, if they do."""
        sizes = (images.as_photo(photo).size for photo in self.photos)
        first = next(sizes, None)
        return first[::-1] if first and all(size == first for size in sizes) else None

    def _add_files(self, path: PathLike) -> None:
        found = images.find_images([path], images.SUFFIXES | {".npy"}, recursive=True)
        photos = [file for file in found if file.suffix.lower() != ".npy"]
        self.photos += photos
        if not photos:  # Beside photos, an array is a stray file.
            self.arrays += map(_read_array, found)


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
