"""The fields of a convolution command that say where its lanes read and write."""

from dataclasses import replace

from litenpu.commands import Convolve
from litenpu.config import Config
from litenpu.scheduler import lanes
from litenpu.scheduler.layers import Layer, Pairs, Pass
from litenpu.scheduler.transfers import Buffer


def convolve(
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
    two_planes = one.pairs is Pairs.PLANES
    return Convolve(
        lanes=used,
        depthwise=one.depthwise and not one.pairs,
        maximum=one.maximum,
        table=one.table is not None,
        curve=one.curve,
        pool_width=x.pool,
        pool_height=y.pool,
        kernel_width=x.kernel,
        kernel_height=y.kernel,
        in_planes=one.in_planes,
        out_planes=one.steps,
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
        target_out_plane=target.plane_step * (1 + two_planes),
        target_column=x.step,
        target_group=down * target_row + right * x.step,
        target_wrap=target_row - span * x.step,
        paired=bool(one.pairs),
        target_pair=target.plane_step if two_planes else one.partner_column,
    )
