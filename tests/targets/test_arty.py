"""One call adds the accelerator to a target of litex-boards, as that comes from PyPI."""

import os

from litex.soc.integration.builder import Builder
from litex_boards.targets.digilent_arty import BaseSoC

from litenpu.soc.npu import add_npu
from litenpu.util.tools import run_tool, search_path


def test_an_unmodified_arty_gets_the_accelerator_and_its_software(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "PATH", search_path())
    soc = BaseSoC(variant="a7-100", cpu_type="picorv32", integrated_rom_size=0x20000)
    add_npu(soc, "small")
    Builder(soc, output_dir=tmp_path, compile_gateware=False).build()

    registers = (tmp_path / "csr.csv").read_text()
    assert "csr_register,npu_control," in registers
    assert "constant,npu_interrupt," in registers
    bios = (tmp_path / "software/bios/bios.bin").read_bytes()
    assert all(name in bios for name in (b"npu_info", b"npu_selftest", b"npu_run"))
    assert "litenpu_core.v" in (tmp_path / "gateware/digilent_arty.tcl").read_text()
    sources = [source for source, *_ in soc.platform.sources]
    # Every module and port that the design names exists.
    script = (
        "read_verilog -lib +/xilinx/cells_sim.v +/xilinx/cells_xtra.v; "
        "hierarchy -check -top digilent_arty"
    )
    run_tool(["yosys", "-q", "-f", "verilog -defer", "-p", script, *sources], tmp_path / "gateware")
