"""ONNX tensors as views of maps.

Reshaping or transposing a view moves no data. When an operator needs its values in some order,
`realise` finds the operators, usually none, that put them so.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from math import prod

import numpy as np

from litenpu.importers.builder import Builder, Window
from litenpu.ir.float_graph import Shape
from litenpu.ir.model_io import CHANNELS_FIRST, CHANNELS_LAST
from litenpu.ir.numbers import Int32, Pair
from litenpu.ir.resampling import Taps


@dataclass(frozen=True, eq=False)
class View:
    tensor: str
    index: Int32
    """For each element, its position in the flattened map. Each position occurs once."""
    quantisation: tuple[float, int] | None = None
    """Set on integers that QuantizeLinear made; the map holds the real values they stand for."""


@lru_cache(maxsize=8)
def positions(shape: Shape) -> Int32:
    index = np.arange(prod(shape), dtype=np.int32).reshape(shape)
    index.flags.writeable = False
    return index


def map_shape(dims: tuple[int, ...], axes: tuple[int, ...] = CHANNELS_FIRST) -> Shape:
    """The map that a tensor of `dims` is by itself. A tensor of two axes is a map of one row."""
    sides = list(dims[1:] if len(dims) > 1 and dims[0] == 1 else dims) or [1]
    if axes == CHANNELS_LAST:
        return sides[-1], prod(sides[:-2]), prod(sides[-2:-1])
    if len(sides) < 3:
        return sides[0], 1, prod(sides[1:])
    return prod(sides[:-2]), sides[-2], sides[-1]


def view_of(builder: Builder, tensor: str, dims: tuple[int, ...], axes: tuple[int, ...]) -> View:
    return View(tensor, positions(builder.shapes[tensor]).transpose(axes).reshape(dims))


def axes_of(builder: Builder, view: View) -> tuple[int, ...] | None:
    """The transposition of its map that the view reshapes, if it is one."""
    index, flat = positions(builder.shapes[view.tensor]), view.index.ravel()
    orders = (CHANNELS_FIRST, CHANNELS_LAST, *permutations(range(3)))
    return next((o for o in orders if np.array_equal(index.transpose(o).ravel(), flat)), None)


def arranged(
    builder: Builder, name: str, view: View, axes: tuple[int, ...], shape: Shape | None = None
) -> str | None:
    """The map that holds the view with its channels first or last."""
    return realise(builder, name, view.tensor, _as_map(view, axes, shape))


def unfolded(builder: Builder, name: str, view: View) -> View | None:
    """For a view that spreads its map's channels over blocks of pixels: that of the larger map."""
    for axes in (CHANNELS_FIRST, CHANNELS_LAST):
        wanted = _as_map(view, axes)
        block = _block_of(builder.shapes[view.tensor], wanted)
        if block and min(block) > 1 and (tensor := realise(builder, name, view.tensor, wanted)):
            larger = view_of(builder, tensor, view.index.shape, axes)
            return replace(larger, quantisation=view.quantisation)
    return None


def _as_map(view: View, axes: tuple[int, ...], shape: Shape | None = None) -> Int32:
    shape = shape or map_shape(view.index.shape, axes)
    return view.index.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))


def settled(builder: Builder, name: str, loose: View) -> View | None:
    """A view that leaves out or repeats positions, as a proper view of a new map."""
    if block := _block(builder, name, loose):
        return block
    dims = loose.index.shape
    candidates = [(axes, map_shape(dims, axes)) for axes in (CHANNELS_FIRST, CHANNELS_LAST)]
    # Tiling spells an upsampling with further axes, which belong to the rows or to the columns.
    channels = builder.shapes[loose.tensor][0]
    for split in range(2, len(dims) - 1) if len(dims) > 4 else ():
        if dims[-1] == channels:
            candidates.insert(
                0, (CHANNELS_LAST, (channels, prod(dims[:split]), prod(dims[split:-1])))
            )
        if dims[1] == channels:
            sides = prod(dims[2 : split + 1]), prod(dims[split + 1 :])
            candidates.insert(0, (CHANNELS_FIRST, (dims[0] * channels, *sides)))
    for axes, shape in candidates:
        if tensor := arranged(builder, name, loose, axes, shape):
            return view_of(builder, tensor, dims, axes)
    return None


