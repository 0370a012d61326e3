"""The accelerator's side of memory, in the system clock: base registers and the window."""

from litex.soc.interconnect import stream
from migen import Array, Cat, If, Record, Signal

from litenpu.commands import Region
from litenpu.config import Config
from litenpu.cores.control.ports import INDEX_BITS, Ports, address_bits
from litenpu.cores.lib.pipeline import Pipeline

READS_IN_FLIGHT = 64


def request_layout(config: Config) -> list[tuple[str, int]]:
    """A beat's offset from its base register, and the command that wants it."""
    return [("offset", address_bits(config)), ("region", 2), ("index", INDEX_BITS)]


class WindowCheck(Pipeline):
    """Passes on the beats of `sink` whose address lies in the window, while `running`.

    Another beat raises `outside`, with its command's `index`, and is dropped. A beat that has
    reached `source` stays there until it is taken. Latency: two cycles; a beat a cycle.
    """

    def __init__(self, layout: list[tuple[str, int]], settings: Record, running: Signal) -> None:
        self.first = first = stream.PipeValid([*layout, ("index", INDEX_BITS)])
        self.second = second = stream.PipeValid(layout)
        self.sink, self.source = first.sink, second.source
        beat = first.source
        start, end = (
            limit[-len(beat.address) :] for limit in (settings.window_start, settings.window_end)
        )
        inside = self.wire((beat.address >= start) & (beat.address < end))
        self.comb += [
            beat.connect(second.sink, omit={"valid", "ready", "index"}),
            second.sink.valid.eq(beat.valid & inside & running),
            beat.ready.eq(second.sink.ready & inside | ~running),
        ]
        self.outside, self.index = beat.valid & ~inside, beat.index


class MemoryPort(Pipeline):
    """Joins command fetches, loads and stores to the memory streams of `ports`.

    Ports: `fetch_address` and `fetch_data`; `load` and `load_valid`, which goes with the read data
    and cannot be refused; `store`. Once `running` falls, answers are dropped, and `quiet` says that
    no access is left in flight. Latency: two cycles. Throughput: a read and a write each cycle.
    """

    def __init__(
        self, config: Config, ports: Ports, settings: Record, running: Signal, fetch_index: Signal
    ) -> None:
        bits = address_bits(config)
        address, data = ("address", bits), ("data", 8 * config.beat_bytes)
        self.fetch_address = fetch = stream.Endpoint([address])
        self.fetch_data = stream.Endpoint([data])
        self.load = load = stream.Endpoint(request_layout(config))
        self.store = store = stream.Endpoint([*request_layout(config), data])
        bases = Array(getattr(settings, f"{region.name.lower()}_base")[-bits:] for region in Region)

        self.reads = reads = WindowCheck([address, ("is_fetch", 1)], settings, running)
        self.owners = owners = stream.SyncFIFO([("is_fetch", 1)], READS_IN_FLIGHT)
        self.comb += [
            reads.sink.valid.eq(running & (fetch.valid | load.valid)),
            reads.sink.is_fetch.eq(fetch.valid),
            If(
                fetch.valid, reads.sink.address.eq(fetch.address), reads.sink.index.eq(fetch_index)
            ).Else(
                reads.sink.address.eq(bases[load.region] + load.offset),
                reads.sink.index.eq(load.index),
            ),
            fetch.ready.eq(reads.sink.ready),
            load.ready.eq(reads.sink.ready & ~fetch.valid),
            ports.read_address.valid.eq(reads.source.valid & owners.sink.ready),
            ports.read_address.address.eq(reads.source.address),
            reads.source.ready.eq(ports.read_address.ready & owners.sink.ready),
            owners.sink.valid.eq(reads.source.valid & ports.read_address.ready),
            owners.sink.is_fetch.eq(reads.source.is_fetch),
        ]
        answer, is_fetch = ports.read_data, owners.source.is_fetch
        self.load_valid = self.wire(answer.valid & ~is_fetch & running)
        self.comb += [
            self.fetch_data.valid.eq(answer.valid & is_fetch & running),
            self.fetch_data.data.eq(answer.data),
            answer.ready.eq(~is_fetch | self.fetch_data.ready | ~running),
            owners.source.ready.eq(answer.valid & answer.ready),
        ]

        self.writes = writes = WindowCheck([address, data], settings, running)
        unwritten = Signal(16)
        self.comb += [
            store.connect(writes.sink, keep={"ready", "index", "data"}),
            writes.sink.valid.eq(running & store.valid),
            writes.sink.address.eq(bases[store.region] + store.offset),
            writes.source.connect(ports.write),
        ]
        taken = self.wire(ports.write.valid & ports.write.ready)
        self.sync += unwritten.eq(unwritten + taken - ports.written)
        in_flight = Cat(reads.source.valid, owners.source.valid, ports.write.valid, unwritten)
        self.quiet = in_flight == 0
