"""Seeded random quantised graphs, with constants that keep the values spread out."""

from itertools import product

import numpy as np

from litenpu import graph as g
from support.bench import random_values


class Builder:
    """Each method adds an operator, with random choices for what is not given."""

    def __init__(self, rng, shape):
        self.rng, self.shapes, self.operators = rng, {"input": tuple(map(int, shape))}, []

    def graph(self, *outputs):
        tensors = {
            name: g.Tensor(shape, np.ones(shape[0], np.float32), np.zeros(shape[0], np.int8))
            for name, shape in self.shapes.items()
        }
        return g.Graph(tensors, tuple(self.operators), "input", outputs)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def add_operator(self, kind, inputs, shape, output=None, **fields):
        output = output or f"t{len(self.shapes)}"
        self.shapes[output] = tuple(map(int, shape))
        self.operators.append(kind(name=output, inputs=tuple(inputs), output=output, **fields))
        return output

    def requantisation(self, channels, terms):
        rng, spread = self.rng, 5400 * terms**0.5
        gain = 50 / spread * 2 ** rng.uniform(-1, 1, channels)
        exponent = g.POST_SHIFT - g.PRE_SHIFT
        shift = np.clip((17 - exponent - np.log2(gain)) // g.SHIFT_STEP, 0, 15)
        positive = np.minimum(gain * 2 ** (exponent + g.SHIFT_STEP * shift), 2**17 - 1)
        negative = positive * self.pick(1, 1, 0, 0.1, -0.5)
        bias = rng.normal(0, spread / 2, channels)
        if rng.random() < 0.1:
            shift = rng.integers(0, 16, channels)
            positive, negative = rng.integers(-(2**17), 2**17, (2, channels)) >> rng.integers(17)
            bias = rng.integers(-(2**31), 2**31, channels) >> rng.integers(0, 24, channels)
        zero_point = self.pick(rng.integers(-60, 60, channels), np.full(channels, -128))
        table = rng.permutation(256).astype(np.int8) if rng.random() < 0.2 else None
        constants = bias, shift, positive, negative, zero_point
        types = np.int32, np.uint8, np.int32, np.int32, np.int8
        return g.Requantisation(*map(np.ndarray.astype, constants, types), table)

    def window(self, size, same):
        """The output's size, and the window's kernel, stride, dilation and padding."""
        axes = []
        for length in size:
            kernel = self.pick(1, 1, 2, 3, 3, 3, 3, 4, 5, 7, 11)
            stride, dilation = self.pick(1, 1, 1, 2, 2, 3, 4), self.pick(1, 1, 1, 1, 2, 3)
            reach = (kernel - 1) * dilation + 1
            before, after = (int(n) for n in self.rng.integers(0, reach + 1, 2))
            before = self.pick(before, before, reach // 2, 0, -1)
            outputs = max(1, (length + before + after - reach) // stride + 1)
            if same:
                outputs, stride, before = length, 1, reach // 2
            axes.append((outputs, kernel, stride, dilation, before))
        size, kernel, stride, dilation, padding = zip(*axes, strict=True)
        return size, kernel, {"stride": stride, "dilation": dilation, "padding": padding}

    def conv(self, source, outputs=None, groups=None, same=False, kernel=None, size=None, **fields):
        channels, *input_size = self.shapes[source]
        if groups is None:
            divisors = [n for n in range(1, channels + 1) if channels % n == 0]
            groups = 1 if outputs else self.pick(1, 1, 1, channels, channels, self.pick(*divisors))
        if outputs is None:
            each = (
                self.pick(1, 1, 1, 2, 3)
                if groups == channels
                else max(1, self.channels() // groups)
            )
            outputs = groups * each
        if kernel is None:
            size, kernel, window = self.window(input_size, same)
            fields = window | fields
        shape = (outputs, channels // groups, *kernel)
        weights = random_values(self.rng, shape, -g.WEIGHT_LIMIT)
        if self.rng.random() < 0.1:
            weights[:] = weights[:, :, :1, :1]
        separate_pads = groups == channels or channels <= 4
        pad_value = np.resize(random_values(self.rng, channels if separate_pads else 1), channels)
        fields = {
            "weights": weights,
            "pad_value": pad_value,
            "requantisation": self.requantisation(outputs, weights[0].size),
        } | fields
        return self.add_operator(g.Conv, [source], (outputs, *size), groups=groups, **fields)

    def in_parts(self, source):
        """As the phases of a transposed convolution."""
        channels, height, width = self.shapes[source]
        step = self.pick((2, 2), (2, 2), (1, 2), (3, 2), (2, 3))
        size = (height * step[0] + self.pick(0, 1), width * step[1] + self.pick(0, 1))
        outputs, groups = self.pick((self.channels(), 1), (channels, channels))
        shared = {}
        for origin in product(*map(range, step)):
            count = tuple(-((o - n) // s) for o, n, s in zip(origin, size, step, strict=True))
            kernel = self.pick(1, 2), self.pick(1, 2)
            fields = {"padding": (self.pick(0, 1), self.pick(0, 1))} | shared
            part = g.Part(origin, step, count)
            output = self.conv(
                source, outputs, groups, kernel=kernel, size=size, part=part, **fields
            )
            shared = {"output": output, "pad_value": self.operators[-1].pad_value}
        return output

    def max_pool(self, source, kernel=None, size=None, **window):
        channels, *input_size = self.shapes[source]
        if kernel is None:
            size, kernel, window = self.window(input_size, same=False)
        return self.add_operator(g.MaxPool, [source], (channels, *size), kernel=kernel, **window)

    def pooled_conv(self, source):
        source = self.conv(source)
        size = self.shapes[source][1:]
        kernel = tuple(min(self.pick(2, 2, 2, 1, 3), length) for length in size)
        stride = tuple(length + self.pick(0, 0, 0, 1) for length in kernel)
        size = [(n - k) // s + 1 for n, k, s in zip(size, kernel, stride, strict=True)]
        return self.max_pool(source, kernel, size, stride=stride)

    def whole_map(self, source, outputs=None, groups=None):
        """A global pool or a fully connected layer."""
        return self.conv(source, outputs, groups, kernel=self.shapes[source][1:], size=(1, 1))

    def upsample(self, source):
        channels, height, width = self.shapes[source]
        factor = self.pick((2, 2), (2, 2), (1, 3), (3, 2))
        shape = (channels, height * factor[0], width * factor[1])
        return self.add_operator(g.Upsample, [source], shape, factor=factor)

    def add(self, source, other=None):
        shape = self.shapes[source]
        alike = [name for name, one in self.shapes.items() if one == shape]
        other = (
            other or self.pick(self.pick(*alike), None) or self.conv(source, shape[0], same=True)
        )
        weights = random_values(self.rng, (2, shape[0]), -g.WEIGHT_LIMIT)
        fields = {"weights": weights, "requantisation": self.requantisation(shape[0], 2)}
        return self.add_operator(
            g.Add, self.rng.permutation([source, other]).tolist(), shape, **fields
        )

    def gate(self, source):
        shape = self.shapes[source]
        gate = self.whole_map(source, shape[0], shape[0])
        within_limit = np.maximum(np.arange(-128, 128), -g.WEIGHT_LIMIT).astype(np.int8)
        object.__setattr__(self.operators[-1].requantisation, "table", within_limit)
        zero_point = self.pick(np.full(shape[0], -128), self.rng.integers(-127, 128, shape[0]))
        fields = {"zero_point": zero_point.astype(np.int8)}
        fields["requantisation"] = self.requantisation(shape[0], 2)
        return self.add_operator(g.Gate, [source, gate], shape, **fields)

    def concat(self, source):
        size = self.shapes[source][1:]
        alike = [name for name, shape in self.shapes.items() if shape[1:] == size]
        members = [source]
        for _ in range(self.pick(1, 1, 2)):
            members.append(self.pick(self.pick(*alike), None) or self.conv(source, same=True))
        channels = sum(self.shapes[name][0] for name in members)
        return self.add_operator(
            g.Concat, self.rng.permutation(members).tolist(), (channels, *size)
        )

    def gather(self, source):
        channels, *size = self.shapes[source]
        first, last = np.sort(self.rng.integers(0, channels, 2))
        chosen = self.pick(
            np.arange(first, last + 1),
            self.rng.permutation(channels),
            self.rng.integers(0, channels, self.channels()),
        ).astype(np.int32)
        return self.add_operator(g.Gather, [source], (len(chosen), *size), channels=chosen)

    def channels(self):
        return self.pick(1, 3, 4, 7, 8, 9, 15, 16, 17, 32, int(self.rng.integers(1, 50)))

    def any_operator(self, source):
        choices = [self.conv] * 5 + [self.pooled_conv] * 2 + [self.add, self.concat] * 2
        choices += [self.max_pool, self.whole_map, self.gate, self.gather]
        if np.prod(self.shapes[source]) < 4000:
            choices += [self.upsample, self.in_parts]
        return self.pick(*choices)(source)


def _start(rng, largest):
    builder = Builder(rng, (1, 1, 1))
    channels = builder.pick(3, builder.channels(), builder.channels())
    size = rng.integers(1, largest + 1, 2)
    if rng.random() < 0.1:
        size = (rng.integers(1, 4), rng.integers(largest, 12 * largest))
    builder.shapes["input"] = (channels, *map(int, size))
    return builder


def random_layer(rng, largest=20):
    builder = _start(rng, largest)
    return builder.graph(builder.any_operator("input"))


def random_graph(rng, largest=18):
    builder = _start(rng, largest)
    ends = ["input"]
    for _ in range(rng.integers(3, 9)):
        source = builder.pick(ends[-1], ends[-1], builder.pick(*ends))
        if np.prod(builder.shapes[source]) < 30_000:
            ends.append(builder.any_operator(source))
    read = {name for operator in builder.operators for name in operator.inputs}
    return builder.graph(*(name for name in ends if name not in read or rng.random() < 0.15))
