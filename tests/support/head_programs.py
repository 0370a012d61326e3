"""Programs that are nothing but a head on random outputs, with no commands."""

from dataclasses import replace

import numpy as np

from litenpu.bundle import Bundle
from litenpu.commands import Region
from litenpu.ir.int8_graph import Graph, Tensor
from litenpu.ir.model_io import Interface
from litenpu.program import Program
from litenpu.scheduler.result import Placement, Schedule
from litenpu.util.integers import round_up
from litenpu.vision.heads import Channels, Grid, Head, HeadKind, anchor_grids
from support.socs import SMALL

ANCHORS = [(20.0, 30.0), (55.5, 41.0)]
LEVELS = [((7, 13), (8.0, 8.0)), ((5, 7), (104 / 7, 11.2))]
"""Each map's height and width, and its stride."""


def head_and_shapes(kind, classes=3):
    if kind in (HeadKind.NONE, HeadKind.CLASSIFIER):
        logits = Channels("logits", 2) if kind is HeadKind.CLASSIFIER else None
        shape = (classes + 2, 1, 1) if logits else (classes, 3, 5)
        return Head(kind=kind, classes=classes, logits=logits), {"logits": shape}
    grids, shapes = [], {}
    bins = 16 if kind is HeadKind.YOLOV8 else 1
    for level, (size, stride) in enumerate(LEVELS):
        if kind in (HeadKind.YOLOV2, HeadKind.YOLOV3, HeadKind.YOLOV5):
            shapes[f"map{level}"] = (len(ANCHORS) * (5 + classes), *size)
            scale_xy = 2.0 if kind is HeadKind.YOLOV5 else 1.05
            grids += anchor_grids(f"map{level}", ANCHORS, classes, stride, scale_xy)
            continue
        widths = {"box": 4 * bins, "classes": classes, "objectness": int(bins == 1)}
        shapes |= {f"{part}{level}": (width, *size) for part, width in widths.items() if width}
        parts = {part: Channels(f"{part}{level}") if n else None for part, n in widths.items()}
        grids.append(Grid(**parts, stride=stride))
    return Head(kind=kind, classes=classes, grids=tuple(grids), bins=bins), shapes


def head_program(kind, rng, classes=3, labels=(), **thresholds):
    """The program, and stored values for its outputs. Every channel has a scale of its own."""
    head, shapes = head_and_shapes(kind, classes)
    outputs = tuple(shapes)
    shapes["input"] = (3, 8, 8)
    tensors = {
        name: Tensor(
            shape,
            rng.uniform(0.015, 0.025, shape[0]).astype(np.float32),
            rng.integers(-20, 20, shape[0], np.int8),
        )
        for name, shape in shapes.items()
    }
    program = Program(
        name=kind.name,
        config=SMALL,
        graph=Graph(tensors, (), "input", outputs),
        interface=Interface.of_maps(shapes, "input", outputs),
        macs=0,
        head=replace(head, **thresholds),
        labels=labels,
    )
    stored = {name: rng.integers(-128, 128, shapes[name], np.int8) for name in outputs}
    return without_commands(program), stored


def without_commands(program):
    """Give `program` a schedule that only places its tensors, and has some weights to check."""
    depth, offset, places = program.config.channels, 0, {}
    for name in (program.graph.input, *program.graph.outputs):
        shape = program.graph.tensors[name].shape
        row_bytes = round_up(shape[2] * depth, 64)
        places[name] = Placement(
            Region.OUTPUT, offset, shape, depth, row_bytes, row_bytes * shape[1]
        )
        offset += places[name].size
    first = places.pop(program.graph.input)
    vars(program)["schedule"] = Schedule(
        program.config, b"", bytes(range(256)), first, places, offset, 0, ("layer",), 0
    )
    return program


def memory_with(program, stored):
    """The bundle and its buffers, with `stored` in the first output buffer."""
    bundle = Bundle(program)
    memory = bytearray(bundle.image.ljust(bundle.size, b"\0"))
    for name, place in program.schedule.outputs.items():
        start = bundle.bases[Region.OUTPUT] - bundle.address + place.offset
        memory[start : start + place.size] = place.pack(stored[name])
    return memory
