"""Links to a simulated SoC that carry every byte through its UARTBone, as a board's do."""

from litex.tools.remote.comm_uart import CommUART

from litenpu.device.link import Link
from litenpu.device.memory_map import Span
from litenpu.errors import Error
from litenpu.sim.machine import Line

SILENT_CYCLES = 3000


class Wire(CommUART):
    """LiteX's client. `spoil(direction, index, byte)` gives the bytes that arrive in its place."""

    def __init__(self, machine, spoil=None):
        super().__init__("loop://")
        self.machine, self.spoil = machine, spoil
        self.carried = {"down": 0, "up": 0}
        self.answer = b""
        self.before_write = None
        self.dram_words_read = 0

    def carry(self, direction, data):
        first = self.carried[direction]
        self.carried[direction] += len(data)
        if not self.spoil:
            return bytes(data)
        return b"".join(bytes(self.spoil(direction, *each)) for each in enumerate(data, first))

    def read(self, address, length):
        self.dram_words_read += length * self.machine.map.memory.overlaps(Span(address, 4))
        return super().read(address, length)

    def write(self, address, words):
        if self.before_write:
            self.before_write(address, words)
        super().write(address, words)
        self.wait(0)

    def _flush(self):
        self.answer = b""

    def _write(self, data):
        self.machine.send(Line.BRIDGE, self.carry("down", data))

    def _read(self, length):
        self.wait(length)
        wanted, self.answer = self.answer[:length], self.answer[length:]
        return wanted

    def wait(self, length):
        machine = self.machine
        deadline = machine.cycles + SILENT_CYCLES + 10 * machine.unsent(Line.BRIDGE)
        while len(self.answer) < length or machine.unsent(Line.BRIDGE):
            if machine.cycles > deadline:
                raise Error("the link is dead")
            machine.run(16)
            self.answer += self.carry("up", machine.receive(Line.BRIDGE))


def wired(soc, spoil=None):
    return Link(Wire(soc.machine, spoil), soc.machine.map)
