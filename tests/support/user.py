"""What a user has and does: the example's detector, the command line, and the manual's pages."""

import json
import re
import runpy
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import litenpu
from litenpu.cli import main
from litenpu.decoding import iou

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "shapes"
DETECTOR = EXAMPLE / "shapes.onnx"
SCRIPT = Path(sys.executable).with_name("litenpu")

picture = runpy.run_path(EXAMPLE / "pictures.py")["picture"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def complaint(self):
        """The one line of a refusal."""
        assert self.status != 0
        (line,) = [line for line in self.err.splitlines() if "error:" in line]
        return line


def invoke(capture, line, *more):
    """Run `litenpu`, in this process, with the words of `line` and then `more`."""
    try:
        status = main([*shlex.split(line), *map(str, more)])
    except SystemExit as stop:
        status = stop.code
    return Outcome(status, *capture.readouterr())


def overlap(first, second):
    return float(iou(np.array(first, float), np.array(second, float)))


def blocks(page, language):
    """The text of each fenced block of a page under docs/."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return partial(invoke, capfd)


@pytest.fixture(scope="session")
def detector():
    photos = [picture(seed)[0] for seed in range(8)]
    return litenpu.compile(DETECTOR, photos, "small", head="yolox", labels=["disc", "square"])


@pytest.fixture(scope="session")
def npu(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "shapes.npu"
    detector.save(path)
    return path
