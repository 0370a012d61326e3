"""Several programs on one SoC, from the BIOS and from C."""

import re
import subprocess
from importlib.resources import files
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from litenpu.bundle import Bundle, layout, read_report
from litenpu.bundle.directory import DIRECTORY_BYTES, Directory, Place
from litenpu.bundle.loaded import Loaded
from litenpu.commands import Region
from litenpu.device.memory_map import FIRMWARE, PROGRAMS_ADDRESS, Span
from litenpu.errors import Error
from litenpu.firmware.headers import headers, reserved_files
from litenpu.ir.reference import evaluate
from litenpu.sequencer import Sequencer
from support.application import run_application
from support.socs import SMALL, noise, other_program, tiny_program
from support.user import SCRIPT

DRAM = 0x40000000


def assert_wrote(soc, program, base, values):
    wanted = evaluate(program.graph, values)
    for name, place in program.schedule.outputs.items():
        found = place.unpack(soc.read(base + place.offset, place.size))
        np.testing.assert_array_equal(found, wanted[name])


def listing(soc):
    return [line.split()[-1] for line in soc.type("npu_list").strip().splitlines()]


def test_the_bios_runs_the_hosts_programs_in_any_order(soc):
    tiny, other = (Loaded(soc.link(), each()) for each in (tiny_program, other_program))
    assert listing(soc) == ["other", "tiny"]
    turns = [(tiny, "npu_run"), (other, "npu_frame"), (tiny, "npu_frame"), (other, "npu_step all")]
    for seed, (loaded, line) in enumerate(turns):
        program, bases = loaded.program, loaded.bundle.bases
        soc.write(bases[Region.INPUT], program.schedule.input.pack(noise(program, seed)))
        chosen = program.name if seed < 2 else f"{DRAM + loaded.bundle.address:#x}"
        assert soc.type(f"npu_select {chosen}").startswith(f"{program.name} is at")
        assert "Error" not in soc.type(line)
        assert_wrote(soc, program, bases[Region.OUTPUT], noise(program, seed))

    assert "no program is called third" in soc.type("npu_select third")
    assert soc.type("npu_remove other").strip() == ""
    assert listing(soc) == ["tiny"]
    soc.type("npu_remove all")
    assert "no program is loaded" in soc.type("npu_run")
    assert soc.link().get("owner") == 0


@pytest.mark.parametrize("at", [0x1004, 0x800000], ids=["copied", "in place"])
def test_a_host_finds_and_keeps_clear_of_what_the_bios_added(soc, at):
    tiny = Loaded(soc.link(), tiny_program())
    soc.write(at, Bundle(other_program()).image)
    wanted = at if at > PROGRAMS_ADDRESS else tiny.bundle.end
    for _ in range(2):
        assert soc.type(f"npu_add {DRAM + at:#x}").strip() == f"other is at {DRAM + wanted:#x}"
    assert listing(soc) == ["other", "tiny"]
    assert Loaded(soc.link(), other_program()).bundle.address == wanted
    tiny.check_unchanged()


def test_a_bundle_on_the_firmwares_own_data_is_refused(soc):
    soc.write(FIRMWARE.base - 1024, Bundle(tiny_program()).image)
    for command in ("npu_add", "npu_select"):
        assert "reserves" in soc.type(f"{command} {DRAM + FIRMWARE.base - 1024:#x}")


@pytest.mark.parametrize(("trusted", "cause"), [(True, "no program"), (False, "its weights")])
def test_the_bios_notices_a_program_that_has_been_overwritten(soc, trusted, cause):
    loaded = Loaded(soc.link(), tiny_program(), trusted)
    soc.type("npu_frame")
    soc.write(loaded.bundle.address if trusted else loaded.bundle.bases[Region.WEIGHTS], bytes(64))
    soc.type("npu_frame")
    with pytest.raises(Error, match=cause):
        read_report(loaded.program, soc.read)
    assert "Error" in soc.type("npu_list")


def test_the_bioss_steps_outlast_other_settings(soc):
    loaded, values = Loaded(soc.link(), tiny_program()), noise(tiny_program(), 0)
    loaded.write_input(values)
    soc.type("npu_step")
    soc.link().set("input_base", loaded.bundle.queue_address)
    assert "S_FINISH" in soc.type("npu_step all")
    assert_wrote(soc, loaded.program, loaded.bundle.bases[Region.OUTPUT], values)


