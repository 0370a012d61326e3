"""What is too large is refused within seconds and 2 GB, and nothing listens beyond loopback."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import litenpu
from litenpu import Error
from litenpu.ir.int8_graph import Upsample
from litenpu.ir.limits import MAX_SIDE
from litenpu.ir.model_io import Interface
from litenpu.sequencer import Sequencer
from litenpu.sim.build import build
from litenpu.sim.simulator import Simulator
from support.bridge import bridged
from support.onnx_models import Net, expected, save
from support.random_graphs import Builder
from support.socs import SYSTEMS, tiny_program
from support.user import SCRIPT

WIDTHS = (16, 32, 64, 128)
METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
"""A small process in between, since a child inherits its parent's peak of memory."""


def huge_cfg(folder):
    text = "[net] width=8 height=8 channels=3" + " [convolutional] filters=60000" * 2
    (folder / "net.cfg").write_text(text.replace(" ", "\n"))
    (folder / "net.weights").write_bytes(bytes(16))
    return folder / "net.cfg"


def huge_onnx(folder):
    net = Net(1, 3, 6, 6)
    return save(net.model(net.Add(net.conv("x", 3, 4), net.ConstantOfShape([10**5] * 2))), folder)


def cfg_too_large_for_the_buffers(folder):
    """Its first layers fit, and would take a minute to write."""
    layers = (
        f" [convolutional] filters={n} size=3 pad=1 [maxpool] size=2 stride=2" for n in WIDTHS
    )
    text = "[net] width=416 height=416 channels=3" + "".join(layers)
    (folder / "net.cfg").write_text(text.replace(" ", "\n"))
    count = sum((9 * inputs + 1) * n for inputs, n in pairwise((3, *WIDTHS)))
    weights = np.random.default_rng(0).normal(0, 0.1, count).astype("<f4")
    (folder / "net.weights").write_bytes(bytes(16) + weights.tobytes())
    return folder / "net.cfg"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (huge_cfg, "too large"),
        (huge_onnx, "too large"),
        (cfg_too_large_for_the_buffers, "over 262,144 commands"),
    ],
)
def test_a_huge_model_is_refused_quickly(write, cause, tmp_path):
    config = "small,bank_depth=64,weight_depth=32"
    command = [SCRIPT, "compile", write(tmp_path), "--config", config]
    done = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, text=True)
    status, seconds, kilobytes = map(float, done.stdout.split()[-3:])
    assert status and cause in done.stderr
    assert seconds < 10
    assert kilobytes * 1024 < 2e9


def sound_model(samples, folder):
    net = Net(1, 1, samples)
    frames = net.Relu(net.Conv("x", net.weights(8, 1, 9), pads=[4, 4]))
    net.Conv(frames, net.weights(4, 8, 40), strides=[20], pads=[10, 10])
    return net.save(folder), net.samples(2)


@pytest.mark.parametrize("samples", [16_000, MAX_SIDE])
def test_a_long_sound_runs(samples, tmp_path):
    path, sounds = sound_model(samples, tmp_path)
    program = litenpu.compile(path, sounds, "small")
    found = {}
    for backend in ("sim", "reference"):
        with litenpu.Session(program, backend) as session:
            (found[backend],) = session.run(sounds[0]).outputs.values()
    np.testing.assert_array_equal(found["sim"], found["reference"])
    (wanted,) = expected(path, sounds[0]).values()
    assert np.std(found["sim"] - wanted) < 0.05 * np.std(wanted)


def test_a_longer_sound_is_refused_as_it_is_read(tmp_path):
    with pytest.raises(Error, match=r"too large: 16,385 pixels along .* the limit is 16,384"):
        litenpu.compile(*sound_model(MAX_SIDE + 1, tmp_path))


def test_a_program_too_large_for_the_dram_is_refused():
    system, net = SYSTEMS["ulx3s"], Builder(np.random.default_rng(0), (8, 1024, 1024))
    graph = net.graph(net.add_operator(Upsample, ["input"], (8, 2048, 2048), factor=(2, 2)))
    interface = Interface.of_maps(net.shapes, graph.input, graph.outputs)
    program = replace(tiny_program(system.config), graph=graph, interface=interface)
    with Simulator(system) as soc, pytest.raises(Error, match="the SoC has 33,554,432"):
        Sequencer(soc.link(), program)


def test_the_bridge_listens_on_loopback_alone(tmp_path):
    build(SYSTEMS["small"])
    with bridged(tmp_path) as (_, port):
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = {address for _, address, _, state, *_ in rows if state == "0A"}
    assert {one for one in listening if one.endswith(f":{port:04X}")} == {f"0100007F:{port:04X}"}
