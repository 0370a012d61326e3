"""The activation table: any function of one int8 value."""

from migen import Memory, Mux, Signal

from litenpu.commands import TABLE_BYTES
from litenpu.cores.buffers.weight_buffer import Write
from litenpu.cores.lib.pipeline import Pipeline


class ActivationTable(Pipeline):
    """`output` is entry value + 128 of the table for each of `values`, or if not `enable`, itself.

    Every channel has a copy of the table in LUT RAM, and `write` fills them all. They have a single
    port, so the table must not be written while it is in use.
    Latency: LATENCY. Throughput: a pixel a cycle.
    """

    LATENCY = 2

    def __init__(self, values: list[Signal], enable: Signal, write: Write) -> None:
        enable, write = self.register(enable), self.delay(write, 1)
        stored = self.delay(write, 1)
        self.output = []
        for value in values:
            memory = Memory(8, TABLE_BYTES, name="entries")
            memory.attr = {("ram_style", "distributed")}
            port = memory.get_port(write_capable=True, async_read=True)
            self.specials += memory, port
            entry = self.wire(value[:8] ^ 0x80, 8)
            self.comb += [
                port.adr.eq(self.register(Mux(write.valid, write.address, entry), 8)),
                port.we.eq(stored.valid),
                port.dat_w.eq(stored.data),
            ]
            unchanged = self.register(value, 8)
            self.output.append(self.register(Mux(enable, port.dat_r, unchanged), (8, True)))
