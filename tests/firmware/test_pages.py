"""The manual's pages on the firmware say what the firmware does."""

import re
import subprocess

from litenpu.firmware.reference import reference
from support.tutorial import PAGE, sending_lines
from support.user import ROOT, SCRIPT, blocks


def test_the_command_reference_is_fresh():
    hint = "run: python -m litenpu.firmware.reference > docs/commands.md"
    assert (ROOT / "docs/commands.md").read_text() == reference(), hint


def test_the_tutorials_words_are_its_python(soc):
    wanted = list(sending_lines(soc.machine.build.csr_csv.read_text()))
    assert len(wanted) == 4
    assert [block for block in blocks(PAGE, "console") if block in wanted] == wanted


def test_the_tutorial_prints_what_its_page_shows():
    (start,) = blocks(PAGE, "sh")
    page = "".join(blocks(PAGE, "console"))
    typed = "".join(re.findall(r"^litex> (.*\n)", page, re.MULTILINE))
    assert {line.split()[0] for line in typed.splitlines()} == {"mem_write", "mem_read"}
    command = [SCRIPT, *start.split()[1:]]
    shown = subprocess.run(command, input=typed, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert shown[shown.index("litex> ") :].split() == [*page.split(), "litex>"]
