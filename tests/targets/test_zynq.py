"""The ARM's side of the bus, in Migen's simulator. The hard blocks are left out of it."""

import json

from litex.gen.sim import run_simulation
from litex.soc.integration.builder import Builder
from litex.soc.integration.export import get_csr_json
from litex.soc.interconnect.axi import BURST_INCR
from migen import ClockSignal, Memory
from migen.fhdl.specials import _MemoryPort

from litenpu.config import CONFIGS
from litenpu.targets.xilinx import zynq
from litenpu.targets.xilinx.synthesis import SYNTHESISE
from litenpu.targets.zc706 import BaseSoC
from litenpu.util.tools import run_tool

PATIENCE = 100


def exchange(channel, **fields):
    """Offers `fields` on an AXI channel, or without any takes its answer."""
    own, other = (channel.valid, channel.ready) if fields else (channel.ready, channel.valid)
    for name, value in fields.items():
        yield getattr(channel, name).eq(value)
    yield own.eq(1)
    for _ in range(PATIENCE):
        yield
        if (yield other):
            yield own.eq(0)
            return
    raise AssertionError("the bus does not answer")


def test_gp0_reaches_the_registers_and_the_accelerators_dram():
    soc = BaseSoC("xc7z045", cpu_type="zynq7000")
    gp0, seen = soc.cpu.pbus, {}
    fragment = soc.get_fragment()
    fragment.specials = {s for s in fragment.specials if isinstance(s, Memory | _MemoryPort)}
    fragment.comb = [s for s in fragment.comb if not isinstance(getattr(s, "l", 0), ClockSignal)]
    register = json.loads(get_csr_json(soc.csr_regions))["csr_registers"]["npu_pixels"]["addr"]
    (port,) = [p for p in soc.sdram.crossbar.masters if p.mode == "both"]

    def arm():
        yield from exchange(gp0.ar, addr=register, size=2, burst=BURST_INCR)
        yield from exchange(gp0.r)
        seen["pixels"] = yield gp0.r.data
        yield [gp0.w.valid.eq(1), gp0.w.data.eq(0xC0FFEE), gp0.w.strb.eq(15), gp0.w.last.eq(1)]
        yield from exchange(gp0.aw, addr=0x6000_0000 + 64 * 12345 + 8, size=2, burst=BURST_INCR)

    def dram():
        for _ in range(PATIENCE):
            if (yield port.cmd.valid):
                seen["word"] = yield port.cmd.addr
            if (yield port.wdata.valid):
                seen["data"] = (yield port.wdata.we), (yield port.wdata.data) >> 64 & 0xFFFFFFFF
                return
            yield

    run_simulation(fragment, [arm(), dram()])
    assert seen == {"pixels": CONFIGS["xc7z045"].pixels, "word": 12345, "data": (0xF00, 0xC0FFEE)}


def test_yosys_accepts_the_arms_ports(tmp_path):
    soc = BaseSoC("xc7z045", cpu_type="zynq7000")
    Builder(soc, output_dir=tmp_path, compile_software=False).build(run=False)
    (tmp_path / "ps7.v").write_text(zynq.black_box(soc))
    script = f"{SYNTHESISE} -top zc706 -run :prepare"
    sources = [tmp_path / "ps7.v", *(source for source, *_ in soc.platform.sources)]
    printed = run_tool(["yosys", "-q", "-p", script, *sources], tmp_path / "gateware")
    assert "ps7" not in printed  # Yosys only warns of a port with the wrong width.
