"""How a command ends: one message and an exit status, whatever went wrong."""

import os
import signal
import sys
from collections.abc import Callable

from litenpu.errors import Error
from litenpu.util.text import printable


def complain(problem: object) -> None:
    lines = (printable(line.expandtabs()) for line in str(problem).split("\n"))
    print("litenpu: error:", "\n".join(lines), file=sys.stderr)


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
