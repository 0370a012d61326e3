"""LiteNPU on the Xilinx ZC706. Without Vivado, --build reports the fit with Yosys instead."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from litedram.modules import MT8JTF12864
from litedram.phy.s7ddrphy import K7DDRPHY
from litex.build.io import DifferentialInput
from litex.gen import LiteXModule
from litex.soc.cores.clock import S7IDELAYCTRL, S7MMCM, S7PLL
from litex.soc.cores.led import LedChaser
from litex.soc.integration.builder import Builder
from litex.soc.integration.soc_core import SoCCore
from migen import ClockDomain, Instance, Signal
from migen.genlib.resetsync import AsyncResetSynchronizer

from litenpu.clocks import NPU_CLK_FREQ, SYS_CLK_FREQ
from litenpu.config import get_config
from litenpu.errors import Error
from litenpu.firmware.zynq import compile_driver
from litenpu.soc.npu import add_npu
from litenpu.soc.system import SOC_DEFAULTS, add_dram, speed_up_cpu
from litenpu.targets.common import (
    check_reachable,
    drop_unread_output,
    litex_errors,
    make_parser,
    write_project,
)
from litenpu.targets.xilinx import constraints, jtag, vivado, zynq
from litenpu.targets.xilinx.camera import add_fmc_camera
from litenpu.targets.xilinx.jtag_guard import guard_jtagbone
from litenpu.targets.xilinx.parts import DEFAULT_PART, PARTS
from litenpu.targets.xilinx.report import report_fit
from litenpu.targets.xilinx.zc706_platform import BANKS, Platform
from litenpu.util.exits import guarded
from litenpu.util.progress import say
from litenpu.util.tools import require

BOARD_DEFAULTS = {"ident": "LiteNPU on the ZC706", "uart_name": "crossover", "with_jtagbone": True}
"""The board's UART is wired to the ARM alone, so the console and the bridge go over JTAG."""


class CRG(LiteXModule):
    """The accelerator has a synthesiser of its own, so that its frequency is free."""

    def __init__(
        self, platform: Platform, sys_clk_freq: int, npu_clk_freq: int, clock_ratio: int = 1
    ) -> None:
        self.rst = Signal()
        self.cd_sys, self.cd_npu = ClockDomain("sys"), ClockDomain("npu")
        self.cd_sys4x, self.cd_clk200 = ClockDomain("sys4x", reset_less=True), ClockDomain("clk200")

        pads, unbuffered, reference = platform.request("clk200"), Signal(), self.cd_clk200.clk
        self.specials += [
            DifferentialInput(pads.p, pads.n, unbuffered),
            Instance("BUFG", i_I=unbuffered, o_O=reference),
        ]
        reset = self.rst | platform.request("cpu_reset")
        self.pll, self.mmcm = pll, mmcm = S7PLL(speedgrade=-2), S7MMCM(speedgrade=-2)
        for synthesiser in (pll, mmcm):
            synthesiser.register_clkin(reference, platform.default_clk_freq)
            self.comb += synthesiser.reset.eq(reset)
        options = {"with_reset": False, "margin": 1e-3}
        pll.create_clkout(self.cd_sys, sys_clk_freq, **options)
        pll.create_clkout(self.cd_sys4x, 4 * sys_clk_freq, **options)
        mmcm.create_clkout(self.cd_npu, npu_clk_freq, **options)
        clocks = [
            vivado.Clock("sys", self.cd_sys.clk, sys_clk_freq, "--sys-clk-freq"),
            vivado.Clock("npu", self.cd_npu.clk, npu_clk_freq, "--npu-clk-freq"),
            vivado.Clock("clk200", reference, platform.default_clk_freq),
        ]
        if clock_ratio > 1:
            self.cd_dsp, hertz = ClockDomain("dsp", reset_less=True), clock_ratio * npu_clk_freq
            mmcm.create_clkout(self.cd_dsp, hertz, **options)
            clocks.append(
                vivado.Clock("dsp", self.cd_dsp.clk, hertz, "--npu-clk-freq", clock_ratio)
            )
        check_reachable(pll, "--sys-clk-freq", sys_clk_freq)
        check_reachable(mmcm, "--npu-clk-freq", npu_clk_freq)
        for domain in (self.cd_sys, self.cd_npu, self.cd_clk200):
            self.specials += AsyncResetSynchronizer(domain, ~(pll.locked & mmcm.locked))
        self.idelayctrl = S7IDELAYCTRL(self.cd_clk200)

        for clock in clocks:
            platform.toolchain.name_clock(clock)


