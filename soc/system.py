"""The CPU and DRAM settings that the simulation and the boards share."""

from litedram.core.controller import ControllerSettings
from litedram.modules import SDRAMModule
from litex.soc.integration.soc import LiteXSoC
from migen import Module, Signal

from litenpu.soc.multiplier import Multiplier

SOC_DEFAULTS = {
    "cpu_type": "picorv32",
    # The firmware is part of the BIOS, so its code runs from block RAM. LiteX trims the ROM.
    "integrated_rom_size": 0x20000,
    "integrated_sram_size": 0x4000,
}
"""Arguments of `SoCCore`."""


def speed_up_cpu(soc: LiteXSoC) -> None:
    """Give a PicoRV32 the fast multiplier and shifter that decoding boxes leans on."""
    if soc.cpu.name != "picorv32" or soc.cpu.variant != "standard":
        return
    soc.cpu_multiplier = multiplier = Multiplier()
    soc.cpu.cpu_params.update(
        p_BARREL_SHIFTER=1,
        p_ENABLE_MUL=0,
        p_ENABLE_PCPI=1,
        o_pcpi_valid=multiplier.valid,
        o_pcpi_insn=multiplier.instruction,
        o_pcpi_rs1=multiplier.a,
        o_pcpi_rs2=multiplier.b,
        i_pcpi_ready=multiplier.ready,
        i_pcpi_wr=multiplier.ready,
        i_pcpi_rd=multiplier.result,
    )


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
