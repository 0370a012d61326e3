"""Writes each layer's commands, batch by batch: parameters, rows in, convolution, rows out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, product

from litenpu.commands import Convolve, parameter_words
from litenpu.config import Config
from litenpu.scheduler import lanes
from litenpu.scheduler.layers import Box, Layer, Map, Pass, batches
from litenpu.scheduler.residency import Residency
from litenpu.scheduler.stream import Span
from litenpu.scheduler.tiling import Tiler, Tiling, aligned
from litenpu.scheduler.transfers import Buffer, Transfers


def resident_buffer(residency: Residency, owner: Map) -> Buffer:
    box = Box(range(owner.planes), range(owner.height), range(owner.width))
    return Buffer(owner, box, residency.places[owner].start, owner.pitch)


class LayerEmitter:
    """Batches' buffers take turns in the workspace that begins at `start`."""

    def __init__(
        self, transfers: Transfers, residency: Residency, tiler: Tiler, tiling: Tiling, start: int
    ) -> None:
        self.transfers, self.residency, self.tiler, self.tiling = (
            transfers,
            residency,
            tiler,
            tiling,
        )
        self.config, self.layer = tiler.config, tiler.layer
        self._source_starts = cycle([start + n * tiling.source_size for n in range(tiling.sources)])
        start += tiling.sources * tiling.source_size
        self._target_starts = cycle([start + n * tiling.target_size for n in range(tiling.targets)])
        self._held: Box | None = None
        self._sources: list[Buffer] = []

    def emit(self) -> None:
        tiling, whole = self.tiling, self.layer.whole
        across = list(
            product(batches(whole.rows, tiling.rows), batches(whole.columns, tiling.columns))
        )
        for row_batch, (rows, columns) in enumerate(across):
            for channel_batch, planes in enumerate(batches(whole.planes, tiling.planes)):
                self.transfers.stream.labels |= {
                    "row_batch": row_batch % 256,
                    "channel_batch": channel_batch % 256,
                    "first_rows": row_batch == 0,
                    "last_rows": row_batch == len(across) - 1,
                }
                self._batch(Box(planes, rows, columns))

    def _batch(self, box: Box) -> None:
        layer, owner = self.layer, self.layer.target.map
        if self.tiler.stored:
            pitch = self.tiler.pitch(owner, len(box.rows), len(box.columns))
            target = Buffer(owner, layer.target.absolute(box), next(self._target_starts), pitch)
        else:
            target = resident_buffer(self.residency, owner)
        for one in filter(None, (one.within(box) for one in layer.passes)):
            if self.tiling.taps:
                self._split(one, target, self.tiling.taps)
                continue
            for piece in self._pieces(one, box):
                self._convolve(piece, layer.reach(box), target)
        if self.tiler.stored:
            self.transfers.store(target)

    def _pieces(self, one: Pass, box: Box) -> list[Pass]:
        """A command has one step between planes, which the terms of a sum may not share."""
        heights = {
            planes.map.height if planes.map in self.residency.places else len(box.rows)
            for planes in self.layer.sources
        }
        if len(heights) == 1:
            return [one]
        singles = (one.within(box._replace(planes=plane)) for plane in batches(one.planes, 1))
        return list(filter(None, singles))

    def _split(self, one: Pass, target: Buffer, taps: tuple[int, int, int]) -> None:
        counts = (one.in_planes, one.y.kernel, one.x.kernel)
        shares = list(
            product(*(batches(range(n), size) for n, size in zip(counts, taps, strict=True)))
        )
        for group in self._groups(one):
            for at, share in enumerate(shares):
                piece = group.partial(Box(*share))
                reach = replace(self.layer, passes=[piece]).reach(piece.cover)
                self._convolve(piece, reach, target, resume=at > 0, suspend=at < len(shares) - 1)

    def _groups(self, one: Pass) -> Iterator[Pass]:
        """The pieces of a single row that take one group each."""
        arrangement = lanes.arrange(self.config, one, 0, 0)
        for columns in batches(one.x.cover, arrangement.lanes * one.x.step):
            yield replace(one, x=one.x.within(columns))

    def _stage_sources(self, reach: Box) -> list[Buffer]:
        if reach != self._held:
            self._held, self._sources = reach, []
            start = next(self._source_starts)
            for planes in self.layer.sources:
                if planes.map in self.residency.places:
                    self._sources.append(resident_buffer(self.residency, planes.map))
                    continue
                columns = aligned(self.config, planes.map, reach.columns)
                box = planes.absolute(reach._replace(columns=columns))
                buffer = Buffer(
                    planes.map,
                    box,
                    start,
                    self.tiler.pitch(planes.map, len(box.rows), len(columns)),
                )
                self._sources.append(buffer)
                if reach.volume:
                    self.transfers.load(buffer)
                    start += len(box.planes) * buffer.plane_step
        return self._sources

    def _convolve(
        self, one: Pass, reach: Box, target: Buffer, resume: bool = False, suspend: bool = False
    ) -> None:
        layer, transfers = self.layer, self.transfers
        weight_fields, reads = self._stage_weights(one)
        if one.table is not None:
            reads.append(transfers.table(one.table))
        sources = self._stage_sources(reach)
        reads += [b.span(p.absolute(reach)) for b, p in zip(sources, layer.sources, strict=True)]
        command = _command(self.config, layer, one, sources, target)
        command = replace(command, resume=resume, suspend=suspend, **weight_fields)
        transfers.stream.add(command, reads, [target.span(layer.target.absolute(one.cover))])

    def _stage_weights(self, one: Pass) -> tuple[dict[str, int], list[Span]]:
        config, transfers, gate = self.config, self.transfers, self.layer.gate
        names = ("out_plane", "pool_x", "in_plane", "tap_y", "tap_x")
        if gate:
            # Parameters loaded long ago could be overwritten by the gate that goes with them.
            transfers.forget_weights()
            held = transfers.weights(one.parameters.tobytes())
            gated = transfers.gate(gate, one.planes)
            spans = transfers.weight_spans(gated)
            fields = {"weights": gated.start, "weight_out_plane": config.beat_vectors}
        else:
            held = transfers.weights(one.parameters.tobytes() + one.weights.tobytes())
            spans = []
            header = len(one.planes) * parameter_words(config) * config.channels
            fields = {"weights": held.start + header}
            for axis, name in enumerate(names):
                if one.weights.shape[axis] > 1:
                    fields[f"weight_{name}"] = math.prod(one.weights.shape[axis + 1 : -1])
        fields["parameters"] = held.start
        wrapped = {name: value % config.weight_vectors for name, value in fields.items()}
        return wrapped, spans + transfers.weight_spans(held)


