"""Imports Darknet models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx

from litenpu.errors import Error, about
from litenpu.importers import limits
from litenpu.importers.builder import Builder
from litenpu.importers.darknet.cfg import Section, parse
from litenpu.importers.darknet.layers import Layers
from litenpu.importers.darknet.weights import Weights
from litenpu.ir import ort
from litenpu.ir.model import Model
from litenpu.ir.model_io import Interface
from litenpu.ir.numbers import Pair
from litenpu.vision.heads import HeadKind
from litenpu.vision.preprocessing import Preprocessing

LETTERBOX_GREY = 128


def load(path: Path, size: Pair | None = None) -> Model:
    """A `.cfg`, with the `.weights` of the same name beside it."""
    # Comments come in any encoding; all that counts is ASCII.
    text = limits.read_model(path, limits.TEXT_BYTES).decode("utf-8-sig", errors="replace")
    weights = Weights(path.with_suffix(".weights"))
    with about(str(path)):
        return build(path.stem, parse(text), weights, size)


def build(name: str, sections: Sequence[Section], weights: Weights, size: Pair | None) -> Model:
    net, *rest = sections
    with about(f"[net] at line {net.line}"):
        height, width = size or (net.integer("height"), net.integer("width"))
        builder = Builder("image", (net.integer("channels"), height, width))
        resize = "letterbox" if net.flag("letter_box") else "stretch"
    if not rest:
        raise Error("there are no layers")
    layers = Layers(builder, weights)
    for index, section in enumerate(rest):
        with about(f"layer {index}, [{section.kind}] at line {section.line}"):
            layers.append(section)
    weights.check_size()
    network = builder.finish(layers.outputs or [builder.computed(layers.last)])
    interface = Interface.of_maps(network.shapes, network.input, network.outputs)
    return Model(
        name=name,
        network=network,
        interface=_with_softmax(interface)
        if layers.head.kind is HeadKind.CLASSIFIER
        else interface,
        preprocessing=Preprocessing(resize=resize, fill=LETTERBOX_GREY),
        head=layers.head,
    )


def _with_softmax(interface: Interface) -> Interface:
    node = onnx.helper.make_node("Softmax", interface.outputs, ["softmax"], axis=1)
    tail = ort.model([node], node.input, node.output).SerializeToString()
    return replace(interface, outputs=("softmax",), tail=tail, tail_nodes=("softmax (Softmax)",))
