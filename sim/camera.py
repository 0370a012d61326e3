"""A simulated SoC with a socket for a camera."""

from ctypes import c_char_p, c_uint64, c_void_p
from pathlib import Path

from litenpu.sim.machine import Machine, half_period
from litenpu.sim.ov5640 import OV5640, Controls
from litenpu.sim.system import System

_SIGNATURES = {
    "camera_open": (c_void_p, [c_void_p]),
    "camera_play": (None, [c_void_p, c_void_p, c_char_p, c_uint64, c_uint64]),
    "camera_stop": (None, [c_void_p]),
    "camera_run": (None, [c_void_p, c_void_p, c_uint64]),
    "camera_unplayed": (c_uint64, [c_void_p]),
    "camera_controls": (c_uint64, [c_void_p]),
    "camera_xclk_period": (c_uint64, [c_void_p]),
    "camera_set_sda": (None, [c_void_p, c_uint64]),
}


class CameraMachine(Machine):
    """Set `sensor` to plug one in, and to None to pull it out."""

    def __init__(self, system: System, waveform: Path | None = None) -> None:
        super().__init__(system, waveform)
        self._declare(_SIGNATURES)
        self.sensor: OV5640 | None = None
        self._pins = self._model.camera_open(self._handle)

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
        xclk_period = model.camera_xclk_period(pins)
        xclk_freq = self.system.sys_clk_freq / xclk_period if xclk_period else 0
        released = sensor is None or sensor.sense(controls, milliseconds, xclk_freq)
        model.camera_set_sda(pins, controls.sda and released)
        if sensor is None or not sensor.streaming:
            model.camera_stop(pins)
        elif not model.camera_unplayed(pins):
            samples, period = sensor.next_samples(), half_period(round(sensor.mode.pclk_freq))
            model.camera_play(self._handle, pins, samples.tobytes(), samples.size, period)
