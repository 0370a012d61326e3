"""`litenpu bridge`, through the real OpenOCD, on the Verilog of a SoC behind a Zynq's chain."""

import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import litenpu
from litenpu.remote import RemoteLink
from litenpu.targets.uartbone import HEADER, SYMBOL_BITS
from litenpu.targets.xilinx import jtag, openocd
from litenpu.targets.xilinx.jtagbone import JtagBone
from litenpu.vision.images import sample_photo
from support.board_bridge import PATIENCE, board_bridge, litex_client
from support.jtag_board import Board, Cable
from support.jtag_soc import COMMAND_CYCLES
from support.user import SCRIPT, read_until

PLACE, CANARY = 0x40_0000, 0x80_0000
TERMINAL = f"""
import sys
from litex.tools import litex_term

class Client(litex_term.RemoteClient):
    def open(self, port=int(sys.argv.pop())):
        self.port = port
        super().open()
        self.socket.settimeout({PATIENCE})

litex_term.RemoteClient = Client
litex_term.main()
"""
"""`litex_term`, which has no option for the port."""


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    with closing(Board(tmp_path_factory.mktemp("board"))) as board:
        yield board


@pytest.fixture
def bridge(board):
    with board_bridge(board.folder) as bridge:
        yield bridge


@pytest.fixture
def client(board, bridge):
    """After a reset. The BIOS then leaves the DRAM alone, as nobody takes its banner."""
    with litex_client(bridge.port, board.csr_csv) as client:
        client.regs.ctrl_reset.write(1)
        assert client.regs.ctrl_scratch.read() == 0x12345678
        yield client


def remote_link(board, bridge):
    return RemoteLink("127.0.0.1", bridge.port, board.csr_csv, PATIENCE)


@contextmanager
def console(board, bridge):
    """Gives a function that types, and returns what comes up to a pattern."""

    def converse(keys, pattern=b""):
        os.write(ours, keys)
        return read_until(ours, rb"(?s).*" + pattern)[0]

    ours, theirs = os.openpty()
    command = [sys.executable, "-c", TERMINAL, "crossover", str(bridge.port)]
    folder = board.csr_csv.parent
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, cwd=folder) as terminal:
        try:
            yield converse
        finally:
            terminal.kill()
            os.close(ours)
            os.close(theirs)


def test_64_kib_pass_each_way_beside_a_console_that_outlives_reboot(board, bridge, client):
    data = np.random.default_rng(0).permutation(np.arange(1 << 16).astype(np.uint8)).tobytes()
    with console(board, bridge) as converse, remote_link(board, bridge) as link:
        converse(b"", rb"litex\S*> ")
        assert b"Initializing SDRAM" in converse(b"reboot\n", rb"Console.*litex\S*> ")
        converse(b"help\n")  # Its answer shares the wire with the data.
        link.write(PLACE, data)
        assert board.machine.read(PLACE, len(data)) == data
        assert b"npu_selftest" in converse(b"", rb"litex\S*> ")
        converse(b"ident\n")
        assert link.read(PLACE, len(data)) == data
        converse(b"", rb"LiteNPU small in simulation")


def test_a_scan_carries_a_whole_burst(board, bridge, client):
    """docs/boards.md takes its upload time from these figures."""
    data = np.random.default_rng(1).bytes(16 * 1020)
    with remote_link(board, bridge) as link:
        # Not the CRC, whose polls would count the simulation's slowness.
        link.holds = lambda at, data: board.machine.read(at, len(data)) == data
        scans, clocks = board.scans, board.clocks
        link.write(PLACE, data)
        scans, clocks = board.scans - scans, board.clocks - clocks
    print(f"{len(data) / scans:.0f} bytes a scan, {clocks / len(data):.2f} clocks a byte")
    assert len(data) / scans > 450
    assert clocks / len(data) < 11


def test_a_face_is_found_as_the_reference_finds_it(board, bridge, client, data, cli, monkeypatch):
    monkeypatch.setenv("LITENPU_MODELS", str(data / "models"))
    run = ("run --model yoloface-50k --config small --json", sample_photo())
    remote = "--backend=remote", f"--port={bridge.port}", f"--csr-csv={board.csr_csv}"
    (found,), (expected,) = cli(*run, *remote).objects, cli(*run, "--backend=reference").objects
    assert found["detections"] == expected["detections"]
    assert found["detections"][0]["score"] > 0.5


def test_a_reset_in_mid_upload_leaves_the_right_data_or_an_error(board, bridge, client):
    data = np.random.default_rng(3).bytes(8192)
    with remote_link(board, bridge) as link:
        client.regs.ctrl_scratch.write(0)
        board.mishaps = [(40_000, b"!")]
        with suppress(litenpu.Error):
            link.write(PLACE, data)
            assert board.machine.read(PLACE, len(data)) == data
        assert client.regs.ctrl_scratch.read() == 0x12345678, "there was no reset"
        link.write(PLACE, data[::-1])
        assert link.read(PLACE, len(data)) == data[::-1]


