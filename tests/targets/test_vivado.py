"""The Vivado path, against a stand-in that runs the project's Tcl. No real Vivado has run it."""

from pathlib import Path

import pytest

from litenpu.targets.xilinx.zc706_platform import Platform
from litenpu.targets.zc706 import CRG
from support.targets import run_target, stand_in

BITSTREAM = "build/zc706/gateware/zc706.bit"


def build(folder, failing):
    # Yosys is the Tcl interpreter that is sure to be installed.
    stand_in(folder, "vivado", f"exec yosys -q -c '{Path(__file__).with_name('vivado.tcl')}'")
    (folder / BITSTREAM).parent.mkdir(parents=True)
    (folder / BITSTREAM).write_text("from an earlier build")
    options = "--build --no-compile-software --variant xc7z045"
    options += " --clock-ratio 2" * failing.startswith("clkout3")
    return run_target("zc706", folder, options, FAILING=failing)


def test_vivado_on_the_path_makes_the_bitstream(tmp_path):
    outcome = build(tmp_path, "nothing")
    assert outcome.status == 0, outcome.err
    assert "Timing is met" in outcome.out
    assert (tmp_path / BITSTREAM).read_text() == ""
    assert "-part xc7z045ffg900-2" in (tmp_path / BITSTREAM).with_suffix(".tcl").read_text()


@pytest.mark.parametrize(
    ("failing", "message"),
    [
        ("clkout1-setup", "-0.700 ns. Lower it with --npu-clk-freq 175e6"),
        (
            "clkout3-setup",
            "dsp clock has a setup slack of -0.700 ns. Lower it with --npu-clk-freq 155e6",
        ),
        ("clkout0-setup", "-0.700 ns. Lower it with --sys-clk-freq 110e6"),
        ("jtag_clk-hold", "jtag clock has a hold slack of -0.700 ns.\n"),
        ("routing", "Vivado did not finish"),
    ],
)
def test_a_failure_is_named_and_leaves_no_bitstream(tmp_path, failing, message):
    outcome = build(tmp_path, failing)
    assert outcome.status == 1
    assert message in outcome.err
    assert not (tmp_path / BITSTREAM).exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--build --toolchain vivado", "cannot find vivado"),
        ("--build --load", "only Vivado makes"),
        ("--load", "make it with --build"),
        ("--build --npu-clk-freq 200", "frequency in Hz"),
        ("--build --npu-clk-freq 2e9", "cannot make --npu-clk-freq"),
        ("--build --sys-clk-freq 125.3e6", "cannot make --sys-clk-freq"),
        ("--build --uart-name pigeon", "LiteX refuses"),
    ],
)
def test_refusals_come_before_any_work(tmp_path, options, message):
    assert message in run_target("zc706", tmp_path, options).complaint
    assert not (tmp_path / "build").exists()


def test_every_suggested_frequency_can_be_made():
    for megahertz in range(100, 200, 5):
        for ratio in (1, 2):
            CRG(Platform(), min(megahertz, 125) * 10**6, megahertz * 10**6, ratio)
