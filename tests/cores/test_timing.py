"""The Verilog, the cost model and the manual all follow `litenpu.timing`."""

import inspect
import re

import numpy as np
import pytest

from litenpu import timing
from litenpu.commands import PAIR_TAPS, Convolve, encode, parameter_words
from litenpu.cores import manual
from litenpu.cores.control.monitor import FLUSH_CYCLES
from litenpu.cores.conv.padding import Padding
from litenpu.registers import TRACE_TIME_BITS, Fault
from support.bench import ALL_CONFIGS, Conditions
from support.user import ROOT

PAGE = (ROOT / "docs/gateware.md").read_text()


@pytest.mark.parametrize("bench", ["small", "odd", "unpacked", "doubled"], indirect=True)
def test_a_convolution_takes_its_headers_its_taps_and_the_overhead(bench):
    config, planes = bench.config, bench.config.clock_ratio
    # Long enough for the next command to have been fetched.
    command = Convolve(kernel_width=PAIR_TAPS, groups=100, out_planes=2, paired=planes - 1)
    queue = np.frombuffer(bytearray(3 * encode(command, config)), np.uint8)
    bench.attach(queue, Conditions())
    bench.start(queue_length=3, window_end=queue.size)
    assert bench.finish(10_000) is Fault.NONE

    starts = []
    for entry in range(0, bench["status_trace_length"], 2):
        bench["control_trace_index"] = entry
        bench.wait(4)
        starts.append(bench["status_trace_entry"] % (1 << TRACE_TIME_BITS))
    work = 2 * (planes * parameter_words(config) + 100 * PAIR_TAPS)
    assert np.diff(starts).tolist() == [work + timing.convolve_overhead(config)] * 2


@pytest.mark.parametrize("config", ALL_CONFIGS.values(), ids=ALL_CONFIGS)
def test_the_pause_between_runs_outlasts_the_pipeline(config):
    assert timing.lane_setup(config) + timing.departures(config).write < FLUSH_CYCLES


def test_the_manuals_diagrams_are_current():
    assert "■" in PAGE
    assert manual.updated(PAGE) == PAGE, "run python -m litenpu.cores.manual docs/gateware.md"


def test_the_manual_shows_the_padding_as_it_is():
    shown = re.search(r"(?s)```python\n(class Padding.*?)```", PAGE)[1]
    assert shown == inspect.getsource(Padding)
