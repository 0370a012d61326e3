"""The compute unit: joins the stages of the convolution pipeline and keeps them in step."""

from migen import Cat, If, Mux, Signal

from litenpu.config import Config
from litenpu.cores import position
from litenpu.cores.activation import ActivationTable
from litenpu.cores.block import copies, place, sharp_delay
from litenpu.cores.decoder import Fields
from litenpu.cores.line_buffer import LineBuffer
from litenpu.cores.loops import Loops
from litenpu.cores.mac_array import MacArray
from litenpu.cores.padding import Padding
from litenpu.cores.parameters import ParameterRing, Parameters
from litenpu.cores.pipeline import Pipeline, Value, split
from litenpu.cores.pool import Pool
from litenpu.cores.position import Access
from litenpu.cores.requantiser import Requantiser
from litenpu.cores.weight_buffer import WeightBuffer, Write
from litenpu.cores.window import Window

AT_PADDING = Window.LATENCY + LineBuffer.LATENCY
AT_ARRAY = AT_PADDING + Padding.LATENCY
AT_WEIGHTS = AT_ARRAY - MacArray.WEIGHT_LEAD
AT_WORD = AT_WEIGHTS - 1


class Engine(Pipeline):
    """Runs one `Convolve` command, from `start` to `done`. It never stalls.

    Ports: `reads` to the line buffer, answered in `vectors`; `writes` and `results` to it,
    which `will_write` announces `notice` cycles ahead; `weight_write` and `table_write`.
    Latency: `latency` from a sum's last tap to its write. Throughput: a tap a cycle.
    Names that start with AT_ or at_ count the cycles since a tap was issued.
    """

    def __init__(
        self,
        config: Config,
        command: Fields,
        start: Signal,
        weight_write: Write,
        table_write: Write,
        notice: int,
    ) -> None:
        planes = config.clock_ratio
        self._paired = self.wire(command.paired & (planes > 1))  # Or synthesis drops all it steers.
        command = Fields(**vars(command) | {"paired": self._paired})
        self.window = window = Window(config, command, start)
        self.reads, taps = window.reads, window.taps
        self.vectors = [Signal(8 * config.channels) for _ in self.reads]
        self.tap_valid = taps.valid

        at_address = AT_WEIGHTS - WeightBuffer.LATENCY
        self.weight_buffer = buffer = WeightBuffer(
            config,
            weight_write,
            self.delay(
                self._weight_address(config, command, start), at_address - Loops.LATENCY - 1
            ),
            command.depthwise,
        )
        at_sums = AT_ARRAY + MacArray.latency(config)
        needed = {name: at_sums + stage for name, stage in Requantiser.STAGES.items()}
        drains = self.register(taps.sum_last & ~command.suspend)
        partner = self._partner(drains)
        self.parameters = ParameterRing(
            config,
            taps.header_first,
            buffer.word,
            AT_WORD,
            command.paired,
            drains,
            partner,
            Parameters(**needed, pad=AT_PADDING),
        )
        constants = self.parameters.output

        self.padding = Padding(
            self.vectors,
            [self.delay(read.valid, LineBuffer.LATENCY) for read in self.reads],
            Cat(channel.pad for channel in constants),
        )
        self.array = array = MacArray(
            config,
            self.padding.output,
            buffer.diagonals,
            self.delay(taps.valid, AT_ARRAY),
            self.delay(taps.sum_first & ~command.resume, AT_ARRAY),
            self.register(command.maximum),
        )

        at_pool = at_sums + Requantiser.LATENCY + ActivationTable.LATENCY
        self.latency = at_pool + Pool.LATENCY
        turn = self.delay(
            Cat(self.register(drains | partner), self._both_halves(partner))[:planes], at_sums - 2
        )
        pool_valid = self._all_turns(drains, at_pool - 2)
        pool_first = self._all_turns(drains & self.register(taps.pool_first), at_pool - 2)
        lanes = config.drain_pixels
        self.results = []
        for lane, (valid, first) in enumerate(
            zip(copies(self, pool_valid, lanes), copies(self, pool_first, lanes), strict=True)
        ):
            halves = [split(sums, config.channels) for sums in array.sums[lane::lanes]]
            sums = [half[plane] for plane in range(planes) for half in (halves[0], halves[-1])]
            values = place(
                self, Requantiser, config.packed, sums=sums, turn=turn, constants=constants
            )
            values = place(
                self, ActivationTable, values=values, enable=command.table, write=table_write
            )
            self.results.append(
                place(
                    self,
                    Pool,
                    planes,
                    values=values,
                    valid=valid,
                    first=first,
                    paired=command.paired,
                )
            )

        finishes = self.register(taps.group_last & ~command.suspend)
        self.will_write = self._all_turns(finishes, self.latency - 1 - notice)
        self.writes = [
            self.delay(
                self._for_both_planes(config, command, write), self.latency - Window.LATENCY - 2
            )
            for write in self._in_halves(config, self.delay(finishes, Window.LATENCY - 1))
        ]
        # Whoever waits for this takes longer to reach the line buffer than the last write does.
        self.done = sharp_delay(self, taps.command_last, self.latency + 2 * planes - 6)

    def _weight_address(self, config: Config, command: Fields, start: Signal) -> Signal:
        """The vector that each tap or header reads, a cycle after the loops' addresses."""
        taps = self.window.taps
        bits = (config.weight_vectors - 1).bit_length()
        weights = taps.loops.linear(
            bits,
            command.weights,
            tap_x=command.weight_tap_x,
            tap_y=command.weight_tap_y,
            in_plane=command.weight_in_plane,
            pool_x=command.weight_pool_x,
            out_plane=command.weight_out_plane,
        )
        header = self.delay(taps.header, Loops.LATENCY)
        parameters = Signal(bits, reset_less=True)
        self.sync += If(start, parameters.eq(command.parameters)).Elif(
            header, parameters.eq(parameters + config.channels)
        )
        return self.register(Mux(header, parameters, weights))

    def _partner(self, pulse: Value) -> Signal:
        """`pulse` for the second plane of a pair, which leaves the array after the first."""
        return self.delay(pulse & self._paired, MacArray.PARTNER_LAG)

    def _both_halves(self, pulse: Value) -> Value:
        return pulse | self.register(pulse)

    def _all_turns(self, pulse: Value, cycles: int) -> Signal:
        """`pulse`, `cycles` later and as long as a group takes to leave the array."""
        return self.delay(self._both_halves(pulse | self._partner(pulse)), cycles)

    def _for_both_planes(self, config: Config, command: Fields, write: Access) -> Access:
        """`write` a cycle later, and again for its partner."""
        again = self._partner(write.valid)
        beyond = position.add(self, config, write.position, command.target_pair)
        target = position.choose(again, beyond, write.position)
        return Access(self.register(write.valid | again), position.registered(self, config, target))

    def _in_halves(self, config: Config, finishes: Signal) -> list[Access]:
        """The window's writes, first half then second half, from a cycle after `finishes`."""
        second = self.register(finishes)
        merged = []
        for lane in range(config.drain_pixels):
            early, *others = self.window.writes[lane :: config.drain_pixels]
            valid, target = finishes & early.valid, early.position
            for late in (self.delay(other, 1) for other in others):
                valid |= second & late.valid
                target = position.choose(second, late.position, target)
            merged.append(Access(self.register(valid), position.registered(self, config, target)))
        return merged
