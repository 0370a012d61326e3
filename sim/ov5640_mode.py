"""What an OV5640's registers make of its clock and its array, and which settings cannot work."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from litenpu.camera.limits import MAX_PCLK_FREQ
from litenpu.sim.dvp import Bus

ARRAY = 2624, 1952
FORMATS = {
    (0, 0x30): (True, False),
    (0, 0x3F): (True, True),
    (1, 0x61): (False, False),
    (1, 0x6F): (False, True),
}
"""`yuv` and `swap`, by registers 0x501F and 0x4300."""
BLANK_LINES = 1, 1, 0
"""A real frame has hundreds. They carry nothing, and would double a simulation's time."""
_BINNED, _REVERSED = 1, 6
_READOUT = 0x3821, 0x3820
"""The register with those bits for each axis: x is axis 0, and y is axis 1."""


@dataclass(frozen=True)
class Mode:
    """Frequencies are in hertz. Those, and the `bus`, mean something only with no `objection`."""

    registers: Mapping[int, int]
    xclk_freq: float

    def read(self, register: int, size: int = 1) -> int:
        values = (self.registers.get(at, 0) for at in range(register, register + size))
        return int.from_bytes(bytes(values))

    @property
    def enabled(self) -> bool:
        """Whether it is out of standby, and drives the pins of its DVP bus."""
        read = self.read
        return (
            not read(0x3008) & 0x40
            and read(0x300E) & 0x1C == 0x18
            and read(0x3017, 2) & 0x7FFC == 0x7FFC
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.read(0x3808, 2), self.read(0x380A, 2)

    @property
    def format(self) -> tuple[bool, bool] | None:
        return FORMATS.get((self.read(0x501F), self.read(0x4300)))

    @property
    def flipped(self) -> tuple[bool, bool]:
        """By axis. The array is lit from behind, so its plain readout is a mirror image."""
        columns, rows = (bool(self.read(register) & _REVERSED) for register in _READOUT)
        return not columns, rows

    @property
    def colour_bars(self) -> bool:
        return bool(self.read(0x503D) & 0x80)

    @property
    def _reference_freq(self) -> float:
        return self.xclk_freq / (self.read(0x3037) & 15)

    @property
    def _vco_freq(self) -> float:
        return self._reference_freq * self.read(0x3036)

    @property
    def _root_freq(self) -> float:
        """Of the clock from which the array's and PCLK are divided."""
        system, halved = self.read(0x3035) >> 4 or 16, self.read(0x3037) >> 4 & 1
        return self._vco_freq / (system << halved) / ((self.read(0x3034) & 15) / 4)

    @property
    def pclk_freq(self) -> float:
        manual = self.read(0x3824) & 31 if self.read(0x460C) & 2 else 1
        return self._root_freq / (max(manual, 1) << (self.read(0x3108) >> 4 & 3))

    @property
    def line_seconds(self) -> float:
        array_freq = self._root_freq / (1 << (self.read(0x3108) & 3))
        return self.read(0x380C, 2) / array_freq

    @property
    def bus(self) -> Bus:
        polarity = self.read(0x4740)
        return Bus(
            pclk_falling=not polarity & 0x20,
            href_low=bool(polarity & 2),
            vsync_low=bool(polarity & 1),
            blank_clocks=round(self.line_seconds * self.pclk_freq) - 2 * self.size[0],
            blank_lines=BLANK_LINES,
        )

    @property
    def objection(self) -> str | None:
        """The first reason why these settings would give no sound picture."""
        return next(self._objections(), None)

    def _objections(self) -> Iterator[str]:
        """Each check relies on those before it."""
        yield from self._clock_objections()
        for axis in range(2):
            yield from self._axis_objections(axis)
        if not self.format:
            yield "registers 501F and 4300 give neither YUV422 nor RGB565"
        if self.size[0] % 2:
            yield f"the width (3808) is {self.size[0]}, which is odd"
        if self.bus.blank_clocks <= 0:
            yield f"a line's {2 * self.size[0]} bytes do not fit in its time (380C) at this PCLK"

    def _clock_objections(self) -> Iterator[str]:
        multiplier = self.read(0x3036)
        if not self.read(0x3103) & 2:
            yield "its clock does not come from the PLL (3103)"
        if self.read(0x3034) & 15 not in (8, 10):
            yield "the PLL is set for neither 8 nor 10 bits (3034)"
        if self.read(0x3037) & 15 not in (1, 2, 3, 4, 6, 8):
            yield "the PLL's pre-divider (3037) is not 1, 2, 3, 4, 6 or 8"
        if not 4e6 <= self._reference_freq <= 27e6:
            yield f"the PLL's input (3037) is {self._reference_freq / 1e6:.1f} MHz, not 4 to 27"
        if multiplier > 252 or (multiplier > 127 and multiplier % 2):
            yield f"the PLL's multiplier (3036) is {multiplier}; above 127 it is even, up to 252"
        if not 500e6 <= self._vco_freq <= 1000e6:
            yield f"the PLL (3036) runs at {self._vco_freq / 1e6:.0f} MHz, not 500 to 1000"
        if self.pclk_freq > MAX_PCLK_FREQ:
            yield f"PCLK is {self.pclk_freq / 1e6:.1f} MHz, above {MAX_PCLK_FREQ / 1e6:.0f}"

    def _axis_objections(self, axis: int) -> Iterator[str]:
        first, last, side, total, margin = (
            self.read(register + 2 * axis, 2)
            for register in (0x3800, 0x3804, 0x3808, 0x380C, 0x3810)
        )
        stride = sum(divmod(self.read(0x3814 + axis), 16)) // 2 or 1
        view = (last + 1 - first) // stride - 2 * margin
        unit, readout = ("columns", "rows")[axis], _READOUT[axis]
        if last >= ARRAY[axis]:
            yield f"the window (3800 to 3807) ends beyond the array's {ARRAY[axis]} {unit}"
        if not 0 < side <= view:
            yield f"the window (3800 to 3807) has {max(view, 0)} {unit} for a picture of {side}"
        if view >= total:
            yield f"the window's {view} {unit} need more time than {total} ({0x380C + 2 * axis:X})"
        if side < view and not self.read(0x5001) & 0x20:
            yield f"the window's {view} {unit} must shrink to {side}, but the scaler (5001) is off"
        if self.read(readout) & _BINNED and stride == 1:
            yield f"the {unit} are binned ({readout:X}) but not subsampled ({0x3814 + axis:X})"
        if self.read(readout) & _REVERSED not in (0, _REVERSED):
            yield f"bits 1 and 2 of {readout:X} differ, which mixes the colours up"
