"""The compute unit: joins the stages of the convolution pipeline and keeps them in step."""

from migen import Cat, If, Mux, Signal

from litenpu.config import Config
from litenpu.cores.buffers.line_buffer import LineBuffer
from litenpu.cores.buffers.loops import Loops
from litenpu.cores.buffers.weight_buffer import WeightBuffer, Write
from litenpu.cores.control.decoder import Fields
from litenpu.cores.conv.activation import ActivationTable
from litenpu.cores.conv.drain import Drain
from litenpu.cores.conv.mac_array import MacArray
from litenpu.cores.conv.padding import Padding
from litenpu.cores.conv.parameters import ParameterRing, Parameters
from litenpu.cores.conv.pool import Pool
from litenpu.cores.conv.requantiser import Requantiser
from litenpu.cores.conv.window import Window
from litenpu.cores.lib.block import place
from litenpu.cores.lib.pipeline import Pipeline, split

AT_PADDING = Window.LATENCY + LineBuffer.LATENCY
AT_ARRAY = AT_PADDING + Padding.LATENCY
AT_WEIGHTS = AT_ARRAY - MacArray.WEIGHT_LEAD
AT_WORD = AT_WEIGHTS - 1


class Engine(Pipeline):
    """Runs one `Convolve` command, from `start` to `done`. It never stalls.

    Ports: `reads` to the line buffer, answered in `vectors`; `writes` and `results` to it,
    which `will_write` announces `notice` cycles ahead; `weight_write` and `table_write`.
    Latency: the sum of its stages'. Throughput: a tap a cycle.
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
        paired = self.wire(command.paired & (planes > 1))  # If 0, synthesis drops its logic.
        command = Fields(**vars(command) | {"paired": paired})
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
        at_pool = at_sums + Requantiser.LATENCY + ActivationTable.LATENCY
        self.drain = drain = Drain(config, command, window, at_sums, at_pool, notice)
        self.writes, self.will_write, self.done = drain.writes, drain.will_write, drain.done
        needed = {name: at_sums + stage for name, stage in Requantiser.STAGES.items()}
        self.parameters = ParameterRing(
            config,
            taps.header_first,
            buffer.word,
            AT_WORD,
            paired,
            drain.begins,
            drain.partner,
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

        lanes = config.drain_pixels
        pool_controls = {"valid": drain.pool_valid, "first": drain.pool_first, "paired": paired}
        self.results = []
        for lane in range(lanes):
            halves = [split(sums, config.channels) for sums in array.sums[lane::lanes]]
            sums = [half[plane] for plane in range(planes) for half in (halves[0], halves[-1])]
            values = place(
                self, Requantiser, config.packed, sums=sums, turn=drain.turn, constants=constants
            )
            values = place(
                self, ActivationTable, values=values, enable=command.table, write=table_write
            )
            self.results.append(place(self, Pool, planes, values=values, **pool_controls))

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
