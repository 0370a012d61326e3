"""An editable install hides what a wheel lacks."""

import shutil
import subprocess
import sys
import tomllib
import zipfile

from support.user import ROOT

METADATA = ["pyproject.toml", "README.md", "LICENSE"]


def test_the_wheel_holds_every_tracked_source_and_data_file(tmp_path):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    expected = set()
    # Built from a copy, since a build folder in the checkout would bring its stale files along.
    for package, folder in settings["package-dir"].items():
        listing = subprocess.check_output(["git", "ls-files"], cwd=ROOT / folder, text=True)
        names = [name for name in listing.splitlines() if not name.startswith(".")]
        expected |= {f"{package.replace('.', '/')}/{name}" for name in names}
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in METADATA:
        shutil.copy(ROOT / name, tmp_path)

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert len(expected) > 200
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()
