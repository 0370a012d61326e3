"""Resize, DepthToSpace and padding by a map's own values, each between two convolutions."""

import numpy as np
import pytest

import litenpu
from litenpu import importers
from litenpu.ir.resampling import Taps
from support.blocks import between_convs, snr_on_accelerator
from support.onnx_models import Net, checked, kinds

MODES = ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"]


def resized(net, x, rows, columns, mode="linear", coordinates="half_pixel", **more):
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    return net.Resize(x, "", "", [rows, columns], axes=[2, 3], **attributes, **more)


@pytest.mark.parametrize("coordinates", MODES)
@pytest.mark.parametrize("size", [(14, 20), (56, 80), (11, 23), (3, 4), (1, 13), (7, 5)])
def test_bilinear_to_any_size(size, coordinates, tmp_path):
    net = between_convs(lambda net, x: resized(net, x, *size, coordinates=coordinates))
    assert snr_on_accelerator(net, tmp_path) > 30


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x: net.Resize(x, "", [1, 1, 1.7, 0.65], mode="linear"),
        lambda net, x: resized(net, x, 9, 30, keep_aspect_ratio_policy="not_larger"),
        lambda net, x: resized(net, x, 3, 4, antialias=1),
        lambda net, x: resized(net, x, 14, 17, "cubic"),
        lambda net, x: resized(net, x, 14, 5, "cubic", cubic_coeff_a=-0.5, exclude_outside=1),
        lambda net, x: resized(net, x, 10, 27, "nearest"),
        lambda net, x: resized(net, net.GlobalAveragePool(x), 32, 32),
        lambda net, x: net.Slice(x, [-1], [-99], [3], [-1]),
        lambda net, x: net.Tile(x, [1, 1, 2, 3]),
    ],
)
def test_other_resamplings(build, tmp_path):
    assert snr_on_accelerator(between_convs(build), tmp_path) > 30


@pytest.mark.parametrize(("kind", "opset"), [("Upsample", 9), ("Resize", 10)])
def test_old_opsets_are_asymmetric(kind, opset, tmp_path):
    net = between_convs(
        lambda n, x: getattr(n, kind)(x, [1, 1, 2, 3.0], mode="linear"), opset=opset
    )
    assert snr_on_accelerator(net, tmp_path) > 30


def test_channels_may_be_last(tmp_path):
    def build(net, x):
        last = net.Resize(net.Transpose(x, perm=[0, 2, 3, 1]), "", [1, 2, 1.5, 1], mode="linear")
        padded = net.Pad(last, [0, 1, 2, 0, 0, 2, 1, 0], mode="reflect")
        return net.Transpose(padded, perm=[0, 3, 1, 2])

    assert snr_on_accelerator(between_convs(build), tmp_path) > 30


def test_doubling_is_one_pass_whose_parts_do_not_grow_with_the_map(tmp_path):
    net = Net(1, 8, 40, 50, opset=19)
    net.conv(net.Relu(resized(net, "x", 80, 100)), 8, 8)
    path = net.save(tmp_path)
    assert kinds(checked(path)) == ["Resample", "Conv"]
    assert len(litenpu.compile(path, net.samples()).graph.operators) == 4 * 4 + 1


@pytest.mark.parametrize("seed", range(20))
def test_runs_hold_each_output_once(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 60)
    positions = np.arange(count) * rng.integers(-3, 4) // rng.integers(1, 4) % 37
    taps = Taps.at(positions)
    outputs = [run.origin + run.step * n for run in taps.runs for n in range(run.size)]
    read = [run.first + run.stride * n for run in taps.runs for n in range(run.size)]
    assert sorted(zip(outputs, read, strict=True)) == list(enumerate(positions))
    assert min(run.stride for run in taps.runs) > 0


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [(1, 1, 1, 1), (4, 5, 6, 4), (0, 3, 2, 0), (-1, 2, 1, -2)])
def test_padding_by_the_maps_own_values(mode, pads, tmp_path):
    net = between_convs(lambda net, x: net.Pad(x, [0, 0, *pads[:2], 0, 0, *pads[2:]], mode=mode))
    assert snr_on_accelerator(net, tmp_path) > 30


def shuffled(net, x, mode, block):
    """DepthToSpace, spelled as ONNX defines it."""
    crd = mode == "CRD"
    split = net.Reshape(x, [1, -1, block, block, 7, 10] if crd else [1, block, block, -1, 7, 10])
    moved = net.Transpose(split, perm=[0, 1, 4, 2, 5, 3] if crd else [0, 3, 4, 1, 5, 2])
    return net.Reshape(moved, [1, -1, 7 * block, 10 * block])


@pytest.mark.parametrize("spelled", [False, True])
@pytest.mark.parametrize(("mode", "block"), [("CRD", 2), ("DCR", 2), ("CRD", 3), ("DCR", 4)])
def test_depth_to_space(mode, block, spelled, tmp_path):
    def build(net, x):
        deep = net.conv(x, 12, 8 * block**2)
        if spelled:
            spread = shuffled(net, deep, mode, block)
        else:
            spread = net.DepthToSpace(deep, blocksize=block, mode=mode)
        skip = net.Resize(net.conv(x, 12, 4), "", [1.0, 1.0, block, block])
        return net.Concat(net.Relu(spread), skip, axis=1)

    assert snr_on_accelerator(between_convs(build), tmp_path) > 30
    assert "Gather" not in kinds(importers.load(tmp_path / "net.onnx"))


def test_depth_to_space_with_channels_last(tmp_path):
    def build(net, x):
        split = net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), [1, 7, 10, 2, 2, 3])
        spread = net.Reshape(net.Transpose(split, perm=[0, 1, 3, 2, 4, 5]), [1, 14, 20, 3])
        return net.conv(net.Transpose(spread, perm=[0, 3, 1, 2]), 3, 12)

    assert snr_on_accelerator(between_convs(build), tmp_path) > 30


def test_a_last_depth_to_space_needs_no_host(tmp_path):
    net = Net(1, 5, 7, 10)
    shuffled(net, net.conv("x", 5, 12), "CRD", 2)
    assert snr_on_accelerator(net, tmp_path) > 30


def test_a_quantised_map_keeps_its_scale_and_needs_no_calibration(tmp_path):
    net = Net(1, 8, 7, 10, opset=19)
    spread = net.DepthToSpace(net.stored("x", 0.03, 5), blocksize=2)
    padded = net.Pad(spread, [0, 0, 1, 1] * 2, mode="reflect")
    resized(net, padded, 37, 41)
    assert snr_on_accelerator(net, tmp_path, calibrated=False) > 35
