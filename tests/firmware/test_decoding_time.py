"""How long the PicoRV32 takes to decode ten faces, on the full-size SoC. `pytest -s` shows it."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import litenpu
from litenpu.bundle import read_report
from litenpu.bundle.loaded import Loaded
from litenpu.clocks import SYS_CLK_FREQ
from litenpu.sim.simulator import Simulator
from litenpu.sim.system import System
from litenpu.vision import images
from support.application import run_application


def crowd(data):
    photo = Image.new("RGB", (500, 700))
    for name, top in (("2008_002470.jpg", 0), ("2008_002506.jpg", 332)):
        photo.paste(images.load_image(data / "photos" / name), (0, top))
    portrait = images.load_image(data / "photos/astronaut.png")
    photo.paste(portrait.crop((140, 20, 320, 200)).resize((120, 120)), (20, 570))
    return photo


@pytest.mark.parametrize("model, milliseconds", [("yunet-s", 2), ("yoloface-500k", 8)])
def test_ten_faces_decode_in_time(data, monkeypatch, tmp_path, model, milliseconds):
    monkeypatch.setenv("LITENPU_MODELS", str(data / "models"))
    program = litenpu.compile(model)
    pixels, _ = images.fit(crowd(data), program.schedule.input.shape, program.preprocessing)
    with Simulator(System(program.config)) as soc:
        Loaded(soc.link(), program, trusted=True).write_input((pixels ^ 128).view(np.int8))
        soc.type("npu_frame")
        frame = read_report(program, soc.read)
        printed = run_application(soc, tmp_path, Path(__file__).with_name("overlap.c"))
    pattern = r"busy (\d) boxes (\d+) decoding (\d+) both (\d+)"
    busy, boxes, overlapped, both = map(int, re.search(pattern, printed).groups())
    print(
        f"{model}: {boxes=}, alone={frame.decode_cycles}, {overlapped=}, {both=}, {frame.cycles=}"
    )
    assert busy
    assert len(frame.detections) == boxes >= 10
    assert max(frame.decode_cycles, overlapped) <= milliseconds * SYS_CLK_FREQ / 1000
