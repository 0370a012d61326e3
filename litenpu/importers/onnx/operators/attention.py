"""Attention: matrix products of two maps, and softmax.

Keys become channels and queries stay pixels, so the softmax between the products is over channels.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from litenpu.importers.onnx.context import BEFORE_WEIGHTS, Step
from litenpu.importers.onnx.rules import Need, Trailing, lowers
from litenpu.importers.onnx.views import View
from litenpu.ir.numbers import Int32

ATTENTION = Need("for two maps, a sum over the channels of both, or over the pixels of one")
OVER_CHANNELS = Need("an axis that is a map's channels, or the keys of attention")


class _Table(NamedTuple):
    """Entry (i, j) is a map's value in `channels[i]` at `pixels[j]`. It has all the pixels."""

    channels: Int32
    pixels: Int32


@lowers("Softmax", OVER_CHANNELS, BEFORE_WEIGHTS, trailing=Trailing.HOST)
def softmax(step: Step) -> View:
    """A maximum, a sum and tables for each head."""
    BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node))
    view, builder = step.view(), step.builder
    rows, pixels = _softmax_rows(step, view.index), _pixels(step, view)
    channels, places = np.divmod(rows, pixels)
    ordered = np.sort(channels, axis=1)
    _, examples, which = np.unique(ordered[:, 0], return_index=True, return_inverse=True)
    heads = ordered[examples]
    OVER_CHANNELS.check((places == places[:, :1]).all() and np.array_equal(ordered, heads[which]))
    source = builder.gather(f"{step.name}#heads", view.tensor, heads.ravel())
    channels, places = np.divmod(view.index, pixels)
    index = np.argsort(heads.ravel())[channels] * pixels + places
    return View(builder.softmax(step.name, source, len(heads)), index.astype(np.int32))


def product_of_maps(step: Step) -> View:
    """A MatMul. The rows of its result are pixels, or else its columns are."""
    BEFORE_WEIGHTS.check(step.lowering.precedes_weights(step.node))
    first, second = step.view(0), step.view(1)
    ATTENTION.check(min(first.index.ndim, second.index.ndim) > 1)

    def stacked(view: View, index: Int32) -> View:
        whole = np.broadcast_to(index, (*step.shape[:-2], *index.shape[-2:]))
        return View(view.tensor, whole.reshape(-1, *index.shape[-2:]))

    operands = stacked(first, first.index.swapaxes(-1, -2)), stacked(second, second.index)
    for flipped in (True, False) if _rows_are_keys(step) else (False, True):
        if result := _product(step, operands[flipped], operands[not flipped]):
            index = result.index if flipped else result.index.swapaxes(1, 2)
            return View(result.tensor, index.reshape(step.shape))
    return ATTENTION.given(None)


def _product(step: Step, source: View, matrix: View) -> View | None:
    """[head, output, pixel], of `source` [head, term, pixel] and `matrix` [head, term, output]."""
    builder, (heads, terms, outputs) = step.builder, matrix.index.shape
    if not (table := _table(step, source)):
        return None
    channels, over_pixels = table.channels, False
    if weights := _table(step, matrix):
        order = weights.pixels
    elif weights := _table(step, View(matrix.tensor, matrix.index.swapaxes(1, 2))):
        channels = channels.reshape(heads, terms)[:, np.argsort(weights.pixels)].ravel()
        order, over_pixels = np.arange(outputs, dtype=np.int32), True
    else:
        return None
    tensor = builder.matrix_product(
        step.name,
        builder.gather(f"{step.name}#source", source.tensor, channels),
        builder.gather(f"{step.name}#matrix", matrix.tensor, weights.channels),
        heads,
        over_pixels,
    )
    results = np.add.outer(np.arange(heads) * outputs, order)
    return View(tensor, np.add.outer(results * len(table.pixels), table.pixels).astype(np.int32))


def _table(step: Step, view: View) -> _Table | None:
    count = _pixels(step, view)
    channels, pixels = np.divmod(view.index.reshape(-1, view.index.shape[-1]), count)
    regular = (channels == channels[:, :1]).all() and (pixels == pixels[0]).all()
    return _Table(channels[:, 0], pixels[0]) if regular and len(pixels[0]) == count else None


def _pixels(step: Step, view: View) -> int:
    return prod(step.builder.shapes[view.tensor][1:])


def _softmax_rows(step: Step, values: np.ndarray) -> np.ndarray:
    """A row for each sum of the step's Softmax. Before opset 13, that takes all later axes too."""
    if step.graph.opset < 13:
        return values.reshape(prod(values.shape[: step.attribute("axis", 1)]), -1)
    axis = step.attribute("axis", -1)
    return np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])


def _rows_are_keys(step: Step) -> bool:
    """Whether a Softmax further on sums over the rows of the product."""
    graph, node = step.graph, step.node
    rows = np.broadcast_to(np.arange(step.shape[-2], dtype=np.int32)[:, None], step.shape)
    while readers := graph.readers[node.outputs[0]]:
        reader = Step(step.lowering, node := readers[0])
        if node.kind == "Softmax":
            return bool(np.ptp(_softmax_rows(reader, rows)[0]))
        shape = graph.shape(node.outputs[0])
        if len(graph.variables(node)) > 1 or shape is None or prod(shape) != rows.size:
            break
        moves = node.kind == "Transpose"
        rows = rows.transpose(reader.attribute("perm")) if moves else rows.reshape(shape)
    return False
