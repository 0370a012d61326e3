"""`litenpu sim --bridge`, running beside a test."""

import subprocess
from contextlib import contextmanager
from subprocess import PIPE

from support.user import SCRIPT, read_until


@contextmanager
def bridged(folder, *options, stdin=PIPE):
    """Gives the process and its port. Build the SoC first: the wait for the port is short."""
    command = [SCRIPT, "sim", "--config", "small", "--bridge", "--port", "0", *options]
    with subprocess.Popen(command, stdin=stdin, stdout=PIPE, stderr=PIPE, cwd=folder) as sim:
        try:
            yield sim, int(read_until(sim.stderr.fileno(), rb"127\.0\.0\.1:(\d+);")[1])
        finally:
            sim.terminate()
