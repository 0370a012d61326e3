"""Makes JTAGBone ignore the rest of a scan once it has lost a byte of it."""

from litex.gen import LiteXModule
from litex.soc.cores.jtag import JTAGPHY
from litex.soc.cores.uart import UARTBone
from litex.soc.integration.soc import LiteXSoC
from migen import ClockDomain, If, Instance, ResetSignal, Signal
from migen.genlib.resetsync import AsyncResetSynchronizer


class ScanGuard(LiteXModule):
    """Holds the PHY in reset from a fault until the next scan begins.

    UARTBone's commands have no frame. After a reset, a full FIFO or its own timeout it would take
    the rest of a write's data for commands, and write anywhere; the host hears of a fault only
    when the scan is over. With the guard, the bus sees some first part of each scan and no more,
    and the PHY's ready bits tell the host how much.
    """

    def __init__(self, phy: JTAGPHY, bridge: UARTBone) -> None:
        self.cd_scan = ClockDomain("scan")
        timed_out = Signal()
        listening = Signal()
        tap_reset = Signal()
        self.sync += timed_out.eq(bridge.timer.done)
        # Asynchronous, since TCK may stand still for as long as the fault lasts.
        self.specials += AsyncResetSynchronizer(self.cd_scan, ResetSignal() | timed_out)
        fifo = phy.rx_cdc.sink
        self.sync.scan += [
            If(phy.jtag.capture, listening.eq(1)),
            If(fifo.valid & ~fifo.ready, listening.eq(0)),
        ]
        self.comb += [
            self.cd_scan.clk.eq(phy.cd_jtag.clk),
            phy.jtag.reset.eq(tap_reset | self.cd_scan.rst | ~listening),
        ]
        # LiteX wires the primitive straight to the PHY, and has no place to step in between.
        (primitive,) = phy.jtag._fragment.specials
        primitive.items = [item for item in primitive.items if item.name != "RESET"]
        primitive.items.append(Instance.Output("RESET", tap_reset))


def guard_jtagbone(soc: LiteXSoC) -> None:
    if hasattr(soc, "jtagbone"):
        soc.jtagbone_guard = ScanGuard(soc.jtagbone_phy, soc.jtagbone)
