"""From a model's name or file to its quantised form."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from litenpu import importers, quantiser, zoo
from litenpu.compiler.calibration import Samples
from litenpu.compiler.options import HEADS, Options
from litenpu.config import Config
from litenpu.errors import Error
from litenpu.ir.model import Model
from litenpu.program import Program
from litenpu.quantiser import Statistics
from litenpu.util.files import PathLike
from litenpu.util.progress import say, step
from litenpu.vision.preprocessing import MODES, Preprocessing, uniform_input

NOISE_SAMPLES = 2


def import_model(source: PathLike, options: Options, samples: Samples | None) -> Model:
    """The float model, as the options and the kind of samples describe it."""
    with step(f"Reading {source}"):
        model = _open(source, options, samples)
    kind = HEADS[options.head] if options.head else model.head.kind
    head = importers.head_of(model, kind, options.anchors)
    return replace(
        model,
        preprocessing=_preprocessing(model, options, samples),
        head=options.thresholds(head),
        labels=options.names(model.labels, head),
    )


def build(source: PathLike, options: Options, samples: Samples | None, config: Config) -> Program:
    model = import_model(source, options, samples)
    with step(f"Quantising {model.name}"):
        if samples:
            maps = samples.maps(model.interface.input, model.preprocessing)
            return _quantise(model, quantiser.calibrate(model.network, maps), config)
        if options.timing:
            return _on_noise(model, config)
        if source in zoo.KNOWN:
            return _quantise(model, quantiser.shipped(model.name), config)
        if source in zoo.BENCH:
            say(f"{model.name} has seeded weights: its cycles are real, its answers mean nothing")
            return _on_noise(model, config)
        if not model.network.scales:
            raise Error(
                f"{source} needs calibration: give some typical inputs, with --calibrate DIR "
                "or `calibration=`"
            )
        return _quantise(model, None, config)


def _on_noise(model: Model, config: Config) -> Program:
    samples = (noise(model, seed) for seed in range(NOISE_SAMPLES))
    return _quantise(model, quantiser.calibrate(model.network, samples), config)


def noise(model: Model | Program, seed: int) -> np.ndarray:
    """An input map of the kind that seeded weights are scaled for."""
    rng = np.random.default_rng(seed)
    return uniform_input(model.interface.input.map_shape, model.preprocessing, rng)


def _open(source: PathLike, options: Options, samples: Samples | None) -> Model:
    if source in zoo.BENCH and (options.timing or source not in zoo.KNOWN):
        return zoo.bench(str(source), options.size)
    if source in zoo.KNOWN:
        return zoo.known(str(source), options.size)
    if not Path(source).suffix and not Path(source).is_file():
        raise Error(
            f"unknown model {str(source)!r}; give an .onnx, .cfg or .npu file, "
            f"or one of {', '.join(zoo.KNOWN)}"
        )
    shape = samples.arrays[0].shape if samples and samples.arrays else None
    try:
        return importers.load(source, shape, options.size)
    except importers.FreeAxesError:
        size = samples.photo_size() if samples and not options.size else None
        if not size:
            raise
    say(f"{source} takes any size; using the calibration photos' {size[1]}x{size[0]} (see --size)")
    return importers.load(source, shape, size)


def _preprocessing(model: Model, options: Options, samples: Samples | None) -> Preprocessing | None:
    port = model.interface.input
    preprocessing = options.preprocessing(model.preprocessing)
    photos = options.photos or bool(samples and samples.photos)
    if photos and not preprocessing:
        say(f"{model.name} does not say how it takes photos; assuming RGB ÷ 255")
        preprocessing = Preprocessing()
    if not preprocessing:
        return None
    channels, arrays = port.map_shape[0], map(port.to_map, samples.arrays if samples else ())
    fits = channels in MODES and all(map(preprocessing.covers, arrays))
    if not (fits or photos or options.preprocessing(None)):
        return None  # The input is no photo, whatever the model's format suggests.
    preprocessing.per_channel(channels)
    if not fits:
        raise Error(f"the calibration arrays hold values that no photo gives as {preprocessing}")
    return preprocessing


def _quantise(model: Model, statistics: Statistics | None, config: Config) -> Program:
    return Program(
        name=model.name,
        config=config,
        graph=quantiser.quantise(model.network, statistics, model.preprocessing, model.head),
        interface=model.interface,
        macs=model.network.macs,
        preprocessing=model.preprocessing,
        head=model.head,
        labels=model.labels,
        source=lambda: model,
    )
