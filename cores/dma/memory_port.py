"""The accelerator's side of memory, in the system clock: base registers and the address range."""

from litex.soc.interconnect import stream
from migen import Array, Cat, If, Record, Signal

from litenpu.commands import INDEX_BITS, REGION_BITS, Region
from litenpu.config import Config
from litenpu.cores.control.ports import Ports, address_bits
from litenpu.cores.lib.pipeline import Pipeline, Value

READS_IN_FLIGHT = 64

Layout = list[tuple[str, int]]


def load_layout(config: Config) -> Layout:
    """A beat's offset from its base register, and the command that wants it."""
    return [("offset", address_bits(config)), ("region", REGION_BITS), ("index", INDEX_BITS)]


def store_layout(config: Config) -> Layout:
    return [*load_layout(config), ("data", 8 * config.beat_bytes)]


class RangeCheck(Pipeline):
    """Passes on the beats whose address is in the allowed range, one a cycle, two cycles later.

    Any other waits, and is dropped once `running` falls. A beat that has reached `source` stays
    there until it is taken, as a stream's must.

    Ports:
      in   settings  Record               steady  `SETTINGS`, for the range.
      in   running   1                    any
      in   sink      layout + INDEX_BITS  stream
      out  source    layout               stream
      out  outside   1                    any     A beat is out of range.
      out  index     INDEX_BITS           any     With `outside`: its command.
    """

    def __init__(self, layout: Layout, settings: Record, running: Signal) -> None:
        self.first = first = stream.PipeValid([*layout, ("index", INDEX_BITS)])
        self.second = second = stream.PipeValid(layout)
        self.sink, self.source = first.sink, second.source
        self.outside = Signal()
        self.index = Signal(INDEX_BITS)

        # # #

        beat = first.source
        bits = len(beat.address)
        start, end = settings.window_start[-bits:], settings.window_end[-bits:]
        inside = self.wire((beat.address >= start) & (beat.address < end))
        self.comb += [
            beat.connect(second.sink, omit={"valid", "ready", "index"}),
            second.sink.valid.eq(beat.valid & inside & running),
            beat.ready.eq((second.sink.ready & inside) | ~running),
            self.outside.eq(beat.valid & ~inside),
            self.index.eq(beat.index),
        ]


class MemoryPort(Pipeline):
    """Joins command fetches, loads and stores to memory: a read and a write in every cycle.

    Fetches go ahead of loads. Once `running` falls, nothing more is sent and answers are dropped.

    Ports:
      in   settings            Record               steady  `SETTINGS`.
      in   running             1                    any
      in   fetch_address       address_bits         stream
      in   fetch_index         INDEX_BITS           any     The command to blame for a fetch.
      out  fetch_data          beat                 stream
      in   load                load_layout          stream
      out  load_valid          1                    any     The read data is a load's. It cannot be
                                                            refused.
      in   store               store_layout         stream
      out  ports.read_address  address_bits         stream
      in   ports.read_data     beat                 stream
      out  ports.write         address_bits + beat  stream
      in   ports.written       1                    any
      out  reads.outside       1                    any     See `RangeCheck`.
      out  reads.index         INDEX_BITS           any
      out  writes.outside      1                    any
      out  writes.index        INDEX_BITS           any
      out  quiet               1                    any     No access is in flight.
    """

    def __init__(
        self, config: Config, ports: Ports, settings: Record, running: Signal, fetch_index: Signal
    ) -> None:
        address, data = ("address", address_bits(config)), ("data", 8 * config.beat_bytes)
        self.fetch_address = stream.Endpoint([address])
        self.fetch_data = stream.Endpoint([data])
        self.load = stream.Endpoint(load_layout(config))
        self.load_valid = Signal()
        self.store = stream.Endpoint(store_layout(config))
        self.reads = RangeCheck([address, ("is_fetch", 1)], settings, running)
        self.writes = RangeCheck([address, data], settings, running)
        self.quiet = Signal()

        # # #

        bases = [getattr(settings, f"{region.name.lower()}_base") for region in Region]
        self._bases = Array(base[-address_bits(config) :] for base in bases)
        # Memory answers in order, so a queue can tell whose each answer is.
        self.owners = owners = stream.SyncFIFO([("is_fetch", 1)], READS_IN_FLIGHT)
        self._add_reads(ports, running, fetch_index)
        self._add_answers(ports.read_data, running)
        unwritten = self._add_writes(ports, running)
        in_flight = Cat(self.reads.source.valid, owners.source.valid, ports.write.valid, unwritten)
        self.drive(self.quiet, in_flight == 0)

    def _address(self, request: stream.Endpoint) -> Value:
        return self._bases[request.region] + request.offset

    def _add_reads(self, ports: Ports, running: Signal, fetch_index: Signal) -> None:
        fetch, load, reads, owners = self.fetch_address, self.load, self.reads, self.owners
        self.comb += [
            reads.sink.valid.eq(running & (fetch.valid | load.valid)),
            reads.sink.is_fetch.eq(fetch.valid),
            If(
                fetch.valid,
                reads.sink.address.eq(fetch.address),
                reads.sink.index.eq(fetch_index),
            ).Else(
                reads.sink.address.eq(self._address(load)),
                reads.sink.index.eq(load.index),
            ),
            fetch.ready.eq(reads.sink.ready),
            load.ready.eq(reads.sink.ready & ~fetch.valid),
            # A read leaves only together with the note of its owner.
            ports.read_address.valid.eq(reads.source.valid & owners.sink.ready),
            ports.read_address.address.eq(reads.source.address),
            reads.source.ready.eq(ports.read_address.ready & owners.sink.ready),
            owners.sink.valid.eq(reads.source.valid & ports.read_address.ready),
            owners.sink.is_fetch.eq(reads.source.is_fetch),
        ]

    def _add_answers(self, answer: stream.Endpoint, running: Signal) -> None:
        owner = self.owners.source
        self.comb += [
            self.load_valid.eq(answer.valid & ~owner.is_fetch & running),
            self.fetch_data.valid.eq(answer.valid & owner.is_fetch & running),
            self.fetch_data.data.eq(answer.data),
            answer.ready.eq(~owner.is_fetch | self.fetch_data.ready | ~running),
            owner.ready.eq(answer.valid & answer.ready),
        ]

    def _add_writes(self, ports: Ports, running: Signal) -> Signal:
        """Returns the number of beats that memory has taken and does not yet hold."""
        store, writes = self.store, self.writes
        self.comb += [
            store.connect(writes.sink, keep={"ready", "index", "data"}),
            writes.sink.valid.eq(running & store.valid),
            writes.sink.address.eq(self._address(store)),
            writes.source.connect(ports.write),
        ]
        taken = self.wire(ports.write.valid & ports.write.ready)
        unwritten = Signal(16)
        self.sync += unwritten.eq(unwritten + taken - ports.written)
        return unwritten
