"""Imports run one way, in the order that docs/contributing.md gives."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

from support.user import ROOT

ORDER = re.findall(r"(?m)^\| `(\w+)/` \| `litenpu", (ROOT / "docs/contributing.md").read_text())
SIMULATOR_USERS = {"cli", "session"}


def part_of(module):
    """A folder of the page's table, or else a module or a folder of litenpu/."""
    return module.split(".")[1]


def imported(node):
    """All that it imports, inside functions and for annotations too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def dependencies():
    found = defaultdict(set)
    for folder in ORDER:
        for path in (ROOT / folder).rglob("*.py"):
            inner = path.relative_to(ROOT / folder).with_suffix("").parts[0]
            part = inner if folder == "litenpu" else folder
            modules = imported(ast.parse(path.read_text()))
            found[part] |= {part_of(name) for name in modules if name.startswith("litenpu.")}
            found[part].discard(part)
    return found


def test_imports_run_down_the_table():
    def row(part):
        return ORDER.index(part if part in ORDER else "litenpu")

    upwards = {
        (part, other)
        for part, others in dependencies().items()
        for other in others
        if row(other) < row(part)
    }
    assert upwards == {(part, "sim") for part in SIMULATOR_USERS}


def test_no_imports_form_a_cycle():
    order = list(TopologicalSorter(dependencies()).static_order())
    assert order.index("graph") < order.index("scheduler") < order.index("targets")