def _block(builder: Builder, name: str, loose: View) -> View | None:
    """For a view of some channels, rows and columns, each value once and in any order."""
    shape = builder.shapes[loose.tensor]
    taken = np.zeros(prod(shape), bool)
    taken[loose.index] = True
    sides = [taken.reshape(shape).any(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    wanted = positions(shape)[np.ix_(*sides)]
    if not wanted.size == np.count_nonzero(taken) == loose.index.size:
        return None
    tensor = realise(builder, name, loose.tensor, wanted)
    return View(tensor, (taken.cumsum(dtype=np.int32) - 1)[loose.index]) if tensor else None


def spread(builder: Builder, view: View, values: np.ndarray) -> np.ndarray:
    """`values`, which broadcast against the view, laid out as its map."""
    placed = np.empty(view.index.size, values.dtype)
    placed[view.index] = np.broadcast_to(values, view.index.shape)
    return placed.reshape(builder.shapes[view.tensor])


def per_channel(builder: Builder, view: View, values: np.ndarray) -> np.ndarray | None:
    """The one value that each channel of the map meets in `values`, if it meets only one."""
    if values.size == 1:
        return np.full(builder.shapes[view.tensor][0], values.item(), values.dtype)
    placed = spread(builder, view, values)
    same = np.array_equal(placed, np.broadcast_to(placed[:, :1, :1], placed.shape), equal_nan=True)
    return placed[:, 0, 0].copy() if same else None


def realise(builder: Builder, name: str, tensor: str, wanted: Int32) -> str | None:
    """The map whose values lie at the positions `wanted` of `tensor`, if operators can make it."""
    shape = builder.shapes[tensor]
    if wanted.shape == shape and np.array_equal(wanted, positions(shape)):
        return tensor
    channels, tops, lefts = np.unravel_index(wanted[:, 0, 0], shape)
    rows = wanted[0, :, 0] // shape[2] % shape[1] - tops[0]
    columns = wanted[0, 0, :] % shape[2] - lefts[0]
    if not np.array_equal(wanted, wanted[:, :1, :1] + rows[:, None] * shape[2] + columns):
        return _from_depth(builder, name, tensor, wanted)
    down, across = _progression(rows), _progression(columns)
    if not down or not across:
        if np.ptp(tops) or np.ptp(lefts):
            return None
        taps = Taps.at(tops[0] + rows), Taps.at(lefts[0] + columns)
        return builder.resample(name, builder.gather(name, tensor, channels), *taps)
    ends = tops.max() + rows[-1], lefts.max() + columns[-1]
    if ends[0] >= shape[1] or ends[1] >= shape[2]:
        return None
    stride, factor = (down[0], across[0]), (down[1], across[1])
    window = Window(
        (int(np.ptp(tops)) + 1, int(np.ptp(lefts)) + 1),
        stride,
        before=(-int(tops.min()), -int(lefts.min())),
        after=(int(ends[0]) + 1 - shape[1], int(ends[1]) + 1 - shape[2]),
    )
    if window.kernel == (1, 1):
        picked = builder.reframe(name, builder.gather(name, tensor, channels), window)
    else:
        places = (channels, tops - tops.min(), lefts - lefts.min())
        picked = builder.pick(name, tensor, window, places)
    repeated = builder.upsample(name, picked, factor)
    surplus = np.subtract(wanted.shape[1:], builder.shapes[repeated][1:]).tolist()
    return builder.reframe(name, repeated, Window(after=(surplus[0], surplus[1])))


def _from_depth(builder: Builder, name: str, tensor: str, wanted: Int32) -> str | None:
    shape = builder.shapes[tensor]
    if not (block := _block_of(shape, wanted)):
        return None
    channels = wanted[:, : block[0], : block[1]].ravel() // prod(shape[1:])
    return builder.depth_to_space(name, builder.gather(f"{name}#order", tensor, channels), block)


def _block_of(shape: Shape, wanted: Int32) -> Pair | None:
    """The block of `wanted` that each pixel of a map of `shape` fills with its channels, if any."""
    _, height, width = shape
    if wanted.shape[1] % height or wanted.shape[2] % width:
        return None
    blocks = wanted.reshape(len(wanted), height, -1, width, wanted.shape[2] // width)
    starts = blocks[:, :1, :, :1] // (height * width) * (height * width)
    same = np.array_equal(blocks, starts + positions((1, height, width))[:, :, None, :, None])
    return (blocks.shape[2], blocks.shape[4]) if same else None


def _progression(offsets: Int32) -> tuple[int, int] | None:
    """The step and the repeats of 0, …, 0, step, …, step, 2 × step, …"""
    repeats = int(np.count_nonzero(offsets == 0))
    step = int(offsets[repeats]) if repeats < len(offsets) else 1
    regular = step > 0 and np.array_equal(offsets, np.arange(len(offsets)) // repeats * step)
    return (step, repeats) if regular else None