def test_the_bioss_steps_notice_a_hosts_run_between_them(soc):
    other = Sequencer(soc.link(), other_program())
    Loaded(soc.link(), tiny_program())
    soc.type("npu_step")
    other.run(noise(other.program, 0))
    assert "another run has spoilt this frame" in soc.type("npu_step")


def test_an_application_runs_two_programs(soc, tmp_path):
    tiny, values = tiny_program(), noise(tiny_program(), 0)
    Loaded(soc.link(), tiny)
    soc.write(0x70000, tiny.schedule.input.pack(values))
    soc.write(0x80000, Bundle(other_program()).image)
    printed = run_application(soc, tmp_path, Path(__file__).with_name("several.c"))
    frames = re.findall(r"(\w+) wrote at (\d+)", printed)
    assert [name for name, _ in frames] == ["tiny", "other", "tiny"]
    for name, address in frames:
        assert_wrote(soc, tiny if name == "tiny" else other_program(), int(address), values)
    assert "has been overwritten or removed" in printed
    # The application has ended, and a host gets its turn and spares the buffer.
    assert Loaded(soc.link(), other_program()).bundle.address > int(frames[2][1])


def test_an_application_that_outgrows_its_part_of_dram_does_not_link(soc, tmp_path, capfd):
    source = "const char big[2 << 20] = {1};\nint main(int at) { return big[at]; }\n"
    (tmp_path / "main.c").write_text(source)
    with pytest.raises(subprocess.CalledProcessError):
        run_application(soc, tmp_path, tmp_path / "main.c")
    assert "runs into DRAM" in capfd.readouterr().err


def test_litenpu_sim_preloads_several(tmp_path):
    options = []
    for program in (tiny_program(), other_program()):
        program.save(tmp_path / f"{program.name}.npu")
        options += ["--program", tmp_path / f"{program.name}.npu"]
    typed = "npu_list\nnpu_select tiny\nnpu_info\n"
    shown = subprocess.check_output([SCRIPT, "sim", *options], input=typed, text=True)
    assert re.search(
        r"(?s)\* 0x\w+ +\d+ bytes  other\n  0x40230000 .* tiny\n.*program +tiny", shown
    )


@pytest.mark.parametrize("largest", [1 << 16, 12 << 20], ids=["full list", "full memory"])
def test_c_and_python_hand_out_the_same_places(tmp_path, largest):
    memory, reserved = 32 << 20, [Span(0xC00000, 0x800000), Span(0x240010, 100)]
    (tmp_path / "generated").mkdir()
    for name, text in (headers(SMALL) | reserved_files(reserved)).items():
        (tmp_path / "generated" / name).write_text(text)
    firmware = files("litenpu.firmware")
    command = ["gcc", "-Wall", "-Werror", "-fsanitize=address,undefined", "-I.", f"-I{firmware}"]
    command += [f"-DMEMORY_BYTES={memory}", Path(__file__).with_name("places.c")]
    subprocess.run([*command, firmware / "directory.c", "-o", "places"], cwd=tmp_path, check=True)
    sizes = np.random.default_rng(0).integers(1, largest // 64, 200) * 64
    wishes = [
        (size // 8, 1) if at % 50 == 9 else (size, 0) for at, size in enumerate(sizes.tolist())
    ]
    answers = subprocess.check_output(tmp_path / "places", input=np.array(wishes, "<u4").tobytes())

    ours, longest = Directory(bytes(DIRECTORY_BYTES), memory, reserved), 0
    for tag, (size, buffer) in enumerate(wishes):
        answer = answers[tag * (4 + DIRECTORY_BYTES) :][: 4 + DIRECTORY_BYTES]
        address = ours.find_room(size)
        assert int.from_bytes(answer[:4], "little") == (address or 0)
        if address:
            ours.put_first(Place(address, size, tag, bool(buffer)))
            ours.places += [ours.places.pop(0)] if buffer else []
        assert answer[4:].startswith(bytes(ours))
        spans = [Span(0, PROGRAMS_ADDRESS), *reserved, *(place.span for place in ours.places)]
        assert not any(one.overlaps(other) for one, other in combinations(spans, 2))
        longest = max(longest, len(ours.places))
    assert sum(place.buffer for place in ours.places) == 4
    assert (longest == layout.MAX_PLACES) == (largest < 1 << 20)
