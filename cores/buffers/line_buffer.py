"""The line buffer: on-chip memory for whole maps and for row batches."""

from migen import READ_FIRST, Cat, Memory, Signal

from litenpu.config import Config
from litenpu.cores.buffers.position import Access
from litenpu.cores.lib.block import copies, place
from litenpu.cores.lib.pipeline import Pipeline, any_of, one_hot_select, split

BITS_PER_SELECT = 64


class Bank(Pipeline):
    """One dual-port memory. Each port serves the lane whose bit in its `hits` is set.

    `output` is the vector read by each port, three cycles later.
    """

    def __init__(
        self,
        config: Config,
        window_hits: list[Signal],
        window_rows: list[Signal],
        shared_hits: list[Signal],
        shared_rows: list[Signal],
        write: Signal,
        data: list[Signal],
    ) -> None:
        memory = Memory(8 * config.channels, config.bank_depth, name="bank")
        memory.attr = {("ram_style", "block"), ("no_rw_check", 1)}
        window = memory.get_port(mode=READ_FIRST)
        shared = memory.get_port(write_capable=True, mode=READ_FIRST)
        self.specials += memory, window, shared
        self.comb += [
            window.adr.eq(self.register(one_hot_select(window_hits, window_rows))),
            shared.adr.eq(self.register(one_hot_select(shared_hits, shared_rows))),
            shared.dat_w.eq(self.register(one_hot_select(shared_hits, data))),
            shared.we.eq(self.register(write & any_of(shared_hits))),
        ]
        self.output = [self.register(window.dat_r), self.register(shared.dat_r)]


class Pick(Pipeline):
    """One output of a crossbar, a cycle later. `hits` come a cycle ahead of the `vectors`."""

    def __init__(self, hits: Signal, vectors: list[Signal]) -> None:
        columns = list(zip(*(split(vector, BITS_PER_SELECT) for vector in vectors), strict=True))
        selects = copies(self, hits, len(columns))
        chosen = [
            one_hot_select(list(own), parts) for own, parts in zip(selects, columns, strict=True)
        ]
        self.output = self.register(Cat(chosen))


class LineBuffer(Pipeline):
    """Banks of vectors behind two crossbars.

    Ports: `window` lanes read into `window_data`. `shared` lanes write `data` if `write` is high;
    if not, the first `beat_vectors` of them read into `shared_data`. A lane that is not valid
    reads zero. The valid lanes of one port must name different banks: the scheduler sees to that.
    Latency: LATENCY to read, three cycles to write. Throughput: every lane, every cycle.
    """

    LATENCY = 5

    def __init__(
        self,
        config: Config,
        window: list[Access],
        shared: list[Access],
        write: Signal,
        data: list[Signal],
    ) -> None:
        def route(lanes: list[Access]) -> tuple[list[Signal], list[Signal]]:
            hits = [
                self.register(
                    self.wire(lane.valid, config.banks) << lane.position.bank, config.banks
                )
                for lane in lanes
            ]
            return hits, [self.register(lane.position.row) for lane in lanes]

        def gather(hits: list[Signal], vectors: list[Signal]) -> list[Signal]:
            return [place(self, Pick, hits=self.delay(hit, 2), vectors=vectors) for hit in hits]

        window_hits, window_rows = route(window)
        shared_hits, shared_rows = route(shared)
        write, data = self.register(write), [self.register(vector) for vector in data]
        banks = [
            place(
                self,
                Bank,
                config,
                window_hits=[hits[bank] for hits in window_hits],
                window_rows=window_rows,
                shared_hits=[hits[bank] for hits in shared_hits],
                shared_rows=shared_rows,
                write=write,
                data=data,
            )
            for bank in range(config.banks)
        ]
        self.window_data = gather(window_hits, [bank[0] for bank in banks])
        self.shared_data = gather(shared_hits[: config.beat_vectors], [bank[1] for bank in banks])
