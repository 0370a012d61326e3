"""The host's end of LiteX's JTAGBone on a Zynq.

A scan of USER1 shifts symbols of ten bits each way: ready, a byte, valid. The host's ready asks
for a byte. The PHY's ready says that it had room for the symbol before. The ARM's bypass bit, and
nine stages that LiteX adds to it, delay what the host sends by one symbol:

    the host sends     A      B      C      0      0
    the PHY takes      0      A      B      C      0
    its byte answers   -      A      B      C      -
    its ready is for   (0)    -      A      B      C

The last two symbols ask for nothing. The bypass bit also makes each scan a shift longer, and a
byte asked for in that shift would be lost. A command never spans scans, as the gateware would drop
it if the host paused.
"""

import time

import numpy as np
from numpy.typing import NDArray

from litenpu.errors import Error
from litenpu.targets.uartbone import HEADER, QUIET_SECONDS, SYMBOL_BITS, Interrupted, UartBone
from litenpu.targets.xilinx import jtag
from litenpu.targets.xilinx.openocd import OpenOcd
from litenpu.util.integers import round_up

Symbols = NDArray[np.uint16]

USER1 = 0x02
READY, VALID = 0x001, 0x200
LAG = 2
SPARE_SYMBOLS = 16
"""For the bus's latency, and more than the PHY's FIFO holds."""
FIELD_BITS = 160
"""OpenOCD takes time for the square of a field's length."""
NO_COMMAND = bytes(HEADER.size)
"""Longer than the PHY's FIFO: once it is taken, so is all before it."""


class JtagBone(UartBone):
    def __init__(self, adapter: str = jtag.ADAPTER, kilohertz: int = jtag.KILOHERTZ) -> None:
        super().__init__(1000 * kilohertz)
        self._openocd = OpenOcd(adapter, jtag.chain_commands(kilohertz))
        try:
            part = jtag.identify(self._openocd.ask)
            if len(self._openocd.ask("jtag names").split()) != 2:
                raise Error("the JTAG chain holds more than the Zynq; bypass the FMC card's device")
            self._recover()
            if self._scan(_idle(SPARE_SYMBOLS)) != (SPARE_SYMBOLS, b""):
                raise Error(f"the {part.name} has no JTAG bridge running; load the bitstream")
        except BaseException:
            self.close()
            raise

    def _exchange(self, command: bytes, size: int, spacing: int) -> bytes:
        sent = np.frombuffer(command + (b"" if size else NO_COMMAND), np.uint8).astype(np.uint16)
        symbols = _idle(len(sent) * spacing + (size and size + SPARE_SYMBOLS))
        symbols[: len(sent) * spacing : spacing] |= VALID | sent << 1
        deadline = time.monotonic() + QUIET_SECONDS
        taken, answer = self._scan(symbols)
        if taken < len(symbols):
            # A write to the reset register ends so, and must not be repeated.
            raise Interrupted(delivered=not size and taken > (len(command) - 1) * spacing)
        late = False
        while len(answer) < size and not late:
            late = time.monotonic() > deadline  # One more look, in case the delay was the host's.
            symbols = _idle(size - len(answer) + SPARE_SYMBOLS)
            taken, more = self._scan(symbols)
            if taken < len(symbols):
                raise Interrupted
            answer += more
        if len(answer) != size:
            raise Interrupted
        return answer

    def _recover(self) -> None:
        time.sleep(QUIET_SECONDS)
        self._openocd.ask(f"irscan {jtag.TAP} {USER1}")  # The board may have been off.
        self._scan(_idle(SPARE_SYMBOLS))

    def _scan(self, symbols: Symbols) -> tuple[int, bytes]:
        """How many of the first symbols the PHY took, and the bytes that it gave for them."""
        padded = np.zeros(round_up(len(symbols) + LAG, FIELD_BITS // SYMBOL_BITS), np.uint16)
        padded[: len(symbols)] = symbols
        received = self._shift(padded)
        if received[0] & READY:  # Never from the PHY, and always from an open chain.
            return 0, b""
        refused = np.flatnonzero(received[LAG : LAG + len(symbols)] & READY == 0)
        taken = int(refused[0]) if len(refused) else len(symbols)
        answers = received[1 : 1 + taken]
        return taken, (answers[answers & VALID != 0] >> 1).astype(np.uint8).tobytes()

    def _shift(self, symbols: Symbols) -> Symbols:
        weights = 1 << np.arange(SYMBOL_BITS, dtype=np.uint16)
        bits = (symbols[:, None] & weights != 0).reshape(-1, FIELD_BITS)
        # A field's lowest bit goes first.
        fields = (
            f"{FIELD_BITS} 0x{field.tobytes().hex()}" for field in np.packbits(bits[:, ::-1], 1)
        )
        answer = bytes.fromhex(self._openocd.ask(f"drscan {jtag.TAP} {' '.join(fields)}"))
        bits = np.unpackbits(np.frombuffer(answer, np.uint8)).reshape(bits.shape)[:, ::-1]
        return bits.reshape(-1, SYMBOL_BITS) @ weights

    def close(self) -> None:
        self._openocd.close()


def _idle(count: int) -> Symbols:
    return np.full(count, READY, np.uint16)
