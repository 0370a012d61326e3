"""The CPU and DRAM settings that the simulation and the boards share."""

from litedram.core.controller import ControllerSettings
from litedram.modules import SDRAMModule
from litex.soc.integration.soc import LiteXSoC
from migen import Module, Signal

SOC_DEFAULTS = {
    "cpu_type": "picorv32",
    # The firmware is part of the BIOS, so its code runs from block RAM. LiteX trims the ROM.
    "integrated_rom_size": 0x20000,
    "integrated_sram_size": 0x4000,
}
"""Arguments of `SoCCore`."""


def speed_up_cpu(soc: LiteXSoC) -> None:
    """Give a PicoRV32 the fast multiplier and shifter that decoding boxes leans on."""
    if soc.cpu.name == "picorv32" and soc.cpu.variant == "standard":
        soc.cpu.cpu_params.update(p_ENABLE_FAST_MUL=1, p_BARREL_SHIFTER=1)


def register_cpu_bus(soc: LiteXSoC) -> None:
    """Hand a PicoRV32 the bus's answers a cycle late, for slow parts: it decodes them at once."""
    if soc.cpu.name != "picorv32":
        return
    ports = soc.cpu.cpu_params
    valid, ready, data = Signal(), Signal(), Signal(32, reset_less=True)
    soc.comb += ports["o_mem_valid"].eq(valid & ~ready)
    soc.sync += [ready.eq(ports["i_mem_ready"] & ~ready), data.eq(ports["i_mem_rdata"])]
    ports.update(o_mem_valid=valid, i_mem_ready=ready, i_mem_rdata=data)


def add_dram(
    soc: LiteXSoC, phy: Module, module: SDRAMModule, l2_cache_size: int = 0, **options: object
) -> None:
    """`add_sdram`, tuned for long bursts.

    There is no L2 cache by default: the accelerator bypasses it, so it would be flushed twice a
    frame, and the CPU reads each output only once.
    """
    soc.add_sdram(
        "sdram",
        phy=phy,
        module=module,
        l2_cache_size=l2_cache_size,
        controller_settings=ControllerSettings(read_time=128, write_time=64),
        **options,
    )