def _command(
    config: Config, layer: Layer, one: Pass, sources: list[Buffer], target: Buffer
) -> Convolve:
    """All of a pass's command but its weights."""
    y, x, source, owner = one.y, one.x, sources[0], layer.sources[0].map
    # A stride that is never taken may be too large for its field.
    y, x = (axis if axis.size > 1 else replace(axis, stride=1) for axis in (y, x))
    groups, used, span = lanes.arrange(config, one, source.pitch, target.pitch)
    down, right = divmod(used, span)
    firsts = [
        buffer.position(planes.range.start + one.source_plane, -y.padding, -x.padding)
        for buffer, planes in zip(sources, layer.sources, strict=True)
    ]
    source_row, target_row = y.stride * source.pitch, y.step * target.pitch
    return Convolve(
        lanes=used,
        depthwise=one.depthwise,
        maximum=one.maximum,
        table=one.table is not None,
        pool_width=x.pool,
        pool_height=y.pool,
        kernel_width=x.kernel,
        kernel_height=y.kernel,
        in_planes=one.in_planes,
        out_planes=len(one.planes),
        groups=groups,
        in_width=owner.width,
        in_height=owner.height,
        left=-x.padding,
        top=-y.padding,
        x_span=span * x.stride,
        x_end=x.size * x.stride,
        y_end=y.size * y.stride,
        x_tap=x.dilation,
        y_tap=y.dilation,
        x_pool=x.pool_step,
        y_pool=y.pool_step,
        x_column=x.stride,
        x_group=right * x.stride,
        y_group=down * y.stride,
        y_wrap=y.stride,
        source=firsts[0],
        source_tap_x=x.dilation,
        source_tap_y=y.dilation * source.pitch + firsts[-1] - firsts[0],
        source_in_plane=source.plane_step,
        source_pool_x=x.pool_step,
        source_pool_y=y.pool_step * source.pitch,
        source_out_plane=one.source_step * source.plane_step,
        source_column=x.stride,
        source_group=down * source_row + right * x.stride,
        source_wrap=source_row - span * x.stride,
        target=target.position(layer.target.range.start + one.planes.start, y.origin, x.origin),
        target_out_plane=target.plane_step,
        target_column=x.step,
        target_group=down * target_row + right * x.step,
        target_wrap=target_row - span * x.step,
    )
