"""`litenpu sim` as users run it, and the `remote` backend against its bridge."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import zlib
from contextlib import closing
from itertools import product

import pytest

from litenpu.device.backend import Mode
from litenpu.errors import Error
from litenpu.remote import RemoteBackend, RemoteLink
from litenpu.sim.build import build
from support.bridge import bridged
from support.socs import SYSTEMS, assert_exact, noise, tiny_program
from support.user import SCRIPT, blocks, invoke, read_until

SIM = [SCRIPT, "sim", "--config", "small"]


@pytest.fixture(scope="module", autouse=True)
def csr_csv():
    return build(SYSTEMS["small"]).csr_csv


def piped(lines, *options, cwd=None):
    return subprocess.run([*SIM, *options], input=lines, capture_output=True, cwd=cwd, timeout=900)


def test_piped_lines_run_in_order_as_files_really_hold_them():
    lines = [f"mem_write 0x40000000 {value}" for value in range(1, 20)]
    text = "\ufeff" + "\r\n".join([*lines, "", "  mem_read\t0x40000000 4"])
    result = piped(text.encode())
    assert result.returncode == 0
    assert b"0x40000000  13 00 00 00" in result.stdout
    assert not re.search(rb"not found|\x1b|\r", result.stdout)


@pytest.mark.parametrize("line", [b"x" * 63, b"help 1 2 3 4 5 6 7 8 9", "hélp".encode()])
def test_a_line_that_the_bios_cannot_take_is_refused(line):
    result = piped(line)
    assert result.returncode == 1 and b"the BIOS takes lines" in result.stderr


def test_a_preloaded_program_runs(tmp_path):
    tiny_program().save(tmp_path / "tiny.npu")
    result = piped(b"npu_run\nnpu_regs\n", "--program", tmp_path / "tiny.npu")
    assert re.search(rb"array_cycles +0x\w+ [1-9]", result.stdout)
    result = piped(b"", "--program", tmp_path / "tiny.npu", "--config", "xc7z100")
    assert result.returncode == 1 and b"pixels is 14, not 2" in result.stderr


def test_a_model_is_preloaded_by_name():
    assert b"program        fc-392x32" in piped(b"npu_info\n", "--model", "fc-392x32").stdout


def test_a_terminal_takes_keys_and_pasted_lines():
    keyboard, terminal = os.openpty()
    with subprocess.Popen(SIM, stdin=terminal, stdout=terminal) as sim:
        try:
            read_until(keyboard, rb"litex.*> ")
            os.write(keyboard, b"npu_selft")
            read_until(keyboard, rb"npu_selft")
            os.write(keyboard, b"\t\n" + b"mem_write 0x40000000 0x11\n" * 12 + b"ident\n")
            assert b"not found" not in read_until(keyboard, rb"(?s)PASS.*LiteNPU small")[0]
            # A line typed while a command runs, whose own command is long silent.
            os.write(keyboard, b"crc 0x40000000 2048\n")
            read_until(keyboard, rb"2048\r*\n")
            os.write(keyboard, b"crc 0x40000000 4096\n")
            read_until(keyboard, rb"(?s)4096.*CRC32: %08x" % zlib.crc32(b"\x11" + bytes(4095)))
            os.write(keyboard, b"\x04")
            assert sim.wait(60) == 0
        finally:
            sim.kill()
            os.close(keyboard)
            os.close(terminal)


def test_a_waveform_is_written(tmp_path):
    (tmp_path / "sim.fst").touch(0o600)
    assert piped(b"", "--trace", cwd=tmp_path).returncode == 0
    assert (tmp_path / "sim.fst").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "sim.fst").stat().st_size > 100_000
    assert b"must end in .fst" in piped(b"", "--trace", "model.npu", cwd=tmp_path).stderr


def test_the_bridge_serves_python_and_litex_cli_beside_the_console(tmp_path):
    program = tiny_program()
    with bridged(tmp_path) as (sim, port):
        with closing(RemoteBackend(program, port=port, csr_csv=tmp_path / "csr.csv")) as backend:
            for seed, mode in [(0, Mode.QUEUE), (1, Mode.STEP), (0, Mode.QUEUE)]:
                frame = backend.run(noise(program, seed), mode)
                assert_exact(program, noise(program, seed), frame)
        os.write(sim.stdin.fileno(), b"npu_regs\n")
        assert int(read_until(sim.stdout.fileno(), rb"\ncycles +\w+ (\d+)\n")[1]) == frame.cycles

        litex_cli = [sys.executable, "-m", "litex.tools.litex_client", "--port", str(port)]
        registers = subprocess.check_output([*litex_cli, "--regs"], cwd=tmp_path, timeout=120)
        assert b"%#010x npu_cycles\n" % frame.cycles in registers

        second = piped(b"", "--bridge", "--port", str(port), cwd=tmp_path)
        assert b"cannot listen on port" in second.stderr


def test_the_remote_backend_takes_the_socs_own_size_and_clock(tmp_path, capfd):
    with bridged(tmp_path) as (_, port):
        board = tmp_path / "board.csv"
        board.write_text((tmp_path / "csr.csv").read_text().replace(",200000000,", ",75000000,"))
        remote = "--backend=remote", f"--port={port}", f"--csr-csv={board}"
        heading, row, note = invoke(capfd, "bench fc-392x32", *remote).out.splitlines()
        other = invoke(capfd, "bench fc-392x32 --config xc7z045", *remote)
        layers = invoke(capfd, "profile fc-392x32 --json --out", tmp_path, *remote).objects
    cycles, time, _, exact = row.replace(",", "").split()[2:6]
    assert (time, exact) == (f"{int(cycles) / 75e3:.3f}", "yes")
    assert "75 MHz" in note and "target" not in heading
    assert "--config small" in other.complaint
    events = json.loads((tmp_path / "fc-392x32-timeline.json").read_text())["traceEvents"]
    end = max(event["ts"] + event["dur"] for event in events if event["ph"] == "X")
    assert end == pytest.approx(sum(layer["cycles"] for layer in layers) / 75, rel=0.01)


def test_a_remote_socs_memory_steers_the_schedule(tmp_path, capfd):
    tiny_program().save(tmp_path / "tiny.npu")
    with bridged(tmp_path) as (_, port):
        own = (tmp_path / "csr.csv").read_text()
        (tmp_path / "slow.csv").write_text(own.replace("100_beats,175,", "100_beats,1300,"))
        estimates = []
        models = [("fc-392x32",), ("fc-392x32", "--config=small"), (tmp_path / "tiny.npu",)]
        for csv, model in product(("csr.csv", "slow.csv"), models):
            remote = "--backend=remote", f"--port={port}", f"--csr-csv={tmp_path / csv}"
            row = invoke(capfd, "bench", *model, *remote).out.splitlines()[1]
            estimates.append(int(row.split()[-1].replace(",", "")))
    assert all(slow > 2 * quick for quick, slow in zip(estimates[:3], estimates[3:], strict=True))


def test_the_examples_of_the_page_run(tmp_path, capsys):
    program = tiny_program()
    with bridged(tmp_path) as (_, port):
        given = {"program": program, "values": noise(program, 0), "port": port}
        for example in blocks("simulation.md", "python"):
            exec(example, given | {"csr_csv": tmp_path / "csr.csv"})
    assert re.search(r"(?s)\(11, 7, 9\).*COMPUTE.*PASS", capsys.readouterr().out)


def test_a_killed_simulator_takes_its_server_along_and_the_link_fails(tmp_path):
    with (
        bridged(tmp_path, stdin=subprocess.DEVNULL) as (sim, port),
        RemoteLink(port=port, csr_csv=tmp_path / "csr.csv") as link,
    ):
        link.write(0x200000, bytes(range(256)) * 5)
        assert link.read(0x200001, 1278) == (bytes(range(256)) * 5)[1:-1]
        sim.send_signal(signal.SIGKILL)
        sim.wait()
        with pytest.raises(Error, match="is dead"):
            link.get("pixels")


def test_a_silent_server_is_an_error_and_not_zeros(csr_csv):
    def greet():
        connections.append(server.accept()[0])
        connections[0].sendall(b"CommUART")

    connections = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, daemon=True).start()
        link = RemoteLink("127.0.0.1", server.getsockname()[1], csr_csv, timeout=1)
        with pytest.raises(Error, match="no answer"):
            link.get("status")
        with pytest.raises(Error, match="is closed"):
            link.get("status")
        connections[0].close()


def test_an_absent_server_and_a_wrong_map_are_named(csr_csv, tmp_path):
    foreign = csr_csv.read_text().replace("npu_", "gpu_")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        with pytest.raises(Error, match="cannot reach litex_server"):
            RemoteLink("127.0.0.1", port, csr_csv)
        for text, message in [("a,b\n", "is not a csr"), (foreign, "without the accelerator")]:
            (tmp_path / "other.csv").write_text(text)
            with pytest.raises(Error, match=message):
                RemoteLink("127.0.0.1", port, tmp_path / "other.csv")


def test_the_map_of_a_board_is_never_replaced(tmp_path):
    (tmp_path / "csr.csv").write_text("a board's")
    assert b"--csr-csv" in piped(b"", "--bridge", "--port", "0", cwd=tmp_path).stderr
    assert (tmp_path / "csr.csv").read_text() == "a board's"
