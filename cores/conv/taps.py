"""The loops of a convolution command."""

from itertools import pairwise

from migen import If, Signal

from litenpu.commands import parameter_words
from litenpu.config import Config
from litenpu.cores.buffers.loops import Loops
from litenpu.cores.control.decoder import Fields
from litenpu.cores.lib.pipeline import Pipeline, any_of


class Taps(Pipeline):
    """After `start`, issues a tap in every cycle in which `valid` is high.

    The flags describe the tap of the same cycle. Each output plane begins with cycles of `header`,
    in which its channel parameters are read. Throughput: a tap a cycle, but a sum at most every
    other cycle, since a group leaves the array in two halves. A pair of planes has two headers.
    """

    def __init__(self, config: Config, command: Fields, start: Signal) -> None:
        self.valid = valid = Signal()
        counts = {
            "tap_x": command.kernel_width,
            "tap_y": command.kernel_height,
            "in_plane": command.in_planes,
            "pool_x": command.pool_width,
            "pool_y": command.pool_height,
            "group": command.groups,
            "out_plane": command.out_planes,
        }
        self.loops = loops = Loops(counts, start, valid)
        self.sum_last = self.wire(valid & loops.ends["in_plane"])
        self.group_last = self.wire(valid & loops.ends["pool_y"])
        self.plane_last = self.wire(valid & loops.ends["group"])
        self.command_last = self.wire(valid & loops.ends["out_plane"])

        self.sum_first = Signal(reset=1)
        self.pool_first = Signal(reset=1)
        self.sync += [
            If(valid, self.sum_first.eq(self.sum_last)),
            If(self.sum_last, self.pool_first.eq(self.group_last)),
        ]

        headers = [Signal() for _ in range(parameter_words(config))]
        self.header, self.header_first = any_of(headers), headers[0]
        resting, another = Signal(), Signal()
        begins = self.wire(start | self.plane_last & ~loops.last["out_plane"])
        single_tap = self.register(
            (command.kernel_width == 0) & (command.kernel_height == 0) & (command.in_planes == 0)
        )
        going_on = valid & ~loops.ends["group"]
        self.sync += [
            headers[0].eq(begins | headers[-1] & another),
            another.eq(command.paired & (begins | another & ~headers[-1])),
            *(later.eq(earlier) for earlier, later in pairwise(headers)),
            resting.eq(going_on & single_tap),
            valid.eq(headers[-1] & ~another | resting | going_on & ~single_tap),
        ]
