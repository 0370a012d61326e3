"""What labels say, in the model's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from litenpu.errors import Error
from litenpu.vision.heads import Box


@dataclass(frozen=True)
class Truth:
    """An object in a photo, in the photo's own pixels."""

    class_index: int
    box: Box
    ignored: bool = False
    """It need not be found, and finding it is no mistake."""


def class_indices(
    given: list[str], classes: int, names: Sequence[str], source: Path
) -> dict[str, int]:
    """Matches classes to the model's: by name, else by number, else in order if all are there."""
    if set(given) <= set(names):
        return {name: names.index(name) for name in given}
    if all(name.isdecimal() and int(name) < classes for name in given):
        return {name: int(name) for name in given}
    if len(given) == classes:
        for index, name in enumerate(given):
            if name in names and names[index] != name:
                raise Error(
                    f"{source} names some classes as the model does not, and in another order: "
                    f"{name!r} is number {index} there and {names.index(name)} in the model"
                )
        return {name: index for index, name in enumerate(given)}
    stranger = next(name for name in given if name not in names)
    raise Error(
        f"{source} has {len(given)} classes and the model {classes}, none of them {stranger!r}"
    )
