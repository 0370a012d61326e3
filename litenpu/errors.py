"""The one exception that LiteNPU raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """A refusal or a failure, with a message that names the cause."""


@contextmanager
def about(place: str) -> Iterator[None]:
    """Put `place` ahead of the message of any `Error`."""
    try:
        yield
    except Error as error:
        error.args = (f"{place}: {error}",)
        raise