MISHAPS = {
    "a reset": lambda at: [(at, b"!")],
    "a busy bus": lambda at: [(at, b"H"), (200, b"h")],
    "a pause of TCK": lambda at: [(at, b" " * COMMAND_CYCLES)],
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_write_that_is_cut_is_repeated_and_its_data_never_obeyed(board, client, mishap):
    dram = client.mems.main_ram.base
    # Wherever the gateware would pick the data up again, it would soon meet one of these.
    lure = HEADER.pack(1, 5, (dram + CANARY) // 4) + b"\xaa" * 23
    data = (lure * 36)[:1020]
    words = list(struct.unpack(">255I", data))
    for bit in range(SYMBOL_BITS if mishap == "a reset" else 2):
        board.machine.write(PLACE, bytes(2048))
        board.machine.write(CANARY, bytes(20))
        board.mishaps = MISHAPS[mishap](1000 + 41 * bit)
        scans = board.scans
        client.write(dram + PLACE, words)
        assert client.read(dram + PLACE + 1020, 1) == [0]
        assert board.scans - scans > 3, "nothing was repeated"
        assert board.machine.read(CANARY, 20) == bytes(20)
        assert board.machine.read(PLACE, 1020) == struct.pack("<255I", *words)


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_read_that_is_cut_or_late_is_right(board, client, mishap):
    data = np.random.default_rng(2).bytes(1020)
    board.machine.write(PLACE, data)
    for at in (35, 5003):  # In the command, and in the answer.
        board.mishaps = MISHAPS[mishap](at)
        words = client.read(client.mems.main_ram.base + PLACE, 255)
        assert struct.pack("<255I", *words) == data
        assert not board.mishaps


def test_a_dead_board_is_an_error_and_not_zeros_until_it_is_back(board, bridge, client):
    board.powered = False
    try:
        with pytest.raises(ConnectionResetError):
            client.regs.ctrl_scratch.read()
    finally:
        board.powered = True
    read_until(bridge.stderr.fileno(), rb"the SoC does not answer")
    with litex_client(bridge.port, board.csr_csv) as client:
        client.regs.ctrl_scratch.write(0xC8C9_80FF)
        assert client.regs.ctrl_scratch.read() == 0xC8C9_80FF
    command = [SCRIPT.with_name("litex_cli"), "--port", str(bridge.port), "--read", "ctrl_scratch"]
    assert b"0xc8c980ff" in subprocess.check_output(command, cwd=board.csr_csv.parent)


def openocd_of(bridge):
    return int(Path(f"/proc/{bridge.pid}/task/{bridge.pid}/children").read_text())


def test_the_one_port_is_on_loopback_and_takes_only_etherbone(bridge, client):
    sockets = {
        os.readlink(path)
        for process in (bridge.pid, openocd_of(bridge))
        for path in Path(f"/proc/{process}/fd").iterdir()
    }
    tables = (path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*"))
    rows = [line.split() for table in tables for line in table]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert listening == [f"0100007F:{bridge.port:04X}"]

    with socket.create_connection(("127.0.0.1", bridge.port), PATIENCE) as stranger:
        stranger.recv(128)
        stranger.sendall(b"not Etherbone" * 100)
        with pytest.raises(ConnectionResetError):
            stranger.recv(128)
    assert client.regs.ctrl_scratch.read() == 0x12345678


def test_the_bridge_ends_with_openocd(bridge, client):
    os.kill(openocd_of(bridge), signal.SIGKILL)
    with pytest.raises(ConnectionResetError):
        client.regs.ctrl_scratch.read()
    assert bridge.wait(PATIENCE) == 1
    assert b"error: OpenOCD has stopped" in bridge.stderr.read()


def test_a_silent_openocd_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(openocd, "ANSWER_SECONDS", 0.5)
    cable = Cable(tmp_path, lambda _: b"")
    with closing(cable), pytest.raises(litenpu.Error, match="OpenOCD has not answered"):
        JtagBone(str(cable.adapter))


@pytest.mark.parametrize("level", [b"0", b"1"])
def test_an_open_chain_is_named(tmp_path, cli, level):
    with closing(Cable(tmp_path, lambda letters: level * letters.count(b"R"))):
        assert "every FMC card" in cli("bridge --port 0").complaint


def test_a_fabric_without_the_bridge_is_named(board, cli):
    board.mishaps = [(8, b"!")] * 1000  # Held in reset.
    try:
        outcome = cli("bridge --port 0 --jtag-adapter", board.adapter)
    finally:
        board.mishaps = []
    assert "the xc7z045 has no JTAG bridge running" in outcome.complaint


def test_wrong_options_are_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli(f"bridge --port {taken.getsockname()[1]}").complaint
    assert "absent.cfg" in cli("bridge --port 0 --jtag-adapter absent.cfg").err
    for options, cause in {
        "--jtag-khz 0": "would drop every command",
        "--uart-baudrate 9600": "needs --uart-port",
        "--uart-port absent --jtag-khz 1000": "do not go with",
        "--uart-port absent": "cannot open absent",
    }.items():
        assert cause in cli(f"bridge --port 0 {options}").complaint


def test_load_reads_the_id_and_sends_the_bitstream(board):
    def bitstream(part):
        texts = {b"a": b"zc706\0", b"b": part + b"\0", b"c": b"date\0", b"d": b"time\0"}
        fields = b"".join(key + struct.pack(">H", len(text)) + text for key, text in texts.items())
        path = board.folder / "zc706.bit"
        path.write_bytes(bytes(13) + fields + b"e" + struct.pack(">I", 4096) + bytes(4096))
        return path

    clocks = board.clocks
    jtag.load(bitstream(b"7z045ffg900"))
    with pytest.raises(litenpu.Error, match="the board has an xc7z045"):
        jtag.load(bitstream(b"7z100ffg900"))
    assert board.clocks - clocks > 8 * 4096
