"""Darknet's `.cfg` syntax."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from litenpu.errors import Error
from litenpu.importers import limits

Number = TypeVar("Number", int, float)
_LARGEST = 2**31


@dataclass(frozen=True)
class Section:
    kind: str
    options: dict[str, str] = field(default_factory=dict)
    line: int = 0

    def numbers(self, key: str, convert: Callable[[str], Number]) -> list[Number]:
        if key not in self.options:
            raise Error(f"{key}= is missing")
        text = self.options[key]
        try:
            values = [convert(item) for item in text.rstrip(",").split(",")]
        except ValueError:
            values = []
        if not values or not all(abs(value) < _LARGEST for value in values):
            raise Error(f"cannot read {key}={text[:40]!r}")
        return values

    def integer(self, key: str, default: int | None = None, least: float = 1) -> int:
        return self._single(key, int, default, least)

    def real(self, key: str, default: float) -> float:
        return self._single(key, float, default, -math.inf)

    def flag(self, key: str) -> bool:
        return bool(self.real(key, 0))

    def forbid(self, *keys: str) -> None:
        """Refuses options that would change the result if they were ignored."""
        for key in keys:
            if self.options.get(key, "0") not in ("0", "none"):
                raise Error(f"{key}={self.options[key][:40]!r} is not supported")

    def _single(
        self, key: str, convert: Callable[[str], Number], default: Number | None, least: float
    ) -> Number:
        if default is not None and key not in self.options:
            return default
        value, *more = self.numbers(key, convert)
        if more:
            raise Error(f"{key}= takes one value")
        if value < least:
            raise Error(f"{key}={value} must be at least {least}")
        return value


def parse(text: str) -> list[Section]:
    sections: list[Section] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        content = re.sub(r"[#;].*|\s", "", line)
        key, equals, value = content.partition("=")
        if header := re.fullmatch(r"\[(\w+)\]", content):
            sections.append(Section(header[1], line=number))
            limits.check("layers", len(sections), limits.NODES)
        elif equals and sections:
            sections[-1].options.setdefault(key, value)  # As in Darknet, the first one counts.
        elif content:
            raise Error(f"line {number} is neither a [section] nor an option in one: {line[:40]!r}")
    if not sections or sections[0].kind not in ("net", "network"):
        raise Error("a Darknet configuration starts with [net]")
    return sections
