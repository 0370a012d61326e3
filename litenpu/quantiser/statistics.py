"""Calibration: what each channel of each tensor holds when the float graph runs on samples."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from litenpu.errors import Error
from litenpu.files import PathLike, read_bytes, write_atomically
from litenpu.floating import Evaluator, argument_of
from litenpu.network import Activated, Floats, Network


class Summary(NamedTuple):
    """One value for each channel."""

    low: Floats
    high: Floats
    mean: Floats


@dataclass(frozen=True, eq=False)
class Statistics:
    """Summaries by tensor name. They serve for any size of input."""

    tensors: dict[str, Summary]

    def save(self, path: PathLike) -> None:
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            names=list(self.tensors),
            channels=[len(summary.mean) for summary in self.tensors.values()],
            values=np.concatenate(list(self.tensors.values()), axis=1),
        )
        write_atomically(path, buffer.getvalue())

    @classmethod
    def load(cls, path: PathLike) -> "Statistics":
        stored = np.load(io.BytesIO(read_bytes(path)))
        values = np.split(stored["values"], np.cumsum(stored["channels"])[:-1], axis=1)
        return cls({str(n): Summary(*v) for n, v in zip(stored["names"], values, strict=True)})


def calibrate(network: Network, samples: Iterable[Floats]) -> Statistics:
    """Runs the network on each sample, a map in the units of its input."""
    names = []
    for operator in network.operators:
        if isinstance(operator, Activated) and operator.activation.function:
            names.append(argument_of(operator.output))
        names.append(operator.output)
    evaluator = Evaluator(network, names)

    totals: dict[str, Summary] = {}
    count = 0
    for count, sample in enumerate(samples, 1):
        for name, values in ({network.input: sample} | evaluator(sample)).items():
            flat = values.reshape(len(values), -1)
            low, high, mean = flat.min(axis=1), flat.max(axis=1), flat.mean(axis=1)
            if not np.isfinite([low, high, mean]).all():
                raise Error(f"calibration sample {count} makes {name!r} infinite or not a number")
            old = totals.get(name, Summary(low, high, mean))
            totals[name] = Summary(
                np.minimum(old.low, low),
                np.maximum(old.high, high),
                old.mean + (mean - old.mean) / count,
            )
    if not count:
        raise Error("calibration needs at least one sample")
    return Statistics(totals)


def shipped_path(model: str) -> Path:
    return Path(__file__).with_name("known") / f"{model}.npz"


def shipped(model: str) -> Statistics:
    """The statistics that come with a known model."""
    return Statistics.load(shipped_path(model))
