"""The BIOS's self-test: a 1×1 convolution of a row of pixels, on every multiplier."""

from dataclasses import dataclass, replace

import numpy as np

from litenpu import packing
from litenpu.commands import COMMAND_BYTES, PAIR_TAPS, Convolve, Opcode, Region, Transfer, encode
from litenpu.config import ALIGNMENT, Config
from litenpu.ir import reference
from litenpu.ir.int8_graph import Conv, Requantisation
from litenpu.ir.numbers import POST_SHIFT, PRE_SHIFT, SHIFT_STEP, Int8
from litenpu.util.integers import ceil_div, padded

COMMANDS = 4
SMALLEST_FACTOR = 64
DIVISOR_BITS = 10
"""Each product moves its result by several steps, and results seldom saturate."""
SHIFT = 4


@dataclass(frozen=True)
class SelfTest:
    image: bytes
    """Commands, weights and input. Every base register points at it; the output follows it."""
    expected: bytes


def selftest(config: Config) -> SelfTest:
    pixels, channels = config.pixels, config.channels
    rng = np.random.default_rng(0)
    planes = config.clock_ratio
    taps = PAIR_TAPS if planes > 1 else 1  # All alike; only a pair takes both turns of the DSPs.
    matrix = _factors(rng, planes * channels, channels, 1, 1)
    operator = _convolution(np.tile(matrix, (1, taps, 1, 1)), taps)
    values = _factors(rng, channels, 1, pixels)
    slots, pad = np.arange(len(matrix)), np.zeros((planes, channels), np.int8)
    parameters = packing.parameters(config, operator.requantisation, slots, pad).tobytes()
    weights = parameters + packing.dense(config, matrix).tobytes()

    data, offsets = b"", []
    for part in (weights, values.T.tobytes(), b""):
        offsets.append(COMMANDS * COMMAND_BYTES + len(data))
        data += padded(part, ALIGNMENT)
    row, rows = (
        {"beats": ceil_div(width, config.beat_vectors), "width": width}
        for width in (pixels, planes * pixels)
    )
    target = 2 * config.banks
    commands = [
        Transfer(
            opcode=Opcode.LOAD_WEIGHTS,
            region=Region.WEIGHTS,
            offset=offsets[0],
            beats=len(weights) // config.beat_bytes,
        ),
        Transfer(opcode=Opcode.LOAD_MAP, region=Region.INPUT, offset=offsets[1], **row),
        Convolve(
            after_loads=2,
            lanes=pixels,
            weights=len(parameters) // channels,
            in_width=pixels,
            in_height=1,
            x_span=pixels,
            x_end=pixels,
            y_end=1,
            x_column=1,
            source_column=1,
            target=target,
            target_column=1,
            kernel_width=taps,
            paired=planes - 1,
            target_pair=pixels,
        ),
        Transfer(
            opcode=Opcode.STORE,
            after_computes=1,
            region=Region.OUTPUT,
            offset=offsets[2],
            position=target,
            **rows,
        ),
    ]
    queue = b"".join(encode(command, config) for command in commands)
    results = reference.apply(operator, [np.tile(values, (taps, 1, 1))], (1, pixels))
    return SelfTest(queue + data, results.reshape(planes, channels, pixels).mT.tobytes())


def _factors(rng: np.random.Generator, *shape: int) -> Int8:
    return (rng.integers(SMALLEST_FACTOR, 128, shape) * rng.choice([-1, 1], shape)).astype(np.int8)


def _convolution(weights: Int8, taps: int) -> Conv:
    plain = Requantisation.identity(len(weights))
    exponent = POST_SHIFT - PRE_SHIFT + SHIFT_STEP * SHIFT - DIVISOR_BITS
    multipliers = np.full_like(plain.positive, (1 << exponent) // taps)
    return Conv(
        name="selftest",
        inputs=("input",),
        output="output",
        weights=weights,
        pad_value=np.zeros(weights.shape[1], np.int8),
        requantisation=replace(
            plain, shift=plain.shift + SHIFT, positive=multipliers, negative=multipliers
        ),
    )
