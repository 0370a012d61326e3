import pytest

from litenpu.config import CONFIGS
from support.camera_soc import CameraSoC
from support.user import cli, detector, npu

__all__ = ["cli", "detector", "npu"]


@pytest.fixture
def soc():
    with CameraSoC(CONFIGS["small"]) as simulator:
        yield simulator
