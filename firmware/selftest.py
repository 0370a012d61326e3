"""The BIOS's self-test: a 1×1 convolution of one row of pixels, which uses every multiplier once.

It is also the smallest example of commands made by hand.
"""

from dataclasses import dataclass

import numpy as np

from litenpu import reference
from litenpu.commands import (
    ChannelParameters,
    Convolve,
    Opcode,
    Region,
    Transfer,
    encode,
    parameter_words,
)
from litenpu.config import ALIGNMENT, Config
from litenpu.graph import POST_SHIFT, PRE_SHIFT, SHIFT_STEP, Conv, Requantisation

SMALLEST_FACTOR = 64
DIVISOR_BITS = 10
"""Each product moves its result by several steps, and results seldom saturate."""
SHIFT = 4


@dataclass(frozen=True)
class SelfTest:
    image: bytes
    """Commands, weights and input. Every base register points at it; the output follows it."""
    commands: int
    expected: bytes


def selftest(config: Config) -> SelfTest:
    pixels, channels = config.pixels, config.channels
    rng = np.random.default_rng(0)
    weights, values = (
        (rng.integers(SMALLEST_FACTOR, 128, shape) * rng.choice([-1, 1], shape)).astype(np.int8)
        for shape in ((channels, channels), (pixels, channels))
    )
    multiplier = 1 << POST_SHIFT - PRE_SHIFT + SHIFT_STEP * SHIFT - DIVISOR_BITS
    record = ChannelParameters(positive=multiplier, negative=multiplier, shift=SHIFT)
    first_tap = parameter_words(config) * channels
    parameters = (encode(record, config)[: 4 * record.WORDS] * channels).ljust(
        first_tap * channels, b"\0"
    )
    outputs = np.arange(channels)
    diagonals = weights[outputs, (outputs + outputs[:, None]) % channels]
    packed = parameters + diagonals.tobytes()

    load_weights = Transfer(opcode=Opcode.LOAD_WEIGHTS, beats=len(packed) // config.beat_bytes)
    beats = -(-pixels // config.beat_vectors)
    load = Transfer(opcode=Opcode.LOAD_MAP, region=Region.INPUT, beats=beats, width=pixels)
    convolve = Convolve(
        after_loads=2,
        lanes=pixels,
        weights=first_tap,
        in_width=pixels,
        in_height=1,
        x_span=pixels,
        x_end=pixels,
        y_end=1,
        x_column=1,
        y_group=1,
        source_column=1,
        target=2 * config.banks,
        target_column=1,
    )
    store = Transfer(opcode=Opcode.STORE, region=Region.OUTPUT, beats=beats, width=pixels)
    store.after_computes, store.position = 1, convolve.target
    commands = [load_weights, load, convolve, store]

    data = bytearray(b"".join(encode(command, config) for command in commands))
    for transfer, part in ((load_weights, packed), (load, values.tobytes()), (store, b"")):
        transfer.offset = len(data)
        data += part + bytes(-len(part) % ALIGNMENT)
    queue = b"".join(encode(command, config) for command in commands)

    zeros, multipliers = np.zeros(channels, np.int8), np.full(channels, multiplier, np.int32)
    shifts = np.full(channels, SHIFT, np.uint8)
    operator = Conv(
        name="selftest",
        inputs=("input",),
        output="output",
        weights=weights[:, :, None, None],
        pad_value=zeros,
        requantisation=Requantisation(
            zeros.astype(np.int32), shifts, multipliers, multipliers, zeros
        ),
    )
    expected = reference.apply(operator, [values.T[:, None]], (1, pixels))
    return SelfTest(queue + data[len(queue) :], len(commands), expected[:, 0].T.tobytes())
