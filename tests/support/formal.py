"""Bounded model checks of a core's generated Verilog, by Yosys and Z3."""

import re

from migen import Signal
from migen.fhdl.tools import list_special_ios, list_targets

from litenpu import Error
from litenpu.cores.lib import block
from litenpu.cores.lib.pipeline import Pipeline
from litenpu.util.tools import require, run_tool

SCRIPT = """
read_verilog -formal core.v
read_verilog -formal -sv top.sv
setattr -mod -unset keep_hierarchy
prep -flatten -nordff -top top
memory_map
{clocking}
opt -full -keepdc
dffunmap
write_smt2 top.smt2
"""


def check(folder, core, ports, rules, steps, steady=(), **constants):
    """Asserts that `rules` hold for `steps` steps, and that each of their covers is reached.

    `rules` is a file of SystemVerilog that sees `ports` and `constants` by name. Inputs take any
    value in any step, but those named in `steady` keep theirs. With one clock, a step is a cycle;
    with two, either may rise or fall in a step. The traces stay in `folder`.
    """
    require("yosys", "z3")
    outer, fragment = Pipeline(), core.get_fragment()
    outer._fragment += fragment
    driven = list_targets(fragment) | list_special_ios(fragment, False, True, False)
    inputs = {name for name, value in ports.items() if isinstance(value, Signal)}
    inputs -= {name for name in inputs if ports[name] in driven}
    # Outputs pass through wires, since LiteX gives no first value to a register that is a port.
    ports = {name: value if name in inputs else outer.wire(value) for name, value in ports.items()}
    definition = block.define(outer, "core", ports)
    domains = definition.domains

    top = [f"module top({', '.join(f'input {domain}_clk' for domain in domains)});"]
    top += [f"wire {domain}_rst = 0;" for domain in domains]
    top += [f"localparam {name} = {value};" for name, value in constants.items()]
    for name, signal in ports.items():
        source = " = $anyconst" if name in steady else " = $anyseq" * (name in inputs)
        top.append(f"wire [{len(signal) - 1}:0] {name}{source};")
    top += ["core core(.*);", f'`include "{rules}"']
    (folder / "top.sv").write_text("\n".join([*top, "endmodule\n"]))
    (folder / "core.v").write_text("".join(definition.sources.values()))
    (folder / "top.ys").write_text(SCRIPT.format(clocking="clk2fflogic" * (len(domains) > 1)))
    run_tool(["yosys", "-q", "top.ys"], folder)

    solve = ["yosys-smtbmc", "-s", "z3", "--unroll", "--logic", "QF_BV", "--noprogress"]
    for mode in (["--dump-vcd", "failure.vcd"], ["-c", "--dump-vcd", "cover%.vcd"]):
        try:
            run_tool([*solve, *mode, "-t", str(steps), "top.smt2"], folder)
        except Error as error:
            broken = re.findall(r"(Assert failed|Unreached cover).*?(\w+\.sv:\d+)", str(error))
            raise AssertionError(f"{broken}; see {folder}") from error
    assert list(folder.glob("cover*.vcd"))
