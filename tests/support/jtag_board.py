"""A simulated ZC706 at the far end of OpenOCD's remote_bitbang adapter."""

import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from litenpu.sim import build
from litenpu.sim.machine import Line, Machine
from litenpu.targets import uartbone
from litenpu.targets.xilinx import jtag, jtag_guard
from litenpu.util.tools import run_tool
from support import jtag_soc
from support.socs import SYSTEMS

CYCLES_BETWEEN_SCANS = 500


def _machine():
    """Built as any simulated SoC is, from another design."""

    def sources(listed, usual=build.source_files):
        more = [Path(jtag_soc.__file__), Path(jtag_guard.__file__), jtag_soc.CHAIN]
        return usual(listed) + more * (listed is build.GATEWARE_SOURCES)

    def run(command, folder):
        ours = [sys.executable, "-P", jtag_soc.__file__]
        return run_tool(ours if "litenpu.sim.soc" in command else command, folder)

    with patch.multiple(build, source_files=sources, run_tool=run):
        return Machine(SYSTEMS["small"])


class Cable:
    """Serves one OpenOCD after another. In `folder`, it takes the place of the board's adapter."""

    def __init__(self, folder, answer):
        self._answer = answer
        self._server = socket.create_server(("127.0.0.1", 0))
        self.adapter = folder / jtag.ADAPTER
        self.adapter.parent.mkdir(parents=True)
        self.adapter.write_text(
            "adapter driver remote_bitbang\nremote_bitbang host 127.0.0.1\n"
            f"remote_bitbang port {self._server.getsockname()[1]}\n"
        )
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._server.accept()[0] as connection, suppress(ConnectionError):
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while letters := connection.recv(1 << 16):
                        connection.sendall(self._answer(letters))

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._thread.join(60)
        self._server.close()


class Board(Cable):
    """Time passes with TCK, so that no result depends on the machine's load.

    A host's pause between scans counts only if it is long enough to end a command.
    """

    def __init__(self, folder):
        self.folder, self.machine = folder, _machine()
        self.csr_csv = self.machine.build.csr_csv
        self.scans = self.clocks = 0
        self.powered = True
        self.mishaps = []
        """Pairs of a number of bits, and the letters to slip in once that many more have passed."""
        self._answered = time.monotonic()
        super().__init__(folder, self._run)

    def _run(self, letters):
        if not self.powered:
            return b"1" * letters.count(b"R")
        starts = letters.count(b"B")  # OpenOCD lights the cable's LED for each scan.
        self.scans += starts
        self.clocks += sum(map(letters.count, b"4567"))
        if starts:
            paused = time.monotonic() - self._answered > uartbone.COMMAND_SECONDS
            self.machine.run(CYCLES_BETWEEN_SCANS + paused * jtag_soc.COMMAND_CYCLES)
        letters = self._with_mishaps(letters)
        self.machine.send(Line.BRIDGE, letters)
        self.machine.run(len(letters) + 3)
        if answer := self.machine.receive(Line.BRIDGE):
            self._answered = time.monotonic()
        return answer

    def _with_mishaps(self, letters):
        done = b""
        while self.mishaps:
            bits, extra = self.mishaps[0]
            *before, rest = letters.split(b"R", bits)
            if len(before) < bits:
                self.mishaps[0] = bits - len(before), extra
                break
            done, letters = done + b"R".join([*before, extra]), rest
            del self.mishaps[0]
        return done + letters
