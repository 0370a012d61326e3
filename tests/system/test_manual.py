"""The examples of the manual, run as a reader would, one page after another."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.user import EXAMPLE, SCRIPT, blocks, overlap, picture


def shell(folder, *command):
    path = f"{SCRIPT.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(page, folder):
    """What the page's shell lines, and then its Python, print."""
    lines = "".join(blocks(page, "sh"))
    code = "".join(blocks(page, "python"))
    assert lines or code
    return shell(folder, "bash", "-ec", lines) + shell(folder, sys.executable, "-c", code)


def check_shapes(folder):
    (line,) = shell(folder, SCRIPT, "run", "try.png", "--model=shapes.npu", "--json").splitlines()
    found = json.loads(line)["detections"]
    assert len(found) == 2
    for kind, box in picture(20)[1]:
        best = max(found, key=lambda each, box=box: overlap(box, each["box"]))
        assert best["label"] == ("disc", "square")[kind]
        assert overlap(box, best["box"]) > 0.75


def test_the_worked_example_and_the_pages_that_build_on_it(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    export, output = blocks("models.md", "text")
    assert export in (EXAMPLE / "train.py").read_text()
    # The numbers move with every change of the quantiser; `check_shapes` checks them.
    lines = re.sub(r"\d+", r"\\d+", re.escape(output)).replace(r"\.\.\.", ".*").splitlines()
    printed = follow("models.md", tmp_path)
    assert all(re.search(line.rstrip("\\"), printed) for line in lines), printed
    assert (tmp_path / "out" / "try-boxes.png").exists()
    check_shapes(tmp_path)
    assert "(1, 7, 6, 6)" in follow("usage.md", tmp_path)
    follow("npu-file.md", tmp_path)


def test_the_worked_example_from_its_training_on(tmp_path):
    pytest.importorskip("torch", reason="the example's training needs PyTorch")
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.onnx"))
    shell(tmp_path, sys.executable, "train.py")
    follow("models.md", tmp_path)
    check_shapes(tmp_path)
