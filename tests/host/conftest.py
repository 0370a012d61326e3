from functools import partial

import pytest

import litenpu
from support.user import DETECTOR, invoke, picture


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