class BaseSoC(SoCCore):
    def __init__(
        self,
        variant: str = DEFAULT_PART,
        sys_clk_freq: int = SYS_CLK_FREQ,
        npu_clk_freq: int = NPU_CLK_FREQ,
        l2_size: int = 0,
        with_camera: bool = False,
        clock_ratio: int = 1,
        **options: Any,
    ) -> None:
        platform = Platform(variant)
        options = SOC_DEFAULTS | BOARD_DEFAULTS | options
        self.has_arm = options["cpu_type"] == zynq.CPU_TYPE
        if self.has_arm:
            platform.add_extension(zynq.IO)
            options |= zynq.SOC_OPTIONS
        if options["uart_name"] == "jtag_uart":
            options["with_jtagbone"] = False  # They would share a scan chain.
        self.mem_map = dict(SoCCore.mem_map)  # LiteX writes to it.
        self.crg = CRG(platform, sys_clk_freq, npu_clk_freq, clock_ratio)
        super().__init__(platform, sys_clk_freq, **options)
        speed_up_cpu(self)
        if self.has_arm:
            zynq.configure(self)

        self.ddrphy = K7DDRPHY(
            platform.request("ddram"),
            memtype="DDR3",
            sys_clk_freq=sys_clk_freq,
            iodelay_clk_freq=platform.default_clk_freq,
        )
        size = zynq.DRAM_BYTES if self.has_arm else None
        add_dram(self, self.ddrphy, MT8JTF12864(sys_clk_freq, "1:4"), l2_size, size=size)
        config = replace(get_config(variant), clock_ratio=clock_ratio).gateware
        add_npu(self, config, clock_domain="npu", clk_freq=npu_clk_freq, dsp_clock_domain="dsp")
        if with_camera:
            add_fmc_camera(self)
        self.leds = LedChaser(platform.request_all("user_led"), sys_clk_freq)

        drop_unread_output(self)
        guard_jtagbone(self)
        for phy in (getattr(self, name, None) for name in ("jtagbone_phy", "uart_phy")):
            if phy is not None and hasattr(phy, "cd_jtag"):
                clock = vivado.Clock("jtag", phy.cd_jtag.clk, jtag.TCK_FREQ)
                platform.add_period_constraint(clock.signal, 1e9 / clock.frequency)
                platform.toolchain.name_clock(clock)


def build(builder: Builder, toolchain: str, vivado_options: dict[str, Any]) -> None:
    soc, gateware = builder.soc, Path(builder.gateware_dir)
    Path(builder.output_dir, "fit.json").unlink(missing_ok=True)
    write_project(builder, **vivado_options)
    jtag.write_config(gateware)
    top = gateware / soc.build_name
    constraints.check(top.with_suffix(".v").read_text(), top.with_suffix(".xdc").read_text(), BANKS)
    if soc.has_arm and builder.compile_software:
        library = compile_driver(Path(builder.include_dir), Path(builder.software_dir, "libnpu"))
        say(f"The ARM's driver is {library}")
    if not builder.compile_gateware:
        return
    if toolchain == "yosys":
        report_fit(builder)
    else:
        soc.platform.toolchain.implement(top.with_suffix(".bit"))
        print(f"Timing is met. The bitstream is {top}.bit")


def choose_toolchain(arguments: argparse.Namespace, compiles: bool) -> str:
    toolchain = arguments.toolchain or ("vivado" if vivado.is_installed() else "yosys")
    if not compiles:
        return toolchain
    if toolchain == "vivado" and not vivado.is_installed():
        raise Error(
            "cannot find vivado; source its settings64.sh, "
            "or leave out --toolchain for a fit report from Yosys"
        )
    if toolchain == "yosys":
        require("yosys")
        if arguments.load:
            raise Error("--load needs a bitstream, which only Vivado makes")
    return toolchain


def main() -> None:
    parser = make_parser(Platform, __doc__, SYS_CLK_FREQ, NPU_CLK_FREQ)
    parser.add_target_argument(
        "--variant", default=DEFAULT_PART, choices=PARTS, help="The chip; xc7z045 is the one sold."
    )
    parser.add_target_argument(
        "--with-camera", action="store_true", help="An OV5640 on the FMC LPC connector."
    )
    parser.add_target_argument(
        "--clock-ratio",
        default=1,
        type=int,
        choices=(1, 2),
        help="With 2, DSPs at twice the accelerator's clock do twice the work.",
    )
    parser.set_defaults(**BOARD_DEFAULTS, toolchain=None)
    arguments = parser.parse_args()
    compiles = arguments.build and parser.builder_argdict["compile_gateware"]
    toolchain = choose_toolchain(arguments, compiles)
    with litex_errors():
        frequencies = arguments.sys_clk_freq, arguments.npu_clk_freq
        options = parser.soc_argdict | {
            "with_camera": arguments.with_camera,
            "clock_ratio": arguments.clock_ratio,
        }
        soc = BaseSoC(arguments.variant, *frequencies, **options)
        builder = Builder(soc, **parser.builder_argdict)
        if arguments.build:
            build(builder, toolchain, parser.toolchain_argdict)
    if arguments.load:
        jtag.load(Path(builder.get_bitstream_filename()))


if __name__ == "__main__":
    sys.exit(guarded(main))
