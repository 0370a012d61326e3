"""The hazard check accepts what the scheduler makes, and refuses each kind of damage."""

from dataclasses import replace

import numpy as np
import pytest

from litenpu.commands import Opcode, Region
from litenpu.config import CONFIGS
from litenpu.scheduler import hazards, make_schedule
from support.random_graphs import Builder

CONFIG = replace(CONFIGS["small"], bank_depth=256, weight_depth=64)
WAITS = ("after_loads", "after_computes", "after_stores")


@pytest.fixture
def program(monkeypatch):
    """The arguments of `check` for a network that passes through memory in batches."""
    builder = Builder(np.random.default_rng(0), (16, 30, 30))
    window = {"kernel": (3, 3), "size": (30, 30), "padding": (1, 1)}
    first = builder.conv("input", 24, **window)
    graph = builder.graph(builder.add(first, builder.conv(first, 24, **window)))
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(hazards, "check", lambda *arguments: calls.append(arguments))
        make_schedule(graph, CONFIG)
    hazards.check(*calls[0])
    return calls[0]


def check_with(program, index, **changes):
    config, commands, intents, sizes = program
    commands = [*commands[:index], replace(commands[index], **changes), *commands[index + 1 :]]
    hazards.check(config, commands, intents, sizes)


def first(program, opcode):
    return next((n, one) for n, one in enumerate(program[1]) if one.opcode == opcode)


@pytest.mark.parametrize(
    ("opcode", "wait"),
    [
        (Opcode.CONV, "after_loads"),
        (Opcode.CONV, "after_stores"),
        (Opcode.STORE, "after_computes"),
        (Opcode.LOAD_MAP, "after_computes"),
        (Opcode.LOAD_MAP, "after_stores"),
    ],
)
def test_missing_waits(program, opcode, wait):
    config, commands, intents, sizes = program
    commands = [replace(one, **{wait: 0}) if one.opcode == opcode else one for one in commands]
    with pytest.raises(hazards.Hazard, match=r"does not wait|may overwrite"):
        hazards.check(config, commands, intents, sizes)


@pytest.mark.parametrize(
    ("opcode", "changes", "message"),
    [
        (Opcode.CONV, {"after_stores": 1}, "waits for a later command"),
        (Opcode.CONV, {"source_column": CONFIG.banks}, "two lanes to one bank"),
        (Opcode.CONV, {"weights": 400}, "before it is written"),
        (Opcode.LOAD_WEIGHTS, {"beats": 257}, "more than the weight buffer holds"),
        (Opcode.LOAD_MAP, {"rows": 1}, "reads the line buffer before it is written"),
        (Opcode.LOAD_MAP, {"offset": 1 << 20}, "leaves the region input"),
        (Opcode.STORE, {"region": Region.INPUT}, "writes to input"),
        (Opcode.STORE, {"width": 1, "beats": 1}, "reads scratch before it is written"),
    ],
)
def test_wrong_fields(program, opcode, changes, message):
    with pytest.raises(hazards.Hazard, match=message):
        check_with(program, first(program, opcode)[0], **changes)


def test_convolution_in_place(program):
    index, _ = first(program, Opcode.CONV)
    with pytest.raises(hazards.Hazard, match="while it reads it"):
        check_with(program, index, target=first(program, Opcode.LOAD_MAP)[1].position)


def test_data_overwritten_in_good_order_but_too_soon(program):
    """Without any overlap there is no race, yet the second load replaces what is still needed."""
    config, commands, intents, sizes = program
    loads = [n for n, one in enumerate(commands) if one.opcode == Opcode.LOAD_WEIGHTS]
    commands = list(commands)
    commands[loads[1]] = replace(commands[loads[1]], weights=commands[loads[0]].weights)
    for moved in (commands, intents := list(intents)):
        moved.insert(loads[0] + 1, moved.pop(loads[1]))
    counts = [0, 0, 0]
    for index, one in enumerate(commands):
        commands[index] = replace(one, **dict(zip(WAITS, counts, strict=True)))
        counts[one.unit] += 1
    with pytest.raises(hazards.Hazard, match="after it is overwritten"):
        hazards.check(config, commands, intents, sizes)
