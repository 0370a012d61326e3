from collections import Counter
from pathlib import Path

import onnx
import onnxruntime
import pytest

from litenpu.importers.manual import refreshed
from litenpu.importers.onnx.operators import RULES
from litenpu.importers.onnx.rules import COMMON_NEEDS, Unmet
from support.node_cases import cases, judge

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
NO_CASE_FITS = {"Cast", "CastLike", "PRelu", "QuantizeLinear"}
"""Their cases hold infinities, a slope for each pixel, or integer outputs."""


def test_the_page_is_up_to_date():
    page = PAGE.read_text(encoding="utf-8")
    assert page == refreshed(page), "python -m litenpu.importers.manual docs/operators.md"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_case_of_the_onnx_package_is_wrong(tmp_path):
    verdicts = [(kind, case, judge(case, tmp_path)) for kind, case in cases()]
    assert [case.name for _, case, verdict in verdicts if verdict == "wrong"] == []
    passing = {kind for kind, _, verdict in verdicts if verdict == "pass"}
    assert {kind for kind, _, _ in verdicts} - passing <= NO_CASE_FITS
    for kind, case, verdict in verdicts:
        if len(case.model.graph.node) == 1 and isinstance(verdict, Unmet):
            assert verdict.need in RULES[kind].needs + COMMON_NEEDS, (
                f"the manual lacks this: {verdict}"
            )
    counts = Counter(verdict == "pass" for _, _, verdict in verdicts)
    page = " ".join(PAGE.read_text(encoding="utf-8").split())
    if f"`onnx` {onnx.__version__} and ONNX Runtime {onnxruntime.__version__}" in page:
        assert f"{counts[True]} pass, {counts[False]} are refused" in page
