"""Arbitration of the line buffer's second port."""

from migen import Mux, Signal

from litenpu.config import Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.position import Access
from litenpu.cores.conv.engine import Engine
from litenpu.cores.dma.load import ACCESS_LATENCY, Loader, Storer
from litenpu.cores.lib.pipeline import Pipeline, any_of


class SharedPort(Pipeline):
    """Shares the line buffer's second port: the engine first, then stores, then loads.

    `store_grant` and `load_grant` give the cycle ACCESS_LATENCY later; the engine claims a cycle
    NOTICE ahead. `connect` merges the three. Latency: `dma.MERGE_LATENCY`.
    """

    NOTICE = ACCESS_LATENCY + 1

    def __init__(self) -> None:
        self.store_grant, self.load_grant = Signal(), Signal()

    def connect(self, config: Config, engine: Engine, loader: Loader, storer: Storer) -> None:
        self.sync += [
            self.store_grant.eq(~engine.will_write & storer.wants),
            self.load_grant.eq(~engine.will_write & ~storer.wants),
        ]
        self.write = self.register(~storer.reads[0].valid)
        self.lanes, self.data = [], []
        for lane in range(max(config.drain_pixels, config.beat_vectors)):
            rivals = [
                lanes[lane]
                for lanes in (engine.writes, loader.writes, storer.reads)
                if lane < len(lanes)
            ]
            where = rivals[-1].position
            for rival in rivals[:-1]:
                where = position.choose(rival.valid, rival.position, where)
            valid = self.register(any_of([rival.valid for rival in rivals]))
            self.lanes.append(Access(valid, position.registered(self, config, where)))
            data = [
                vectors[lane] for vectors in (engine.results, loader.vectors) if lane < len(vectors)
            ]
            self.data.append(self.register(Mux(rivals[0].valid, data[0], data[-1])))
