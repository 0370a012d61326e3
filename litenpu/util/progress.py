"""Progress, on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from litenpu.util.text import printable

T = TypeVar("T")

QUIET_SECONDS = 1.0
"""Work that ends sooner shows nothing."""
LOG_SECONDS = 30.0
"""Time between lines when standard error is no terminal."""


def say(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def track(items: Iterable[T], description: str) -> Iterable[T]:
    """Iterate, with a bar if standard error is a terminal."""
    return tqdm(items, description, leave=False, delay=QUIET_SECONDS, disable=None)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show that work of unknown length goes on, and for how long it has."""
    started = time.monotonic()
    finished = threading.Event()

    def report() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        if sys.stderr.isatty():
            with tqdm(
                desc=printable(description), bar_format="{desc} [{elapsed}]", leave=False
            ) as bar:
                while not finished.wait(1):
                    bar.refresh()
        else:
            say(f"{description} ...")
            while not finished.wait(LOG_SECONDS):
                say(f"{description} ... {time.monotonic() - started:.0f} s")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
