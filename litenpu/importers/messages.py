"""Says where in a model a refusal arose."""

from collections.abc import Iterator
from contextlib import contextmanager

from litenpu.errors import Error


@contextmanager
def about(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.args = (f"{place}: {error}",)
        raise
