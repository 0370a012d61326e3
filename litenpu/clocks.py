"""The ZC706's clocks, at which the simulation runs and cycles are turned into time."""

SYS_CLK_FREQ = 125_000_000
NPU_CLK_FREQ = 200_000_000


def milliseconds(cycles: int, frequency: int = NPU_CLK_FREQ) -> float:
    return 1e3 * cycles / frequency


def duration(cycles: int, frequency: int = NPU_CLK_FREQ) -> str:
    time = milliseconds(cycles, frequency)
    return f"{cycles:,} cycles ({time:.3f} ms at {frequency / 1e6:g} MHz)"
