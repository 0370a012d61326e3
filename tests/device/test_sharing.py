"""Several programs and several users on one SoC, from Python."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

import litenpu
from litenpu.bundle import Bundle
from litenpu.bundle.loaded import Loaded
from litenpu.commands import Region
from litenpu.device.backend import Mode
from litenpu.device.link import Link
from litenpu.device.memory_map import DIRECTORY_ADDRESS, PROGRAMS_ADDRESS, Span
from litenpu.errors import Error
from litenpu.registers import CPU_OWNER, Control
from litenpu.remote import RemoteBackend, RemoteLink
from litenpu.sequencer import Sequencer
from litenpu.sim.build import build
from support.bridge import bridged
from support.links import Wire, wired
from support.socs import SYSTEMS, assert_exact, noise, other_program, tiny_program
from support.user import ROOT

CLIENT = """
import sys
from litenpu.remote import RemoteBackend
from support import socs

program, first = getattr(socs, sys.argv[1])(), int(sys.argv[2])
backend = RemoteBackend(program, port=int(sys.argv[3]))
print(flush=True)
input()
for seed in range(first, first + 3):
    socs.assert_exact(program, socs.noise(program, seed), backend.run(socs.noise(program, seed)))
"""


@pytest.fixture
def uploads(monkeypatch):
    """The addresses to which a bundle has been written."""
    seen = []
    for link in (Link, *Link.__subclasses__()):
        if write := vars(link).get("write"):

            def noting(self, address, data, write=write):
                if data.startswith(b"NPUB"):
                    seen.append(address)
                write(self, address, data)

            monkeypatch.setattr(link, "write", noting)
    return seen


def check_run(sequencer, seed=0, mode=Mode.QUEUE):
    values = noise(sequencer.program, seed)
    assert_exact(sequencer.program, values, sequencer.run(values, mode))


def with_map(soc, **regions):
    """A link whose csr.csv has these regions too."""
    base = soc.machine.map.memory.base
    spans = {name: Span(base + start, size) for name, (start, size) in regions.items()}
    link = soc.link()
    link.map = replace(link.map, regions=link.map.regions | spans)
    return link


def test_programs_run_in_any_order_with_one_upload_each(soc, uploads):
    first, second = Sequencer(soc.link(), tiny_program()), Sequencer(soc.link(), other_program())
    for seed, sequencer in enumerate([first, second, second, first]):
        check_run(sequencer, seed, list(Mode)[seed // 2])
    check_run(Sequencer(wired(soc), other_program()))
    assert uploads == [PROGRAMS_ADDRESS, first.bundle.end]


@pytest.mark.parametrize("part", ["header", "commands", "weights", "directory"])
def test_an_overwritten_program_is_loaded_again(soc, uploads, part):
    sequencer = Sequencer(wired(soc), tiny_program())
    bundle = sequencer.bundle
    at = {
        "header": bundle.address,
        "commands": bundle.queue_address,
        "weights": bundle.bases[Region.WEIGHTS] + 200,
        "directory": DIRECTORY_ADDRESS + 12,
    }[part]
    soc.write(at, bytes(byte ^ 0x40 for byte in soc.read(at, 4)))
    check_run(sequencer)
    assert len(uploads) == 2


def test_programs_outlast_a_reset_and_the_bioss_memory_test(soc, uploads):
    source = (files("litex.soc") / "software/libbase/memtest.h").read_text()
    tested = eval(re.search(r"#define MEMTEST_DATA_SIZE (.*)", source)[1])
    sequencer = Sequencer(soc.link(), tiny_program())
    soc.type("reboot")
    soc.write(0, np.random.default_rng(0).bytes(tested))
    assert "cycles in queue mode" in soc.type("npu_run")
    check_run(sequencer)
    assert len(uploads) == 1
    soc.write(0, np.random.default_rng(1).bytes(2 * PROGRAMS_ADDRESS))  # As at power-up.
    check_run(sequencer)
    assert len(uploads) == 2


def test_programs_that_do_not_fit_together_replace_each_other(soc, uploads):
    room = max(Bundle(each()).size for each in (tiny_program, other_program))
    start = PROGRAMS_ADDRESS + 4096
    link = with_map(soc, before=(PROGRAMS_ADDRESS, 4096), after=(start + room, 1 << 28))
    soc.write(start - 64, guard := b"\xa5" * (room + 128))
    first, second = Sequencer(link, tiny_program()), Sequencer(link, other_program())
    check_run(first)
    check_run(second)
    assert uploads == [start] * 4
    assert soc.read(start - 64, 64) + soc.read(start + room, 64) == guard[:128]
    with pytest.raises(Error, match="tiny was overwritten"):
        first.outputs()
    with pytest.raises(Error, match="in one piece"):
        Sequencer(with_map(soc, before=(PROGRAMS_ADDRESS, 8192)), tiny_program())


def test_another_users_outputs_never_pass_for_ones_own(soc):
    mine, theirs = (Sequencer(soc.link(), tiny_program()) for _ in range(2))
    check_run(mine, 0)
    check_run(theirs, 1)
    with pytest.raises(Error, match="input of tiny was overwritten"):
        mine.outputs()


@pytest.mark.parametrize("intruder", ["npu_selftest", "npu_reset", "reboot"])
def test_steps_notice_what_came_between_them(soc, intruder):
    steps = Sequencer(soc.link(), tiny_program()).steps(noise(tiny_program(), 0))
    next(steps)
    assert "Error" not in soc.type(intruder)
    with pytest.raises(Error, match="disturbed"):
        next(steps)


@pytest.mark.parametrize(
    ("register", "value"), [("npu_control", Control.START), ("npu_output_base", 0x240000)]
)
def test_a_tool_that_takes_no_turn_is_noticed(soc, register, value):
    link, tool = wired(soc), Wire(soc.machine)
    sequencer = Sequencer(link, tiny_program())

    def intrude(address, _):
        if address == link.map.register("npu_control"):
            tool.write(link.map.register(register), [value])

    link.bus.before_write = intrude
    with pytest.raises(Error, match="disturbed"):
        sequencer.run(noise(tiny_program(), 0))


def test_the_bios_keeps_away_during_a_hosts_turn_until_a_reset(soc):
    link = soc.link()
    Loaded(link, tiny_program())
    with pytest.raises(Error, match="taken over"), link.turn():
        for line in ("npu_run", "npu_step", "npu_soak", "npu_selftest", "npu_remove all"):
            assert "a host is using the accelerator" in soc.type(line)
        assert link.get("starts") == 0
        soc.type("npu_reset")
        assert "cycles" in soc.type("npu_run")


def test_a_dead_hosts_turn_is_taken_over_and_the_cpus_is_not(soc, impatient):
    link = soc.link()
    link.set("owner", 777)
    check_run(sequencer := Sequencer(link, tiny_program()))
    link.set("owner", CPU_OWNER)
    with pytest.raises(Error, match="CPU keeps the accelerator"):
        check_run(sequencer)
    assert link.get("owner") == CPU_OWNER


def test_a_long_turn_shows_signs_of_life(soc, monkeypatch):
    monkeypatch.setattr("litenpu.device.turn.RENEW_SECONDS", 0.2)
    link, owners = soc.link(), []
    with link.turn():
        for _ in range(3):
            owners.append(link.get("owner"))
            time.sleep(0.21)
    assert owners[0] != owners[1] != owners[2]


def test_remote_sessions_and_processes_share_one_soc(tmp_path, uploads, monkeypatch):
    build(SYSTEMS["small"])
    monkeypatch.chdir(tmp_path)
    with bridged(tmp_path) as (_, port):
        programs = tiny_program(), other_program()
        sessions = [litenpu.Session(program, "remote", port=port) for program in programs]
        for program, session in zip(programs, sessions, strict=True):
            values = program.dequantise({program.graph.input: noise(program, 0)})
            x = program.interface.input.from_map(*values.values())
            with session, litenpu.Session(program, "reference") as reference:
                np.testing.assert_equal(session.run(x).outputs, reference.run(x).outputs)
        assert len(uploads) == 2

        clients = [
            subprocess.Popen(
                [sys.executable, "-c", CLIENT, name, str(3 * index), str(port)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
            )
            for index, name in enumerate(["tiny_program", "tiny_program", "other_program"])
        ]
        for client in clients:
            client.stdout.readline()
        for client in clients:
            client.stdin.write(b"\n")
            client.stdin.flush()
        for client in clients:
            client.communicate(timeout=600)
        assert [client.returncode for client in clients] == [0, 0, 0]


def test_ctrl_c_ends_a_remote_hosts_turn(tmp_path, monkeypatch):
    build(SYSTEMS["small"])
    monkeypatch.chdir(tmp_path)
    with bridged(tmp_path) as (_, port):
        with RemoteLink(port=port) as link, pytest.raises(KeyboardInterrupt), link.turn():
            link.bus.receive_packet = lambda *_: signal.raise_signal(signal.SIGINT)
            link.get("status")
        with RemoteLink(port=port) as link:
            assert link.get("owner") == 0


def test_the_remote_backend_plans_for_the_socs_own_memory(tmp_path, monkeypatch):
    build(SYSTEMS["small"])
    planned = []
    monkeypatch.setattr("litenpu.remote.Sequencer", lambda _, one: planned.append(one.config))
    program = tiny_program()
    with bridged(tmp_path) as (_, port):
        slow = tmp_path / "slow.csv"
        slow.write_text((tmp_path / "csr.csv").read_text().replace("beats,175,", "beats,1300,"))
        for cycles in (None, 1.75):
            config = replace(program.config, beat_cycles=cycles)
            RemoteBackend(replace(program, config=config), port=port, csr_csv=slow).close()
    assert [config.beat_cycles for config in planned] == [13, 1.75]
