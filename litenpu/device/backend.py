"""What `Session` needs from a place where quantised programs run."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from litenpu.ir.numbers import Int8
from litenpu.vision.heads import Classification, Detection

BACKENDS = ("sim", "reference", "float", "remote")
DEFAULT_BACKEND = "sim"


class Mode(StrEnum):
    QUEUE = "queue"
    """The accelerator fetches its commands from memory."""
    STEP = "step"
    """Each command is written to the CSRs, and waited for."""


@dataclass(frozen=True, kw_only=True)
class Frame:
    """One run of a program."""

    outputs: dict[str, Int8]
    """Every tensor of `Schedule.outputs`, shaped (channels, height, width)."""
    cycles: int | None = None
    counters: dict[str, int] = field(default_factory=dict)
    """By the names in `status.COUNTERS`."""
    trace: tuple[int, ...] = ()
    """The hardware's trace entries, if they were asked for."""
    detections: tuple[Detection, ...] | None = None
    """The firmware's boxes, in pixels of the model's input. None leaves decoding to the host."""
    classes: tuple[Classification, ...] | None = None
    """The firmware's ranking. None leaves it to the host."""
    decode_cycles: int | None = None
    """System clock cycles that the firmware took to decode."""


class Backend(Protocol):
    """Made from a `Program`, which it loads once. Failures raise `Error`."""

    def run(
        self,
        values: Int8,
        mode: Mode = Mode.QUEUE,
        trace_skip: int | None = None,
        decode: bool = True,
    ) -> Frame:
        """Run on an input shaped (channels, height, width).

        With `trace_skip`, the frame holds up to `status.TRACE_DEPTH` entries after that many.
        Without `decode`, nobody wants boxes or classes.
        """

    def close(self) -> None:
        """End every process and connection. Safe to call twice."""
