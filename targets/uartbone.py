"""The host's end of LiteX's UARTBone, whose commands JTAGBone takes too. Every wait is bounded."""

import struct
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import serial
from litex.tools.remote.comm_uart import (
    CMD_READ_BURST_FIXED,
    CMD_READ_BURST_INCR,
    CMD_WRITE_BURST_INCR,
)

from litenpu.device.link import BURST_WORDS
from litenpu.errors import Error

HEADER = struct.Struct(">BBI")
"""A command's code, its number of words, and the address in words."""
SYMBOL_BITS = 10
"""What a byte takes on either wire."""
COMMAND_SECONDS = 0.1
"""The gateware drops a command that is older."""
QUIET_SECONDS = 2.5 * COMMAND_SECONDS
"""After this silence it awaits a new one, whatever it had been sent."""
ATTEMPTS = 5
"""They end within the 2 s after which LiteX's client would make up zeros."""


class Interrupted(Exception):
    """A command failed, as in a reset. `delivered` says that it must not be sent again."""

    def __init__(self, delivered: bool = False) -> None:
        self.delivered = delivered


class NoAnswer(Error):
    """The wire works, and the SoC may come back."""


class UartBone(ABC):
    """Splits transfers into commands, and repeats those that were interrupted."""

    def __init__(self, bits_per_second: int) -> None:
        in_time = int(bits_per_second / SYMBOL_BITS * COMMAND_SECONDS / 2)
        self._burst_words = min((in_time - HEADER.size) // 4, BURST_WORDS)
        if self._burst_words < 1:
            raise Error(f"at {bits_per_second} bits a second, the SoC would drop every command")

    def read(self, address: int, count: int, fixed: bool = False) -> list[int]:
        """With `fixed`, all words come from the one address."""
        code = CMD_READ_BURST_FIXED if fixed else CMD_READ_BURST_INCR
        return list(struct.unpack(f">{count}I", self._transfer(code, address, count, b"")))

    def write(self, address: int, words: Sequence[int]) -> None:
        data = struct.pack(f">{len(words)}I", *words)
        self._transfer(CMD_WRITE_BURST_INCR, address, len(words), data)

    def _transfer(self, code: int, address: int, count: int, data: bytes) -> bytes:
        answer, done, failures = b"", 0, 0
        while done < count:
            if failures == ATTEMPTS:
                raise NoAnswer(f"the SoC does not answer at {address:#010x}")
            spacing = 4**failures  # The bus may be too busy for the full rate.
            words = min(count - done, max(self._burst_words // spacing, 1))
            word_address = address // 4 + (0 if code == CMD_READ_BURST_FIXED else done)
            command = HEADER.pack(code, words, word_address) + data[4 * done : 4 * (done + words)]
            try:
                answer += self._exchange(command, 0 if data else 4 * words, spacing)
                done += words
            except Interrupted as interruption:
                done += words if interruption.delivered else 0
                failures += 1
                self._recover()
        return answer

    @abstractmethod
    def _exchange(self, command: bytes, size: int, spacing: int) -> bytes:
        """Send a command, a byte every `spacing` symbols if it can, and fetch `size` bytes."""

    @abstractmethod
    def _recover(self) -> None:
        """Let the gateware drop its command, and discard what it had sent."""

    @abstractmethod
    def close(self) -> None: ...


class SerialBone(UartBone):
    """Over a serial port, where nothing acknowledges a write."""

    def __init__(self, port: str, baud_rate: int) -> None:
        super().__init__(baud_rate)
        self._byte_seconds = SYMBOL_BITS / baud_rate
        try:
            self._port = serial.Serial(
                port, baud_rate, timeout=QUIET_SECONDS, write_timeout=QUIET_SECONDS, exclusive=True
            )
        except (OSError, ValueError, OverflowError) as error:
            raise Error(f"cannot open {port}: {error}") from error
        self._sent_by = 0.0

    def _exchange(self, command: bytes, size: int, spacing: int) -> bytes:
        # One command at most waits in the driver, so that an answer's time is known.
        time.sleep(max(self._sent_by - time.monotonic(), 0))
        try:
            self._port.read(self._port.in_waiting)  # Left by a reset.
            self._port.write(command)
            self._sent_by = time.monotonic() + len(command) * self._byte_seconds
            answer = self._port.read(size)
        except OSError as error:
            raise Error(f"{self._port.port} has failed: {error}") from error
        if len(answer) < size:
            raise Interrupted
        return answer

    def _recover(self) -> None:
        """The wait for the answer was the silence, and the next exchange discards."""

    def close(self) -> None:
        self._port.close()
