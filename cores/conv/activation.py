"""The activation table: any function of one int8 value."""

from migen import Memory, Mux, Signal

from litenpu.commands import TABLE_BYTES
from litenpu.cores.lib.pipeline import Pipeline, Write, signals


class ActivationTable(Pipeline):
    """Replaces each value by entry value + 128 of the table, a pixel a cycle.

    Every channel has a copy of the table in LUT RAM. They have a single port, so the table must not
    be written while it is in use.

    Ports:
      in   values  channels × 8  at.activation
      in   enable  1             steady            If low, the values pass unchanged.
      in   write   Write         any               A byte, into every copy.
      out  output  channels × 8  after.activation
    """

    def __init__(self, values: list[Signal], enable: Signal, write: Write) -> None:
        self.output = signals(len(values), (8, True))

        # # #

        # Registers of its own, since these come from far away and have many loads.
        enable, write = self.register(enable), self.delay(write, 1)
        stored = self.delay(write, 1)  # In step with the address register.
        for value, output in zip(values, self.output, strict=True):
            memory = Memory(8, TABLE_BYTES, name="entries")
            memory.attr = {("ram_style", "distributed")}
            port = memory.get_port(write_capable=True, async_read=True)
            self.specials += memory, port
            entry = self.wire(value[:8] ^ 0x80, 8)
            address = self.register(Mux(write.valid, write.address, entry), 8)
            self.comb += [
                port.adr.eq(address),
                port.we.eq(stored.valid),
                port.dat_w.eq(stored.data),
            ]
            unchanged = self.register(value, 8)
            self.drive(output, self.register(Mux(enable, port.dat_r, unchanged), (8, True)))
