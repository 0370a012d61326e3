"""Writes the record into the manual, between `<!-- figures: NAME -->` and `<!-- end -->`."""

import re
from pathlib import Path

from filelock import FileLock

from figures import accuracy, board_tables, chart, record, speed_tables
from figures.record import Record
from litenpu.errors import Error
from litenpu.util.files import make_folder, read_text, write_atomically

BLOCKS = speed_tables.BLOCKS | board_tables.BLOCKS | accuracy.BLOCKS
"""What makes each block's text from the record."""

_START = re.compile(r"<!-- figures: (\S+) -->")
_BLOCK = re.compile(rf"{_START.pattern}\n(?:(?!<!--).)*<!-- end -->", re.DOTALL)


def outdated(figures: Record, root: Path) -> dict[Path, str | bytes]:
    """The files that differ from the record, with what they should hold."""

    def block(found: re.Match[str]) -> str:
        return f"<!-- figures: {found[1]} -->\n{BLOCKS[found[1]](figures)}\n<!-- end -->"

    texts = {path: read_text(path) for path in (root / "README.md", *root.glob("docs/*.md"))}
    _check_markers(texts)
    changes: dict[Path, str | bytes] = {}
    for path, text in texts.items():
        if (renewed := _BLOCK.sub(block, text)) != text:
            changes[path] = renewed
    if (series := chart.series(figures)) != chart.shown(root / chart.FILE):
        changes[root / chart.FILE] = chart.draw(series)
    return changes


def _check_markers(texts: dict[Path, str]) -> None:
    """A table that lost a marker would never be written again."""
    for path, text in texts.items():
        for start in _START.finditer(text):
            if start[1] not in BLOCKS:
                raise Error(f"{path} asks for the unknown figures {start[1]!r}")
            if not _BLOCK.match(text, start.start()):
                raise Error(f"{path} has no <!-- end --> after {start[0]}")
    if lost := BLOCKS.keys() - {name for text in texts.values() for name in _START.findall(text)}:
        raise Error(f"no page has the marker <!-- figures: {min(lost)} -->")


def publish(entries: Record, root: Path) -> None:
    """Adds `entries` to the record as it is now, and brings the pages up to date."""
    with FileLock(make_folder(root / record.WORKPLACE) / "record.lock"):
        figures = record.load(root) | entries
        record.save(figures, root)
        for path, content in outdated(figures, root).items():
            write_atomically(path, content)
