"""Writes the tables of docs/operators.md from the importers' own rules and limits."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from litenpu.importers import limits
from litenpu.importers.darknet.layers import ACTIVATIONS, LAYERS
from litenpu.importers.onnx.operators import RULES
from litenpu.importers.onnx.rules import COMMON_NEEDS
from litenpu.util.text import markdown


def refreshed(page: str) -> str:
    """The page, with the text between each `<!-- name -->` and `<!-- end -->` written anew."""
    parts = {"onnx": _onnx(), "darknet": _darknet(), "limits": _limits()}
    return re.sub(
        r"(?s)<!-- (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]}\n<!-- end -->",
        page,
    )


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _onnx() -> str:
    rows = (
        [
            _code(rule.kinds),
            str(rule.lower.__doc__).rstrip("."),
            "; ".join(need.text for need in rule.needs),
            rule.trailing.value,
        ]
        for rule in sorted(set(RULES.values()), key=lambda rule: rule.kinds)
    )
    table = markdown(["Operator", "Becomes", "Needs", "After the last weights"], rows)
    return f"{table}\n\nAll need {'; '.join(need.text for need in COMMON_NEEDS)}."


def _darknet() -> str:
    layers = _code(f"[{kind}]" for kind in LAYERS)
    return f"Layers: {layers}.\n\nActivations: {_code(ACTIVATIONS)}."


def _limits() -> str:
    bounds = {
        "Weights": limits.WEIGHTS,
        "Nodes or layers": limits.NODES,
        "Channels of a map": limits.CHANNELS,
        "Rows or columns of a map": limits.SIDE,
        "Values in a map": limits.MAP_VALUES,
        "Values in all maps": limits.ALL_VALUES,
        "Values in all tensors of an ONNX graph": limits.ONNX_VALUES,
        "Values that a pool reads, counted for each window": limits.POOL_TAPS,
        "Heads of attention, or groups in a softmax or a maximum over channels": limits.HEADS,
        "Keys, or channels of a head": limits.SIDE,
        "Stride or dilation": limits.STEP,
        "Bytes of an `.onnx`, `.tflite` or `.weights`": limits.FILE_BYTES,
        "Bytes of a `.cfg`": limits.TEXT_BYTES,
    }
    return markdown(["What", "At most"], ([what, f"{most:,}"] for what, most in bounds.items()))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
