"""The attributes that convolutions and pools share."""

from collections.abc import Sequence
from dataclasses import replace

from litenpu.errors import Error
from litenpu.importers.builder import Window
from litenpu.importers.onnx.context import Step
from litenpu.ir.numbers import Pair


def pair(values: Sequence[int], neutral: int) -> Pair:
    """An operator in one dimension works on a map of one row."""
    first, second = [neutral, neutral, *values][-2:]
    return first, second


def declared_window(step: Step, kernel: Sequence[int]) -> Window:
    pads = step.attribute("pads", [])
    if (stated := step.attribute("kernel_shape")) and pair(stated, 1) != pair(kernel, 1):
        raise Error(f"its kernel_shape is {stated}, but its weights' is {list(kernel)}")
    if min(pads, default=0) < 0:
        raise Error(f"its pads are negative: {pads}")
    if step.attribute("auto_pad", "NOTSET") not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Error(f"its auto_pad is {step.attribute('auto_pad')!r}")
    return Window(
        pair(kernel, 1),
        pair(step.attribute("strides", []), 1),
        pair(step.attribute("dilations", []), 1),
        pair(pads[: len(pads) // 2], 0),
        pair(pads[len(pads) // 2 :], 0),
    )


def is_same(step: Step) -> bool:
    return step.attribute("auto_pad", "").startswith("SAME")


def shared_out(step: Step, window: Window, totals: Sequence[int]) -> Window:
    """The window with `totals` of padding split evenly; `auto_pad` says where an odd one goes."""
    odd = step.attribute("auto_pad") != "SAME_UPPER"
    before = pair([(max(total, 0) + odd) // 2 for total in totals], 0)
    return replace(window, before=before, after=(totals[0] - before[0], totals[1] - before[1]))


def padding_needed(step: Step, window: Window, source: str) -> list[int]:
    """The padding, on both sides together, that gives the node's output its size."""
    size, result = step.builder.shapes[source][1:], pair(step.shape[2:], 1)
    return [max((result[a] - 1) * window.stride[a] + window.reach(a) - size[a], 0) for a in (0, 1)]


def sliding_window(step: Step, kernel: Sequence[int], source: str) -> Window:
    window = declared_window(step, kernel)
    return (
        shared_out(step, window, padding_needed(step, window, source)) if is_same(step) else window
    )
