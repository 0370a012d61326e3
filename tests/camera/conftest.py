import pytest

from support.camera_soc import CameraSoC
from support.socs import SYSTEMS
from support.user import cli, detector, npu

__all__ = ["cli", "detector", "npu"]


@pytest.fixture
def soc():
    with CameraSoC(SYSTEMS["small"]) as simulator:
        yield simulator
