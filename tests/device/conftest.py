import pytest

from litenpu.sim.simulator import Simulator
from support.socs import SYSTEMS


@pytest.fixture
def soc():
    with Simulator(SYSTEMS["small"]) as simulator:
        yield simulator


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("litenpu.device.turn.PATIENCE_SECONDS", 0.05)
