"""The register of ONNX operators that can leave the host, with what each of them needs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, TypeVar

from litenpu.errors import Error

if TYPE_CHECKING:
    from litenpu.importers.onnx.context import Step
    from litenpu.importers.onnx.views import View

T = TypeVar("T")


@dataclass(frozen=True)
class Need:
    """A condition that an operator's lowering checks. Its text is also the manual's."""

    text: str

    def check(self, met: object) -> None:
        if not met:
            raise Unmet(self)

    def given(self, value: T | None) -> T:
        if value is None:
            raise Unmet(self)
        return value


class Unmet(Error):
    def __init__(self, need: Need) -> None:
        super().__init__(f"the accelerator needs {need.text}")
        self.need = need


class Trailing(Enum):
    """Where an operator runs when no weights follow it."""

    ACCELERATOR = "Accelerator"
    FOLLOWS = "With its input"
    HOST = "Host"


Lower = Callable[["Step"], "View | list[View]"]
L = TypeVar("L", bound=Lower)


@dataclass(frozen=True)
class Rule:
    kinds: tuple[str, ...]
    lower: Lower
    needs: tuple[Need, ...]
    trailing: Trailing
    integers: bool
    """Whether its input may be of an integer type."""


RULES: dict[str, Rule] = {}

CONSTANT = Need("constant weights and parameters")
FLOAT = Need("a float input")
STATIC = Need("shapes that do not depend on the input's values")
FIRST_OUTPUT = Need("that no indices, mask or statistics are read")
COMMON_NEEDS = (CONSTANT, FLOAT, STATIC, FIRST_OUTPUT)


def lowers(
    kinds: str, *needs: Need, trailing: Trailing = Trailing.FOLLOWS, integers: bool = False
) -> Callable[[L], L]:
    """Registers the lowering of the operators `kinds`. Its docstring goes into the manual."""

    def register(lower: L) -> L:
        rule = Rule(tuple(kinds.split()), lower, needs, trailing, integers)
        RULES.update(dict.fromkeys(rule.kinds, rule))
        return lower

    return register
