"""The store unit: from the line buffer to memory."""

from migen import Signal

from litenpu.config import Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.position import new_accesses
from litenpu.cores.control.decoder import Fields
from litenpu.cores.dma.transfer import (
    COLUMN_BITS,
    CREDIT_BITS,
    TransferLoops,
    has_room,
    new_request,
)
from litenpu.cores.lib.pipeline import Pipeline
from litenpu.timing import ACCESS, LINE_BUFFER_READ, LOOPS, SHARED_PORT

DATA_AT = ACCESS + SHARED_PORT + LINE_BUFFER_READ
"""The cycle in which the line buffer answers a step's reads."""


class Storer(Pipeline):
    """Runs one store, a beat a cycle. Lanes past the row's end read nothing, and so store zero.

    Ports:
      in   command  Transfer               steady
      in   start    1                      any
      out  wants    1                      any      Asks for the shared port.
      in   grant    1                      0
      out  reads    beat_vectors × Access  ACCESS
      out  request  Request                DATA_AT  Goes with the beat that `reads` found.
      in   written  CREDIT_BITS            any      Counts the beats that memory holds.
      out  done     1                      any      Memory holds them all, so a load may read them.
    """

    def __init__(self, config: Config, command: Fields, start: Signal, written: Signal) -> None:
        lanes = config.beat_vectors
        self.wants = Signal()
        self.grant = Signal()
        self.reads = new_accesses(config, lanes)
        self.request = new_request(config)
        self.done = Signal()

        # # #

        self.sending = sending = TransferLoops(config, command, start, self.grant)
        self.drive(self.wants, sending.active & has_room(self, sending.step, written))
        column = sending.loops.linear(COLUMN_BITS, 0, beat=lanes)
        self.drive(self.reads, sending.accesses(column, 1, beat=position.constant(config, lanes)))
        self.drive(self.request, self.align(sending.request(), LOOPS, DATA_AT))

        sent, waiting = Signal(CREDIT_BITS), Signal()
        self.sync += [
            sent.eq(sent + sending.step),
            waiting.eq(sending.finishes | (waiting & (sent != written))),
            self.done.eq(waiting & (sent == written)),
        ]
