"""Serve a board's bus on loopback, for --backend remote, litex_term crossover and litex_cli.

It goes over the ZC706's USB JTAG port, or with --uart-port over a serial port. Ctrl-C ends it.
"""

import argparse
from contextlib import closing

from litenpu.device.link import PORT
from litenpu.errors import Error
from litenpu.targets.bridge import Bridge
from litenpu.targets.uartbone import SerialBone, UartBone
from litenpu.targets.xilinx.jtag import ADAPTER, KILOHERTZ
from litenpu.targets.xilinx.jtagbone import JtagBone
from litenpu.util.progress import say

BAUD_RATE = 115_200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=PORT, help="0 is any (default: %(default)s)")
    jtag = parser.add_argument_group("JTAG")
    jtag.add_argument(
        "--jtag-adapter", metavar="FILE", help=f"OpenOCD's file for the cable (default: {ADAPTER})"
    )
    jtag.add_argument("--jtag-khz", type=int, metavar="N", help=f"TCK (default: {KILOHERTZ})")
    uart = parser.add_argument_group("a serial port")
    uart.add_argument("--uart-port", metavar="DEVICE", help="such as /dev/ttyUSB0")
    uart.add_argument(
        "--uart-baudrate", type=int, metavar="N", help=f"as built (default: {BAUD_RATE})"
    )


def execute(arguments: argparse.Namespace) -> None:
    with Bridge(arguments.port) as bridge, closing(_connect(arguments)) as bus:
        say(f"The bridge listens on {bridge.address}")
        bridge.serve(bus)


def _connect(arguments: argparse.Namespace) -> UartBone:
    adapter, kilohertz, rate = arguments.jtag_adapter, arguments.jtag_khz, arguments.uart_baudrate
    if arguments.uart_port is None:
        if rate is not None:
            raise Error("--uart-baudrate needs --uart-port")
        return JtagBone(adapter or ADAPTER, KILOHERTZ if kilohertz is None else kilohertz)
    if (adapter, kilohertz) != (None, None):
        raise Error("--jtag-adapter and --jtag-khz do not go with --uart-port")
    return SerialBone(arguments.uart_port, BAUD_RATE if rate is None else rate)
