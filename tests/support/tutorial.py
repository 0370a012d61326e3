"""docs/tutorial.md: its commands as Python, and its console lines.

After a change to the command format or the register map, `python -m support.tutorial`, run in
tests/, prints the lines that send each command.
"""

import struct

from litenpu import commands
from litenpu.device.address_map import AddressMap
from litenpu.sim.build import build
from litenpu.sim.system import System
from support.socs import SMALL
from support.user import blocks

PAGE = "tutorial.md"


def sending_lines(csr_csv):
    """For each of the page's commands, the console block that runs it."""
    address = AddressMap.load(csr_csv).registers
    first = address["npu_command0"]
    for source in blocks(PAGE, "python"):
        encoded = commands.encode(eval(source, vars(commands).copy()), SMALL)
        words = struct.unpack(f"<{commands.COMMAND_WORDS}I", encoded)
        writes = [f"{first:#x} 0 {len(words)}"]
        writes += [f"{first + 4 * at:#x} {word:#010x}" for at, word in enumerate(words) if word]
        writes += [f"{address['npu_control']:#x} 3"]
        yield "".join(f"litex> mem_write {write}\n" for write in writes)


if __name__ == "__main__":
    print(*sending_lines(build(System(SMALL)).csr_csv), sep="\n")
