"""An input far outside the calibrated range is an error, not a clipped answer."""

from pathlib import Path

import numpy as np
import pytest

import litenpu
from litenpu import Error, Session
from support.onnx_models import Net

UNIT = list(np.random.default_rng(0).random((9, 1, 2, 8, 8), np.float32))
VERSION_1 = next(Path(__file__).parents[1].rglob("version1.npu"))


def compiled(folder, first=lambda net: "x", channels=2, calibration=UNIT[1:]):
    net = Net(1, 2, 8, 8)
    net.conv(first(net), channels, 4)
    litenpu.compile(net.save(folder), calibration).save(folder / "net.npu")
    return litenpu.load(folder / "net.npu")


def run(program, x):
    with Session(program, "reference") as session:
        return session.run(x).outputs


@pytest.mark.parametrize(
    ("x", "span"),
    [
        (np.rint(UNIT[0]) * 255, "0 to 255"),
        (np.rint(UNIT[0]) * 2 - 1, "-1 to 1"),
        (np.rint(UNIT[0]) + 0.375, r"0\.375 to 1\.375"),
        (np.where(UNIT[0] == UNIT[0].max(), 9, 0), "0 to 9"),
    ],
)
def test_the_error_gives_both_ranges(x, span, tmp_path):
    with pytest.raises(Error, match=rf"spans {span} in channel \d.* calibrated for 0 to (1|0\.99)"):
        run(compiled(tmp_path), x)


def test_a_few_values_a_little_outside_are_saturated(tmp_path):
    program, x = compiled(tmp_path), UNIT[0][0].copy()
    x[0, 0, :2] = -0.3, 1.4
    assert program.quantise(x)[0, 0, :2].tolist() == [-128, 127]


def test_each_channel_has_its_own_range(tmp_path):
    mean, spread = np.float32([[101325, 20], [300, 5]])[..., None, None]
    calibration = [x * spread + mean for x in UNIT]
    program = compiled(tmp_path, lambda n: n.Div(n.Sub("x", mean), spread), 2, calibration)
    hectopascals = calibration[0] / np.float32([100, 1])[:, None, None]
    with pytest.raises(Error, match=r"spans 1013\.\d+ to 1016\.\d+ in channel 0.* for 1013\d\d"):
        run(program, hectopascals)


def test_values_that_the_model_drops_may_be_anything(tmp_path):
    def first(net):
        return net.MaxPool(net.Slice("x", [1], [2], [1]), kernel_shape=[2, 2], strides=[2, 2])

    program, x = compiled(tmp_path, first, 1), UNIT[0].copy()
    x[:, 1, ::2, ::2] = 0
    wanted = run(program, x)
    x[:, 0], x[:, 1, ::2, ::2] = 1000, -1000
    np.testing.assert_equal(run(program, x), wanted)
    with pytest.raises(Error, match="in channel 1"):
        run(program, UNIT[0] - 1000)


def test_a_photo_program_takes_only_what_photos_give(detector):
    shape = detector.interface.input.shape
    with pytest.raises(Error, match=r"spans 255 to 255 .* calibrated for 0 to 1;"):
        run(detector, np.full(shape, 255))
    assert detector.quantise(np.full(shape[1:], 1.02, np.float32)).min() == 127


def test_a_version_1_file_knows_its_range():
    program = litenpu.load(VERSION_1)
    with pytest.raises(Error, match=r"spans 1e\+06 to 1e\+06 .* calibrated for"):
        run(program, np.full(program.interface.input.shape, 1e6))
