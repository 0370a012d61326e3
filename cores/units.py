"""Everything in the accelerator's clock: three units round the line buffer."""

from migen import Cat, Signal

from litenpu.commands import Convolve, Transfer, Unit
from litenpu.config import Config
from litenpu.cores.buffers.line_buffer import LineBuffer
from litenpu.cores.control.command_queue import CommandQueue
from litenpu.cores.control.ports import INDEX_BITS
from litenpu.cores.conv.engine import Engine
from litenpu.cores.dma.load import Loader, Storer
from litenpu.cores.lib.crossing import Crossing
from litenpu.cores.lib.pipeline import Pipeline
from litenpu.cores.shared_port import SharedPort


class Units(Pipeline):
    """Takes `commands`, one crossing for each unit, and moves beats through the other three.

    `written` counts the beats that memory holds. Hold this in reset between runs.
    """

    def __init__(
        self,
        config: Config,
        commands: list[Crossing],
        load_requests: Crossing,
        load_data: Crossing,
        stores: Crossing,
        written: Signal,
    ) -> None:
        finished = [Signal(INDEX_BITS) for _ in Unit]
        self.queues = []
        for unit, crossing in zip(Unit, commands, strict=True):
            record = Convolve if unit is Unit.COMPUTE else Transfer
            queue = CommandQueue(config, record, crossing.readable, crossing.head, finished)
            self.add_module(f"{unit.name.lower()}_queue", queue)
            self.comb += crossing.pop.eq(queue.pop)
            self.sync += finished[unit].eq(finished[unit] + queue.done)
            self.queues.append(queue)
        load, compute, store = self.queues

        self.port = port = SharedPort()
        self.loader = loader = Loader(
            config, load.command, load.start, port.load_grant, load_data.readable, load_data.head
        )
        self.engine = engine = Engine(
            config,
            compute.command,
            compute.start,
            loader.weight_write,
            loader.table_write,
            port.NOTICE,
        )
        self.storer = storer = Storer(config, store.command, store.start, port.store_grant, written)
        port.connect(config, engine, loader, storer)
        self.line_buffer = LineBuffer(config, engine.reads, port.lanes, port.write, port.data)

        answers = zip(engine.vectors, self.line_buffer.window_data, strict=True)
        self.comb += [
            *(vector.eq(answer) for vector, answer in answers),
            load.done.eq(loader.done),
            compute.done.eq(engine.done),
            store.done.eq(storer.done),
            load_data.pop.eq(loader.pop),
            load_requests.push.eq(loader.request.valid),
            load_requests.data.eq(Cat(loader.request.offset, load.command.region, load.index)),
            stores.push.eq(storer.request.valid),
            stores.data.eq(
                Cat(
                    storer.request.offset,
                    store.command.region,
                    store.index,
                    *self.line_buffer.shared_data,
                )
            ),
        ]
