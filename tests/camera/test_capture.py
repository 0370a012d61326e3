"""The capture pipeline's Verilog against the NumPy model."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from litenpu.camera import reference
from litenpu.sim.dvp import HREF, PCLK, VSYNC, encode
from support.camera_bench import CameraBench

SENSOR, PICTURE = (24, 10), (17, 7)
FLAGS = ("yuv", "swap", "grey", "pclk_falling", "href_low", "vsync_low")


@pytest.fixture(scope="module")
def shared():
    bench = CameraBench()
    yield bench
    bench.close()


@pytest.fixture
def bench(shared):
    shared.speed, shared.rng = 1.0, np.random.default_rng(0)
    return shared


def noise(bench, size=SENSOR):
    return bench.rng.integers(0, 256, (size[1], 2 * size[0]), np.uint8)


def assert_captures(bench, size=SENSOR):
    lines = noise(bench, size)
    bench.send(lines)
    bench.until(lambda: bench["fresh"])
    assert bench.take() == bench["count_frames"]
    assert_array_equal(bench.held(), bench.expected(lines))


@pytest.mark.parametrize("seed", range(40))
def test_random_formats_polarities_sizes_and_stalls(bench, seed):
    rng = bench.rng = np.random.default_rng(seed)
    sensor = 2 * int(rng.integers(1, 25)), int(rng.integers(1, 20))
    picture = int(rng.integers(8, 50)), int(rng.integers(1, 24))
    left, top, right, bottom = (rng.integers(0, 20, 4) * rng.integers(0, 2, 4)).tolist()
    canvas = left + picture[0] + right, top + picture[1] + bottom
    flags = {name: bool(rng.integers(2)) for name in FLAGS}
    bench.speed = rng.choice([1, 0.3, 0.03])
    bench.start(sensor, picture, canvas, (left, top), int(rng.integers(256)), **flags)
    for _ in range(2):
        assert_captures(bench, sensor)
    assert bench.counts() == {"captured": 2}


@pytest.mark.parametrize(
    ("sensor", "picture"),
    [
        ((1280, 3), (1280, 2)),
        ((1280, 2), (1279, 3)),
        ((1280, 2), (8, 1)),
        ((2, 1), (1280, 2)),
        ((2, 720), (8, 3)),
        ((2, 1280), (8, 5)),
        ((2, 2), (8, 1280)),
    ],
)
def test_the_largest_and_smallest_sides(bench, sensor, picture):
    bench.start(sensor, picture)
    assert_captures(bench, sensor)


def test_yuv_saturates(bench):
    extremes = np.array(np.meshgrid(*[[0, 1, 128, 255]] * 4), np.uint8).reshape(4, -1).T
    lines = extremes.reshape(8, -1)
    bench.start((64, 8), (64, 8), yuv=True)
    bench.send(lines)
    bench.take()
    assert_array_equal(bench.held(), bench.expected(lines))


FIRST_LINE = 3
"""Among the rows of samples."""


def without_line(samples):
    return np.delete(samples, FIRST_LINE + 4, axis=0)


def cut_off(samples):
    return samples.ravel()[: samples.size // 2 + 30]


def no_lines(samples):
    return samples[:FIRST_LINE]


def resized_line(line, change):
    def spoil(samples):
        end = 4 * SENSOR[0]
        samples[FIRST_LINE + line, end + min(2 * change, 0) : end + max(2 * change, 0)] ^= HREF
        return samples

    return spoil


def stopped_clock(samples):
    samples.ravel()[samples.size // 2 + 30 :] &= ~np.uint16(PCLK)
    return samples


@pytest.mark.parametrize(
    ("spoil", "fate"),
    [
        (without_line, "short"),
        (cut_off, "short"),
        (no_lines, "short"),
        (stopped_clock, "short"),
        *((resized_line(line, -by), "short") for line in (0, 9) for by in (1, 4)),
        *((resized_line(line, by), "long") for line in (0, 9) for by in (1, 4)),
    ],
)
def test_a_bad_frame_is_counted_and_leaves_the_others_right(bench, spoil, fate):
    bench.start(SENSOR, PICTURE)
    good = noise(bench)
    bench.send(good)
    bench.play(spoil(bench.bus.frame(noise(bench))))
    assert bench.take() == 1
    assert_array_equal(bench.held(), bench.expected(good))
    assert_captures(bench)
    assert bench.counts() == {"captured": 2, fate: 1}


def test_surplus_lines_are_cut_off_and_counted(bench):
    bench.start(SENSOR, PICTURE)
    lines = noise(bench, (SENSOR[0], SENSOR[1] + 2))
    bench.send(lines)
    bench.take()
    assert_array_equal(bench.held(), bench.expected(lines[:-2]))
    assert_captures(bench)
    assert bench.counts() == {"captured": 2, "long": 1}


def test_a_clock_that_is_away_for_one_frames_time_joins_no_two_frames(bench):
    bench.start(SENSOR, PICTURE)
    first, second = (bench.bus.frame(noise(bench)) for _ in range(2))
    first[FIRST_LINE + 5 :] &= ~np.uint16(PCLK)
    second[: FIRST_LINE + 5] &= ~np.uint16(PCLK)
    bench.play(np.vstack([first, second]))
    assert_captures(bench)
    assert bench.counts() == {"captured": 1, "short": 2}


def test_a_glitch_on_vsync_is_ignored(bench):
    bench.start(SENSOR, PICTURE)
    samples = bench.bus.frame(noise(bench))
    samples[FIRST_LINE + 2, 10:20] |= VSYNC
    bench.play(samples)
    assert bench.counts() == {"captured": 1}


def test_a_stalled_memory_overflows_frames_until_it_moves_again(bench):
    size = 128, 24
    bench.start(size, size)
    bench.speed = 0
    bench.send(noise(bench, size))  # Fills the FIFO.
    bench.send(noise(bench, size))  # Finds the writer still busy.
    assert not bench["fresh"]
    bench.speed = 1
    assert_captures(bench, size)
    assert bench.counts() == {"captured": 1, "overflowed": 2}


def test_a_held_frame_stays_while_newer_ones_replace_each_other(bench):
    bench.start(SENSOR, PICTURE)
    assert_captures(bench)
    kept = bench.held().copy()
    for _ in range(4):
        bench.send(newest := noise(bench))
    assert_array_equal(bench.held(), kept)
    assert bench.take() == bench.take() == 5
    assert_array_equal(bench.held(), bench.expected(newest))
    assert bench.counts() == {"captured": 5, "dropped": 3}


def test_a_frame_taken_at_any_cycle_round_a_publication_is_whole(bench):
    bench.start((4, 2), (8, 2))
    seen = set()
    for delay in range(80):
        older, newer = noise(bench, (4, 2)), noise(bench, (4, 2))
        bench.send(older)
        samples = bench.bus.frame(newer)
        moment = (FIRST_LINE + 1) * samples.shape[1] + 16 + delay
        bench.play(samples.ravel()[:moment])
        age = bench["count_frames"] - bench.take()
        bench.play(samples.ravel()[moment:])
        assert_array_equal(bench.held(), bench.expected([newer, older][age]))
        seen.add(age)
        bench.take()
        assert_array_equal(bench.held(), bench.expected(newer))
    assert seen == {0, 1}


def test_capture_that_starts_in_a_frame_waits_for_the_next(bench):
    bench.start(SENSOR, PICTURE)
    samples = bench.bus.frame(noise(bench))
    bench.play(samples[:8])
    bench.start(SENSOR, PICTURE)
    bench.play(samples[8:])
    assert_captures(bench)
    assert bench.counts() == {"captured": 1}


def test_a_picture_larger_than_its_buffer_stays_inside(bench):
    bench.start(SENSOR, (32, 8), room=256)
    start = bench.expected(lines := noise(bench)).ravel()[:256]
    for _ in range(3):
        bench.send(lines)
        bench.take()
    assert_array_equal(bench.memory[256:-256], np.tile(start, 3))


@pytest.mark.parametrize("size", [(416, 416), (320, 240), (56, 56), (640, 640), (1280, 736)])
def test_the_model_takes_the_mean_of_each_area(size):
    picture = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    size = size[0] // 8, size[1] // 8
    fine = picture.repeat(size[1], axis=0).reshape(size[1], 48, 64, 3).mean(axis=1)
    means = fine.repeat(size[0], axis=1).reshape(size[1], size[0], 64, 3).mean(axis=2)
    assert np.abs(reference.scale(picture, size) - means).max() < 2.5


@pytest.mark.parametrize(("yuv", "error"), [(False, 7), (True, 3)])
@pytest.mark.parametrize("swap", [False, True])
def test_the_models_colours_are_pillows(yuv, swap, error):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8).repeat(2, axis=1)
    picture = Image.fromarray(pixels)
    lines = encode(picture, yuv, swap)
    assert np.abs(reference.to_rgb(lines, yuv, swap).astype(int) - pixels).max() <= error
    grey = reference.to_rgb(lines, yuv, swap, grey=True)[..., 0].astype(int)
    assert np.abs(grey - picture.convert("L")).max() <= error
