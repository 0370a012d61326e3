"""receiver → framer → FIFO → colour → scaler → packer → bursts → one of three buffers"""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import FSM, If, NextState, NextValue, Record, Replicate, ResetInserter, Signal

from litenpu.camera.limits import BUFFERS
from litenpu.cores.camera.buffers import Rotation
from litenpu.cores.camera.colour import Colour
from litenpu.cores.camera.framer import Framer
from litenpu.cores.camera.receiver import Receiver
from litenpu.cores.camera.scaler import Horizontal, Vertical
from litenpu.cores.camera.settings import make_settings
from litenpu.cores.camera.stage import PIXEL, product
from litenpu.cores.camera.writer import BEAT_SHIFT, LANE_BITS, BurstWriter, Packer, fill_pixel
from litenpu.cores.lib.pipeline import Pipeline

FIFO_PAIRS = 1024
"""Of pixels, which wait here while a row is replayed or the DRAM is busy."""

COUNTERS = {
    "lines": "Lines that the sensor has sent, in a frame or not.",
    "frames": "Frames that VSYNC has announced.",
    "captured": "Frames that reached a buffer whole.",
    "dropped": "Of those, the ones that a newer frame replaced before they were taken.",
    "short": "Frames with too few lines, or a line with too few bytes.",
    "long": "Frames with too many lines, or a line with too many bytes.",
    "overflowed": "Frames that came faster than the scaler or the DRAM took them.",
}


class Picture(LiteXModule):
    """All that holds part of a frame. It is reset between frames, so none can spoil the next.

    Ports:
      in   settings  Record         steady
      in   sink      32             stream  Pairs of pixels, as the sensor sends them.
      out  source    8 * ALIGNMENT  stream  Beats of the scaled picture.
      out  done      1              any     Its last beat has been taken.
    """

    def __init__(self, settings: Record) -> None:
        self.fifo = stream.SyncFIFO([("data", 32)], FIFO_PAIRS, buffered=True)
        self.packer = Packer(settings)
        self.sink, self.source, self.done = self.fifo.sink, self.packer.source, self.packer.done

        # # #

        # Each PipeReady cuts the path of `ready`, which would otherwise span all the stages.
        stages = [
            Colour(settings),
            stream.PipeReady(PIXEL),
            Horizontal(settings),
            stream.PipeReady(PIXEL),
            Vertical(settings),
            stream.PipeReady(PIXEL),
        ]
        self.submodules += [*stages, stream.Pipeline(self.fifo, *stages, self.packer)]


class Capture(Pipeline):
    """Writes a camera's frames to memory. All but `pads` is in the system clock.

    Each rise of `enable` clears the counters and paints the buffers with the fill level, so that a
    letterbox's bars cost no time later. A frame is published once memory holds its last beat. Each
    stage takes a pixel a cycle, so a line takes as long as the scaler's slower pass.

    Ports:
      in   pads            Record                        any     `pclk`, `href`, `vsync` and `data`.
      in   settings        Record                        steady  `SETTINGS`. Change them only while
                                                                 not `busy`.
      in   enable          1                             any
      out  busy            1                             any     Enabled, or still writing.
      out  listening       1                             any     The buffers are painted, and frames
                                                                 are let in.
      out  write           ADDRESS_BITS + 8 * ALIGNMENT  stream  To memory.
      in   written         1                             any     A pulse for each beat that memory
                                                                 holds.
      out  rotation.fresh  1                             any     See `Rotation`.
      in   rotation.take   1                             0
      out  rotation.held   Record                        1       With the `time` of its last pixel.
      out  time            32                            any     Counts cycles.
      out  counters        len(COUNTERS) × 32            any     By name.
    """

    def __init__(self, pads: Record) -> None:
        self.settings = settings = make_settings()
        self.enable = Signal()
        self.busy = Signal()
        self.listening = Signal()
        self.writer = BurstWriter()
        self.write, self.written = self.writer.write, self.writer.written
        self.rotation = Rotation(settings)
        self.time = Signal(32)
        self.counters = {name: Signal(32, name=name) for name in COUNTERS}

        # # #

        self.receiver = receiver = Receiver(pads, settings)
        self.framer = framer = Framer(settings, receiver.between)
        self.picture = ResetInserter()(Picture(settings))
        self.comb += [
            receiver.source.connect(framer.sink),
            framer.source.connect(self.picture.sink),
            self.listening.eq(framer.listening),
        ]
        self._add_control()
        self._add_counters()

    def _add_control(self) -> None:
        settings, framer, picture = self.settings, self.framer, self.picture
        writer, rotation = self.writer, self.rotation
        base, beats = settings.buffer_base[BEAT_SHIFT:], settings.buffer_bytes[BEAT_SHIFT:]
        whole = Signal()  # The sensor has sent all of the frame.

        self.fsm = fsm = FSM("OFF")
        fsm.act(
            "OFF",
            writer.start.eq(base),
            writer.stop.eq(base + product(beats, BUFFERS)),
            If(
                self.enable & writer.empty,
                writer.load.eq(1),
                rotation.restart.eq(1),
                NextState("PAINT"),
            ),
        )
        fsm.act(
            "PAINT",
            writer.sink.valid.eq(1),
            If(writer.full & writer.empty, NextState("VACANT")),
        )
        fsm.act(
            "VACANT",
            framer.listening.eq(1),
            framer.vacant.eq(writer.empty),
            writer.start.eq(rotation.writing.address + settings.picture_start[LANE_BITS:]),
            writer.stop.eq(rotation.writing.address + beats),
            writer.load.eq(framer.admitted),
            NextValue(whole, 0),
            If(framer.admitted, NextState("CAPTURE")),
        )
        fsm.act(
            "CAPTURE",
            framer.listening.eq(1),
            picture.source.connect(writer.sink, keep={"valid", "ready"}),
            If(framer.whole, NextValue(whole, 1)),
            # A frame that is complete as another is taken waits a cycle.
            rotation.publish.eq(whole & picture.done & writer.empty & ~rotation.take),
            If(rotation.publish | framer.abandoned, NextState("VACANT")),
        )
        for state in fsm.actions:
            fsm.act(state, If(~self.enable, NextState("OFF")))

        capturing = fsm.ongoing("CAPTURE")
        self.comb += [
            writer.sink.data.eq(Replicate(fill_pixel(settings), 1 << LANE_BITS)),
            If(capturing, writer.sink.data.eq(picture.source.data)),
            picture.reset.eq(~capturing),
            writer.flush.eq(~capturing | picture.done),
            self.busy.eq(~fsm.ongoing("OFF") | ~writer.empty),
        ]

    def _add_counters(self) -> None:
        framer, rotation, token = self.framer, self.rotation, self.receiver.source
        events = {
            "lines": token.valid & token.ready & token.end,
            "frames": framer.announced,
            "captured": rotation.publish,
            "dropped": rotation.dropped,
            "short": framer.short,
            "long": framer.long,
            "overflowed": framer.overflowed,
        }
        for name, count in self.counters.items():
            self.sync += If(rotation.restart, count.eq(0)).Elif(events[name], count.eq(count + 1))
        self.sync += [
            self.time.eq(self.time + 1),
            If(
                framer.whole,
                rotation.writing.number.eq(self.counters["frames"]),
                rotation.writing.time.eq(self.time),
            ),
        ]
