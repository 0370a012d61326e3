"""Mistakes and interruptions, through the installed command."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from support.user import SCRIPT, picture

CFG = """[net]
width=8
height=8
channels=3
[{layer}]
filters=1
size=1
activation=linear
"""


@pytest.mark.parametrize(
    ("layer", "weights", "cause"),
    [("convolutional", 19 + 4 * 4, "net.weights"), ("lstm", 20 + 4 * 4, "lstm")],
)
def test_a_broken_darknet_model_gets_one_message(cli, layer, weights, cause):
    Path("net.cfg").write_text(CFG.format(layer=layer))
    Path("net.weights").write_bytes(bytes([0, 0, 0, 0, 2]).ljust(weights, b"\0"))
    picture(0)[0].save("a.png")
    assert cause in cli("run --model net.cfg --calibrate a.png").complaint


def test_a_missing_system_tool_gets_one_message(npu, tmp_path):
    environment = os.environ | {"PATH": str(tmp_path), "LITENPU_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        [SCRIPT, "run", "--model", npu], env=environment, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "sudo apt-get install verilator" in line


def start(npu, folder, photos):
    """`litenpu run` on copies of a photo, in a process group of its own as at a terminal."""
    picture(20)[0].save(folder / "a.png")
    return subprocess.Popen(
        [SCRIPT, "run", "--model", npu, "--json", "--out", "out", *["a.png"] * photos],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_whole_files(npu, tmp_path, number):
    with start(npu, tmp_path, 500) as process:
        process.stdout.readline()
        process.stdout.readline()
        os.killpg(process.pid, number)
        _, errors = process.communicate(timeout=30)
    assert process.returncode == 128 + number
    assert "Traceback" not in errors
    drawn = list((tmp_path / "out").iterdir())
    assert drawn
    for path in drawn:
        Image.open(path).verify()


def test_two_runs_at_once_agree(npu, tmp_path):
    (tmp_path / "other").mkdir()
    with start(npu, tmp_path, 1) as first, start(npu, tmp_path / "other", 1) as second:
        reports = [json.loads(process.communicate()[0]) for process in (first, second)]
    assert reports[0] == reports[1]
    assert len(reports[0]["detections"]) == 2
