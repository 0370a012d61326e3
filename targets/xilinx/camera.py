"""A DVP camera on the ZC706's FMC LPC connector, all in bank 10."""

from litex.build.generic_platform import IOStandard, Misc, Pins, Subsignal
from litex.soc.integration.soc import LiteXSoC

from litenpu.camera.limits import MAX_PCLK_FREQ
from litenpu.soc.camera import add_camera
from litenpu.targets.xilinx.vivado import Clock

DATA_DELAYS_NS = {"min": -1.0, "max": 2.0}
"""Assumed, from PCLK's falling edge to the data at the connector."""

WIRING = {
    "pclk": "LA00_CC_P",
    "xclk": "LA02_P",
    "href": "LA03_P",
    "vsync": "LA04_P",
    "data": "LA05_P LA06_P LA07_P LA08_P LA09_P LA10_P LA11_P LA12_P",
    "scl": "LA13_P",
    "sda": "LA14_P",
    "reset_n": "LA15_P",
    "pwdn": "LA16_P",
}
"""One side of each pair, so that no two signals run coupled."""


def _subsignal(name: str) -> Subsignal:
    pins = Pins(*(f"fmc_lpc:{pin}" for pin in WIRING[name].split()))
    # Without a camera, SDA must not float into an acknowledgement.
    return Subsignal(name, pins, *[Misc("PULLUP=TRUE")] * (name in ("scl", "sda")))


def add_fmc_camera(soc: LiteXSoC) -> None:
    platform = soc.platform
    platform.add_extension([("camera", 0, *map(_subsignal, WIRING), IOStandard("LVCMOS25"))])
    camera = add_camera(soc, platform.request("camera"))

    clock = "[get_clocks camera_pclk]"
    commands = [
        f"create_clock -name camera_pclk -period {1e9 / MAX_PCLK_FREQ:.3f} [get_ports camera_pclk]"
    ]
    for port in ("camera_href", *(f"camera_data[{bit}]" for bit in range(8))):
        ports = "[get_ports {{" + port + "}}]"
        commands += [
            f"set_input_delay -clock {clock} -clock_fall -{bound} {delay} {ports}"
            for bound, delay in DATA_DELAYS_NS.items()
        ]
        # Only the usual polarity is timed: no delay could suit both edges.
        commands.append(f"set_false_path -from {ports} -fall_to {clock}")
    platform.add_platform_command("\n".join(commands))
    platform.toolchain.name_clock(
        Clock("camera", camera.capture.receiver.cd_dvp.clk, MAX_PCLK_FREQ)
    )
