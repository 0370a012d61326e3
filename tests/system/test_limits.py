"""What is too large is refused within seconds and 2 GB, and nothing listens beyond loopback."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from litenpu import Error
from litenpu.ir.int8_graph import Upsample
from litenpu.ir.model_io import Interface
from litenpu.sequencer import Sequencer
from litenpu.sim.build import build
from litenpu.sim.simulator import Simulator
from support.bridge import bridged
from support.onnx_models import Net, save
from support.random_graphs import Builder
from support.socs import SYSTEMS, tiny_program
from support.user import SCRIPT


def huge_cfg(folder):
    text = "[net] width=8 height=8 channels=3" + " [convolutional] filters=60000" * 2
    (folder / "net.cfg").write_text(text.replace(" ", "\n"))
    (folder / "net.weights").write_bytes(bytes(16))
    return folder / "net.cfg"


def huge_onnx(folder):
    net = Net(1, 3, 6, 6)
    return save(net.model(net.Add(net.conv("x", 3, 4), net.ConstantOfShape([10**5] * 2))), folder)


@pytest.mark.parametrize("write", [huge_cfg, huge_onnx])
def test_a_huge_model_is_refused_quickly(write, tmp_path):
    command = [SCRIPT, "compile", write(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        complaint = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status and "too large" in complaint
    assert usage.ru_utime + usage.ru_stime < 10
    assert usage.ru_maxrss * 1024 < 2e9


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
