"""A running OpenOCD that takes Tcl on its standard input, and so needs no port."""

import os
import select
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from litenpu.errors import Error
from litenpu.util.tools import BOUND_TO_US, LOG_LINES, require

ANSWER_SECONDS = 30.0
_MARK = "answer:"
"""Tells an answer from the log."""
# `join`, because versions after 0.12.0 give each field of a scan a line.
_LOOP = f'while {{[gets stdin line] >= 0}} {{puts "{_MARK}[join [eval $line]]"; flush stdout}}'


class OpenOcd:
    """Only ASCII passes: some builds of its Tcl take other bytes for UTF-8."""

    def __init__(self, adapter: str, commands: Sequence[str]) -> None:
        require("openocd", "setpriv")
        script = "; ".join([*commands, "init", _LOOP, "shutdown"])
        self._process = subprocess.Popen(
            [*BOUND_TO_US, "openocd", "-f", adapter, "-c", script],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is not to end it in the middle of a scan.
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._unread = b""
        self._log: deque[str] = deque(maxlen=LOG_LINES)

    def ask(self, command: str) -> str:
        with suppress(BrokenPipeError):  # Its last words say more.
            self._input.write(f"{command}\n".encode("ascii"))
        deadline = time.monotonic() + ANSWER_SECONDS
        while not (line := self._line(deadline)).startswith(_MARK):
            self._log.append(line)
        return line.removeprefix(_MARK)

    def _line(self, deadline: float) -> str:
        while b"\n" not in self._unread:
            left = deadline - time.monotonic()
            if left < 0 or not select.select([self._output], [], [], left)[0]:
                self._process.kill()  # A late answer would be taken for the next.
                raise Error(f"OpenOCD has not answered for {ANSWER_SECONDS:g} s")
            if not (more := os.read(self._output.fileno(), 1 << 16)):
                raise Error("\n".join(["OpenOCD has stopped:", *filter(None, self._log)]))
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def close(self) -> None:
        self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()
        self._output.close()
