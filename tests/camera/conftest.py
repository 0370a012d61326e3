import pytest

from support.camera_soc import CameraSoC
from support.socs import SYSTEMS


@pytest.fixture
def soc():
    with CameraSoC(SYSTEMS["small"]) as simulator:
        yield simulator
