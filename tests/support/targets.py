"""Runs a board's script as a user does, with stand-ins for the tools that are not here."""

import os
import subprocess
import sys

from support.user import ROOT, Outcome


def run_target(name, folder, line, **environment):
    """Programs in `folder`/bin come first on the path, and no real Vivado is on it."""
    folders = os.environ["PATH"].split(os.pathsep)
    path = [str(folder / "bin"), *(at for at in folders if not os.path.exists(f"{at}/vivado"))]
    environment = os.environ | {"PATH": os.pathsep.join(path), "LITEX_ENV_VIVADO": ""} | environment
    command = [sys.executable, ROOT / "targets" / f"{name}.py", *line.split()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def stand_in(folder, name, script):
    program = folder / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
