"""The compute unit: joins the stages of the convolution pipeline and keeps them in step."""

from migen import Cat, Signal

from litenpu import timing
from litenpu.config import Config
from litenpu.cores.buffers.position import new_accesses
from litenpu.cores.buffers.weight_buffer import WeightBuffer
from litenpu.cores.control.decoder import Fields
from litenpu.cores.conv.activation import Activation
from litenpu.cores.conv.drain import Drain
from litenpu.cores.conv.mac_array import MacArray
from litenpu.cores.conv.output_scale import OutputScale
from litenpu.cores.conv.padding import Padding
from litenpu.cores.conv.parameters import ParameterRing
from litenpu.cores.conv.pool import Pool
from litenpu.cores.conv.requantiser import Requantiser
from litenpu.cores.conv.taps import Taps
from litenpu.cores.conv.window import Window
from litenpu.cores.lib.block import place
from litenpu.cores.lib.pipeline import Pipeline, Write, signals, split


class Engine(Pipeline):
    """Runs one convolution, a tap a cycle. It never stalls. Cycle 0 is the one that issues a tap.

    Ports:
      in   command       Convolve               steady
      in   start         1                      any
      in   weight_write  Write                  any
      in   table_write   Write                  any
      out  tap_valid     1                      0
      out  reads         pixels × Access        at.line_buffer
      in   vectors       pixels × vector        after.line_buffer              What `reads` found.
      out  will_write    1                      at.shared_port - WRITE_NOTICE
             Claims the shared port.
      out  writes        drain_pixels × Access  at.shared_port
             In turns; see `Drain`.
      out  results       drain_pixels × vector  at.shared_port                 With `writes`.
      out  done          1                      convolve_done                  After the last tap.
    """

    def __init__(
        self,
        config: Config,
        command: Fields,
        start: Signal,
        weight_write: Write,
        table_write: Write,
    ) -> None:
        self.tap_valid = Signal()
        self.reads = new_accesses(config, config.pixels)
        self.vectors = signals(config.pixels, 8 * config.channels)
        self.will_write = Signal()
        self.writes = new_accesses(config, config.drain_pixels)
        self.results = signals(config.drain_pixels, 8 * config.channels)
        self.done = Signal()

        # # #

        at, planes = timing.arrivals(config), config.clock_ratio
        # A constant 0 at the single rate, so that synthesis drops all logic for pairs.
        paired = self.wire(command.paired & (planes > 1))
        command = Fields(**(vars(command) | {"paired": paired}))

        # Addresses and controls.
        self.taps = taps = Taps(config, command, start)
        flags = taps.flags
        self.window = window = Window(
            config, command, start, taps.new_plane, flags.group_last, taps.offset
        )
        self.drain = drain = Drain(config, command, flags, window.writes)
        self.drive(self.tap_valid, flags.valid)
        self.drive(self.reads, window.reads)
        self.drive(self.will_write, drain.will_write)
        self.drive(self.writes, drain.writes)
        self.drive(self.done, drain.done)

        # Weights and parameters.
        address = self.align(taps.weight_address, timing.WEIGHT_ADDRESS, timing.weight_read(config))
        self.weights = weights = WeightBuffer(config, weight_write, address, command.depthwise)
        self.ring = ParameterRing(
            config,
            taps.header_first,
            weights.word,
            paired,
            drain.plane_leaves,
            drain.partner_leaves,
        )
        parameters = self.ring.output

        # From the line buffer to the accumulators, in every lane.
        inside = [self.align(read.valid, at.line_buffer, at.padding) for read in self.reads]
        self.padding = Padding(self.vectors, inside, Cat(channel.pad for channel in parameters))
        self.array = MacArray(
            config,
            diagonals=weights.diagonals,
            vectors=self.padding.output,
            valid=self.delay(flags.valid, at.multipliers),
            first=self.delay(flags.sum_first & ~command.resume, at.multipliers),
            maximum=self.register(command.maximum),
        )

        # From there to the results, in half as many lanes.
        activation_controls = {
            "use_table": command.table,
            "curve": command.curve,
            "write": table_write,
        }
        pool_controls = {"valid": drain.pool_valid, "first": drain.pool_first, "paired": paired}
        for lane, result in enumerate(self.results):
            sums = self._sums_by_turn(config, lane)
            values = place(
                self, Requantiser, config.packed, turn=drain.turn, sums=sums, parameters=parameters
            )
            values = place(self, Activation, config, values=values, **activation_controls)
            values = place(self, OutputScale, values=values, parameters=parameters)
            self.drive(result, place(self, Pool, planes, values=values, **pool_controls))

    def _sums_by_turn(self, config: Config, lane: int) -> list[list[Signal]]:
        """What the requantiser of `lane` takes in each of the `Drain`'s turns."""
        late_lane = lane + config.drain_pixels
        if late_lane >= config.pixels:
            late_lane = lane  # The second half is one lane short, and this result is not written.
        early_planes = split(self.array.sums[lane], config.channels)
        late_planes = split(self.array.sums[late_lane], config.channels)
        turns = []
        for early, late in zip(early_planes, late_planes, strict=True):
            turns += [early, late]
        return turns
