"""A simulated SoC with a socket for a camera."""

from ctypes import c_char_p, c_uint64, c_void_p
from pathlib import Path

from litenpu.sim.machine import Machine, half_period
from litenpu.sim.ov5640 import OV5640, Controls
from litenpu.sim.system import System

PCLK_FREQ = 62_500_000
"""Its edges fall on the system clock's, so it adds no steps to the simulation."""

_SIGNATURES = {
    "camera_open": (c_void_p, [c_void_p, c_uint64]),
    "camera_play": (None, [c_void_p, c_char_p, c_uint64]),
    "camera_run": (None, [c_void_p, c_void_p, c_uint64]),
    "camera_unplayed": (c_uint64, [c_void_p]),
    "camera_controls": (c_uint64, [c_void_p]),
    "camera_xclk_edges": (c_uint64, [c_void_p]),
    "camera_set_sda": (None, [c_void_p, c_uint64]),
}


class CameraMachine(Machine):
    """Set `sensor` to plug one in, and to None to pull it out."""

    def __init__(self, system: System, waveform: Path | None = None) -> None:
        super().__init__(system, waveform)
        self._declare(_SIGNATURES)
        self.sensor: OV5640 | None = None
        self._pins = self._model.camera_open(self._handle, half_period(PCLK_FREQ))

    def run(self, cycles: int) -> None:
        end = self.cycles + cycles
        while self.cycles < end:
            self._serve()
            self._model.camera_run(self._handle, self._pins, end - self.cycles)

    def _serve(self) -> None:
        model, pins, sensor = self._model, self._pins, self.sensor
        levels = model.camera_controls(pins)
        controls = Controls(*(bool(levels >> bit & 1) for bit in range(len(Controls._fields))))
        milliseconds = self.cycles / self.map.constants["camera_millisecond"]
        xclk_freq = (
            model.camera_xclk_edges(pins) / 2 / (self.cycles or 1) * self.system.sys_clk_freq
        )
        released = sensor is None or sensor.sense(controls, milliseconds, xclk_freq)
        model.camera_set_sda(pins, controls.sda and released)
        if sensor is None or not sensor.streaming:
            model.camera_play(pins, b"", 0)
        elif not model.camera_unplayed(pins):
            samples = sensor.next_samples()
            model.camera_play(pins, samples.tobytes(), samples.size)
