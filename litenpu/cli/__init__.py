"""The `litenpu` command. Each subcommand is a module with `add_arguments` and `execute`."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version

from litenpu.errors import Error
from litenpu.util.text import printable

SUBCOMMANDS = {
    "run": "run a model on photos",
    "compile": "compile a model to a .npu file",
    "sim": "start the simulated SoC, with its BIOS prompt",
    "camera": "save a frame of a SoC's camera, or load settings for it",
    "bench": "measure cycles, and check every output byte",
    "profile": "show where the cycles go, layer by layer",
    "eval": "compare the accuracy of int8 and float",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="litenpu", description="An open int8 CNN accelerator for LiteX SoCs."
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary)
        if name in argv[:1]:  # Importing the others would slow every command down.
            module = import_module(f"{__name__}.{name}")
            subparser.description = module.__doc__
            module.add_arguments(subparser)
            subparser.set_defaults(execute=module.execute)
            # Only a parser without subcommands lets options stand between its files.
            return subparser.parse_intermixed_args(argv[1:])
    parser.add_argument("--version", action="version", version=f"litenpu {version('litenpu')}")
    return parser.parse_args(argv)


def complain(problem: object) -> None:
    lines = (printable(line.expandtabs()) for line in str(problem).split("\n"))
    print("litenpu: error:", "\n".join(lines), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    def action() -> None:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        arguments.execute(arguments)

    return guarded(action)


def guarded(action: Callable[[], None]) -> int:
    """Run a command, and turn its failures into one message and an exit status."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, as Ctrl-C does, to clean up.
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        action()
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("litenpu: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader has left, as `head` does; Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Error, OSError) as error:
        complain(error)
        return 1
    except MemoryError:
        complain("out of memory")
        return 1
    return 0
