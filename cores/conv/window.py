"""The window: for each lane of a group, where its tap lies and where its result goes."""

from typing import NamedTuple

from migen import If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.loops import Loops
from litenpu.cores.buffers.position import Access, Position
from litenpu.cores.control.decoder import Fields
from litenpu.cores.conv.taps import Taps
from litenpu.cores.lib.block import place
from litenpu.cores.lib.pipeline import Pipeline, Value

COORDINATE_BITS = 17


class Point(NamedTuple):
    """An output pixel, or the step from one to another."""

    x: Value
    y: Value
    source: Position
    target: Position


class Bounds(NamedTuple):
    x_end: Value
    y_end: Value
    in_width: Value
    in_height: Value


class Walk(Pipeline):
    """`output` goes to `origin` on `rewind`, and on `advance` by `step`, or `wrapped` at a row end.

    Latency: LATENCY. Throughput: a step a cycle.
    """

    LATENCY = 3

    def __init__(
        self,
        config: Config,
        origin: Point,
        step: Point,
        wrapped: Point,
        rewind: Value,
        advance: Value,
    ) -> None:
        x = Signal(COORDINATE_BITS - 1, reset_less=True)
        next_row_x = self.wire(x + wrapped.x, COORDINATE_BITS)
        same_row = next_row_x[-1]
        self.sync += If(rewind, x.eq(origin.x)).Elif(
            advance, x.eq(Mux(same_row, x + step.x, next_row_x))
        )

        # The rest follows two cycles behind, so that the choice of step is not in its path.
        stayed = self.register(same_row)
        rewind, advance = self.delay(rewind, 2), self.delay(advance, 2)

        def follow(first: Value, plain: Value, at_wrap: Value, bits: int, bank: bool) -> Signal:
            value = Signal(bits, reset_less=True)
            chosen = self.register(Mux(stayed, plain, at_wrap), bits)
            following = value + chosen
            if bank:
                short = [self.register(one - config.banks, bits + 1) for one in (plain, at_wrap)]
                short_step = self.register(Mux(stayed, *short))
                following = position.next_bank(self, value, chosen, short_step)
            self.sync += If(rewind, value.eq(first)).Elif(advance, value.eq(following))
            return value

        def follow_position(*points: Position) -> Position:
            return Position(*map(follow, *points, position.widths(config), (True, False)))

        self.output = Point(
            self.delay(x, 2),
            follow(origin.y, step.y, wrapped.y, COORDINATE_BITS - 1, bank=False),
            follow_position(origin.source, step.source, wrapped.source),
            follow_position(origin.target, step.target, wrapped.target),
        )


class WindowLane(Pipeline):
    """One lane. It keeps `origin` on `capture`, walks from it, and adds each `tap`'s offsets.

    `output` is the lane's read and its write, two cycles after `tap`.
    """

    def __init__(
        self,
        config: Config,
        origin: Point,
        capture: Signal,
        step: Point,
        wrapped: Point,
        rewind: Signal,
        advance: Signal,
        used: Signal,
        tap: Point,
        bounds: Bounds,
    ) -> None:
        def keep(value: Value) -> Value:
            if isinstance(value, tuple):
                return type(value)(*map(keep, value))
            kept = Signal.like(value, reset_less=True)
            self.sync += If(capture, kept.eq(value))
            return kept

        self.walk = Walk(
            config, keep(origin), step, wrapped, self.register(rewind), self.register(advance)
        )
        here = self.walk.output
        alive = self.register(used & (here.x < bounds.x_end) & (here.y < bounds.y_end))
        # Left of or above the map, these wrap round to large numbers.
        x = self.register(here.x + tap.x, COORDINATE_BITS)
        y = self.register(here.y + tap.y, COORDINATE_BITS)
        inside = self.register(alive & (x < bounds.in_width) & (y < bounds.in_height))
        self.output = [
            Access(inside, position.add(self, config, here.source, tap.source)),
            Access(self.register(alive), position.add(self, config, here.target, tap.target)),
        ]


class Window(Pipeline):
    """Steps through a convolution: any kernel, stride and dilation, with groups across row ends.

    Ports: `start` and a steady `command` in. Out: `taps`, and LATENCY cycles after each tap,
    `reads` and `writes` for every lane. A read is valid if its tap lies inside the map.
    Throughput: a tap a cycle, after a set-up of one cycle for each lane.
    """

    LATENCY = Loops.LATENCY + 2

    def __init__(self, config: Config, command: Fields, start: Signal) -> None:
        def with_wrap(step: Point) -> Point:
            return Point(
                self.register(step.x - command.x_span, COORDINATE_BITS),
                self.register(step.y + command.y_wrap, COORDINATE_BITS - 1),
                position.add(self, config, step.source, command.source_wrap),
                position.add(self, config, step.target, command.target_wrap),
            )

        zero = position.constant(config, 0)
        column = Point(command.x_column, 0, command.source_column, command.target_column)
        group = Point(command.x_group, command.y_group, command.source_group, command.target_group)
        self.origins = Walk(config, Point(0, 0, zero, zero), column, with_wrap(column), start, 1)
        captures = [self.delay(start, Walk.LATENCY)]
        for _ in range(config.pixels - 1):
            captures.append(self.register(captures[-1]))

        # A lane sees a rewind this long after the tap that causes it, so the taps can start early.
        lag = Loops.LATENCY - Walk.LATENCY
        ready = self.delay(start, Walk.LATENCY + config.pixels - 1 - lag)
        self.taps = taps = Taps(config, command, ready)
        loops = taps.loops
        tap = Point(
            loops.linear(COORDINATE_BITS, command.left, tap_x=command.x_tap, pool_x=command.x_pool),
            loops.linear(COORDINATE_BITS, command.top, tap_y=command.y_tap, pool_y=command.y_pool),
            loops.position(
                config,
                command.source,
                tap_x=command.source_tap_x,
                tap_y=command.source_tap_y,
                in_plane=command.source_in_plane,
                pool_x=command.source_pool_x,
                pool_y=command.source_pool_y,
                out_plane=command.source_out_plane,
            ),
            loops.position(config, command.target, out_plane=command.target_out_plane),
        )
        shared = {
            "origin": self.origins.output,
            "step": group,
            "wrapped": with_wrap(group),
            "rewind": self.delay(ready | taps.plane_last, lag),
            "advance": self.delay(taps.group_last, lag),
            "tap": tap,
            "bounds": Bounds(command.x_end, command.y_end, command.in_width, command.in_height),
        }
        self.reads: list[Access] = []
        self.writes: list[Access] = []
        for lane, capture in enumerate(captures):
            used = self.register(command.lanes >= lane)
            read, write = place(self, WindowLane, config, capture=capture, used=used, **shared)
            self.reads.append(read)
            self.writes.append(write)
