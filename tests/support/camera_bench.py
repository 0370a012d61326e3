"""The capture pipeline's generated Verilog, with a memory behind it and a camera's pins ahead."""

import numpy as np
from migen import Record

from litenpu.camera import reference
from litenpu.camera.limits import BUFFERS
from litenpu.cores.camera.capture import COUNTERS, Capture
from litenpu.cores.camera.settings import SETTINGS
from litenpu.sim.dvp import DATA, HREF, PCLK, VSYNC, Bus
from litenpu.util.integers import ceil_div, round_up
from support.verilated import CoreBench

GUARD_BYTES = 256
GUARD = 0xA5


class CameraBench(CoreBench):
    """The pixel clock runs at half the system's. Memory moves with the chance `speed`."""

    def __init__(self):
        pads = Record([("pclk", 1), ("href", 1), ("vsync", 1), ("data", 8)])
        core = Capture(pads)
        rotation, write = core.rotation, core.write
        inputs = {name: getattr(pads, name) for name, _ in pads.layout}
        inputs |= {"set": {name: getattr(core.settings, name) for name in SETTINGS}}
        inputs |= {"enable": core.enable, "take": rotation.take, "ready": write.ready}
        inputs |= {"written": core.written}
        outputs = {"valid": write.valid, "address": write.address, "beat": write.data}
        outputs |= {"busy": core.busy, "listening": core.listening, "fresh": rotation.fresh}
        outputs |= {"held": rotation.held.address, "number": rotation.held.number}
        super().__init__(core, inputs, outputs | {"count": core.counters})
        self.rng, self.speed = np.random.default_rng(0), 1.0
        self.bus, self._offered, self._taken = Bus(), None, []

    def start(self, sensor, picture, canvas=None, corner=(0, 0), fill=114, room=None, **flags):
        """Sizes are (width, height). The picture lies in a `canvas`, which fills a buffer."""
        self.stop()
        self.canvas, self.picture, self.corner, self.fill = canvas or picture, picture, corner, fill
        self.colours = {name: flags.get(name, False) for name in ("yuv", "swap", "grey")}
        levels = {
            name: flags.get(name, False) for name in ("pclk_falling", "href_low", "vsync_low")
        }
        # A line lasts as long as the scaler needs for it.
        work = sensor[0] + self.canvas[0] * (2 + ceil_div(picture[1], sensor[1]))
        self.bus = Bus(
            **levels, blank_clocks=max(work // 2 - 2 * sensor[0], 20), blank_lines=(2, 1, 3)
        )
        pitch, height = self.canvas
        size = room or round_up(4 * pitch * height, 64)
        self.memory = np.full(BUFFERS * size + 2 * GUARD_BYTES, GUARD, np.uint8)
        settings = {
            "sensor_width": sensor[0],
            "sensor_height": sensor[1],
            "step_x": reference.step(sensor[0], picture[0]),
            "step_y": reference.step(sensor[1], picture[1]),
            "picture_width": picture[0],
            "picture_height": picture[1],
            "picture_start": corner[1] * pitch + corner[0],
            "picture_gap": pitch - picture[0],
            "fill": fill,
            "buffer_base": GUARD_BYTES,
            "buffer_bytes": size,
        }
        self.tick(ready=0, written=0, set=settings | self.colours | levels)
        self.play(self.bus.idle()[:, :100])
        self.tick(enable=1)
        self.until(lambda: self["listening"])

    def stop(self):
        self["enable"] = 0
        self.until(lambda: not self["busy"])

    def until(self, condition):
        for _ in range(100_000):
            self.step()
            if condition():
                return
        raise AssertionError("the core hangs")

    def step(self):
        """One cycle. A beat that has been offered must stay until it is taken."""
        offered = (self["address"], self["beat"]) if self["valid"] else None
        assert self._offered in (None, offered)
        ready = bool(offered and self.rng.random() < self.speed)
        self._offered = None if ready else offered
        written = bool(self._taken and self.rng.random() < self.speed)
        self._taken += [offered] * ready
        if written:
            address, data = self._taken.pop(0)
            at, beat = 64 * address, data.to_bytes(64, "little")
            assert GUARD_BYTES <= at < len(self.memory) - GUARD_BYTES
            self.memory[at : at + 64] = list(beat)
        self._bytes["ready"][0], self._bytes["written"][0] = ready, written
        self.library.model_tick(self.handle)

    def play(self, samples):
        data, href, vsync, pclk = (self._bytes[name] for name in ("data", "href", "vsync", "pclk"))
        for sample in samples.ravel().tolist():
            data[0], href[0] = sample & DATA, bool(sample & HREF)
            vsync[0], pclk[0] = bool(sample & VSYNC), bool(sample & PCLK)
            self.step()

    def send(self, lines):
        self.play(self.bus.frame(lines))

    def take(self):
        """The number of the frame that is held afterwards."""
        self["take"] = 1
        self.step()
        self["take"] = 0
        return self["number"]

    def held(self):
        width, height = self.canvas
        return self.memory[64 * self["held"] :][: 4 * width * height].reshape(height, width, 4)

    def expected(self, lines):
        (width, height), (left, top) = self.picture, self.corner
        canvas = np.full((*self.canvas[::-1], 4), [*[self.fill] * 3, 0], np.uint8)
        rgb = reference.to_rgb(lines, **self.colours)
        canvas[top : top + height, left : left + width, :3] = reference.scale(rgb, self.picture)
        return canvas

    def counts(self):
        """Of the frames' fates, those that are not zero."""
        counts = {name: self[f"count_{name}"] for name in COUNTERS.keys() - {"lines", "frames"}}
        return {name: count for name, count in counts.items() if count}
