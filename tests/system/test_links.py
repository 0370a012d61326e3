"""Every link and anchor among the pages leads somewhere, and the README lists every page."""

import re
from urllib.parse import urlsplit

import pytest

from support.user import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """The file and the anchor of each link or picture within the project."""
    targets = map(urlsplit, re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)))
    return [
        ((page.parent / target.path).resolve() if target.path else page, target.fragment)
        for target in targets
        if not target.scheme
    ]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES) <= {file for file, _ in links(README)}
