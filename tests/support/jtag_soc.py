"""The simulated SoC with the ZC706's JTAGBone and console. Run, it stands in for sim/soc.py."""

import pickle
from functools import partial
from pathlib import Path
from unittest.mock import patch

from litex.build.xilinx.common import XilinxAsyncResetSynchronizer
from litex.soc.cores.uart import UARTInterface
from litex.soc.interconnect import wishbone
from migen import ClockSignal, If, Instance, Signal
from migen.genlib.resetsync import AsyncResetSynchronizer

from litenpu.sim import soc
from litenpu.targets.uartbone import COMMAND_SECONDS
from litenpu.targets.xilinx.jtag_guard import guard_jtagbone

CHAIN = Path(__file__).with_name("zynq_chain.v")
COMMAND_CYCLES = 100_000
"""Stand for the 100 ms after which the gateware drops a command."""


class JtagSoC(soc.SimSoC):
    """The simulator's serial line for the bridge carries the cable's letters instead."""

    def __init__(self, system):
        with patch.object(soc, "RS232PHYModel", return_value=UARTInterface()) as unplugged:
            super().__init__(system)
        (line,), platform = unplugged.call_args.args, self.platform
        platform.device = "xc7z045"
        with patch.object(self, "sys_clk_freq", COMMAND_CYCLES / COMMAND_SECONDS):
            self.add_jtagbone()
        guard_jtagbone(self)

        other, button = wishbone.Interface(), Signal()
        self.bus.add_master("other", other)
        self.comb += [line.sink_ready.eq(1), If(button, self.crg.rst.eq(1))]
        self.specials += Instance(
            "zynq_chain",
            name="chain",
            i_clk=ClockSignal(),
            i_valid=line.sink_valid,
            i_letter=line.sink_data,
            o_answer_valid=line.source_valid,
            o_answer=line.source_data,
            o_button=button,
            o_hold=other.cyc,
        )
        platform.add_source(str(CHAIN))
        # The simulator's own would miss a reset while TCK stands still.
        overrides = {AsyncResetSynchronizer: XilinxAsyncResetSynchronizer}
        platform.get_verilog = partial(platform.get_verilog, special_overrides=overrides)

    def add_uart(self, **options):
        self.platform.request("serial")  # The harness expects the pins.
        super().add_uart(**options | {"uart_name": "crossover"})


if __name__ == "__main__":
    with patch.object(soc, "SimSoC", JtagSoC):
        soc.elaborate(pickle.loads(Path("system.pickle").read_bytes()), Path.cwd())
