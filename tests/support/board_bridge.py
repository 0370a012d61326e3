"""`litenpu bridge`, running beside a test, and LiteX's client for it."""

import subprocess
from contextlib import closing, contextmanager

from litex.tools.litex_client import RemoteClient

from support.user import SCRIPT, read_until

PATIENCE = 120
"""Seconds. LiteX's client waits for two, which a simulation on a busy machine can take."""


@contextmanager
def board_bridge(folder, *options):
    """Gives the process, with its `port`."""
    command = [SCRIPT, "bridge", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=folder) as process:
        try:
            process.port = int(read_until(process.stderr.fileno(), rb"127\.0\.0\.1:(\d+)\n")[1])
            yield process
        finally:
            process.terminate()


def litex_client(port, csr_csv=None):
    client = RemoteClient("127.0.0.1", port, csr_csv=csr_csv)
    client.open()
    client.socket.settimeout(PATIENCE)
    return closing(client)
