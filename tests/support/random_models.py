"""Seeded random ONNX graphs of the operators that the accelerator runs."""

import numpy as np
import onnx

from support.onnx_models import Net


class RandomNet(Net):
    """Each step reads a recent tensor `x` of shape (1, c, h, w) and gives a new one."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        sides = (int(n) for n in (rng.choice([1, 3, 4, 6, 17]), *rng.integers(6, 20, 2)))
        super().__init__(1, *sides, opset=int(rng.choice([13, 17, 19])), seed=seed)
        self.shapes = {"x": self.shape[1:]}

    def grow(self, steps):
        """The outputs of a graph of that many steps, which ends in a layer with weights."""
        for step in [*self.plan(steps), self.step_conv]:
            x = self.pick(*list(self.shapes)[-2:], list(self.shapes)[-1])
            self.note(step(x, *self.shapes[x]))
        *earlier, last = self.shapes
        others = [self.pick(*earlier[1:])] if self.rng.random() < 0.3 else []
        if self.rng.random() < 0.3:
            last = self.Gemm(
                self.Flatten(last), self.weights(5, np.prod(self.shapes[last])), transB=1
            )
        return last, *others

    def plan(self, steps):
        menu = [getattr(self, name) for name in dir(RandomNet) if name.startswith("step_")]
        return [self.pick(*menu) for _ in range(steps)]

    def note(self, tensor):
        graph = onnx.shape_inference.infer_shapes(self.model(tensor), strict_mode=True).graph
        self.shapes[tensor] = tuple(
            d.dim_value for d in graph.output[0].type.tensor_type.shape.dim[1:]
        )

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def upto(self, highest, lowest=1):
        return int(self.rng.integers(lowest, highest + 1))

    def factors(self, *shape):
        return self.rng.uniform(0.5, 1.5, shape) * self.rng.choice([1, 1, 1, -1], shape)

    def window(self, h, w, largest, dilated):
        dilations = [self.upto(2) if dilated else 1 for _ in "hw"]
        kernel = [
            self.upto(min(largest, (n - 1) // d + 1))
            for n, d in zip((h, w), dilations, strict=True)
        ]
        strides = [self.pick(1, 1, 1, 2, 2, 3, 4) if n > 5 else 1 for n in (h, w)]
        fits = all(k >= s for k, s in zip(kernel, strides, strict=True))
        if dilations == [1, 1] and fits and self.rng.random() < 0.3:
            padding = {"auto_pad": self.pick("VALID", "SAME_UPPER", "SAME_LOWER")}
        else:
            padding = {"pads": [self.upto(k - 1, 0) for k in kernel * 2]}
        return {"kernel_shape": kernel, "strides": strides, **padding} | (
            {"dilations": dilations} if dilated else {}
        )

    def grouped(self, c):
        groups = self.pick(1, 1, c, *(g for g in (2, 3) if c % g == 0))
        return groups, self.upto(20 if groups == 1 else 2)

    def step_conv(self, x, c, h, w):
        window = self.window(h, w, self.pick(3, 3, 11), self.rng.random() < 0.3)
        groups, each = self.grouped(c)
        weights = self.weights(groups * each, c // groups, *window["kernel_shape"])
        return self.Conv(x, weights, self.weights(groups * each) / 4, group=groups, **window)

    step_another_conv = step_third_conv = step_conv

    def step_conv_transpose(self, x, c, h, w):
        strides = [self.upto(3) if n < 12 else 1 for n in (h, w)]
        kernel = [self.upto(4, 2), self.upto(4, 2)]
        groups, each = self.grouped(c)
        return self.ConvTranspose(
            x,
            self.weights(c, each, *kernel),
            group=groups,
            strides=strides,
            pads=[self.upto((k - 1) // 2, 0) for k in kernel * 2],
            output_padding=[self.upto(s - 1, 0) for s in strides],
        )

    def step_pool(self, x, c, h, w):
        window = self.window(h, w, self.pick(3, 3, 13), dilated=False)
        if "pads" in window:
            # Runtimes drop a last window that starts in the padding; onnx's inference keeps it.
            sides = zip(window["kernel_shape"], window["strides"], window["pads"][2:], strict=True)
            window["ceil_mode"] = int(all(k - p >= s for k, s, p in sides)) * self.upto(1, 0)
        if self.rng.random() < 0.5:
            return self.MaxPool(x, **window)
        return self.AveragePool(x, count_include_pad=self.upto(1, 0), **window)

    def step_rectifier(self, x, c, h, w):
        return self.pick(
            lambda: self.Relu(x),
            lambda: self.LeakyRelu(x, alpha=self.pick(0.01, 0.2, -0.5, 2.0)),
            lambda: self.PRelu(x, self.factors(c, 1, 1) / 4),
            lambda: self.Clip(x, *self.pick((0.0, 1.0), (-1.0, 0.5), (0.1, 2.0), ("", 1.0))),
        )()

    step_another_rectifier = step_rectifier

    def step_function(self, x, c, h, w):
        return self.pick(
            lambda: self.Sigmoid(x),
            lambda: self.Tanh(x),
            lambda: self.Mul(x, self.Sigmoid(x)),
            lambda: self.Mul(self.Tanh(self.Softplus(x)), x),
            lambda: self.Div(self.Mul(x, self.Clip(self.Add(x, 3.0), 0.0, 6.0)), 6.0),
        )()

    def step_scaling(self, x, c, h, w):
        k = self.factors(*self.pick((), (c, 1, 1), (1, c, 1, 1)))
        variance = self.rng.uniform(0.5, 2, c)
        return self.pick(
            lambda: self.Mul(k, x),
            lambda: self.Div(x, k),
            lambda: self.Sub(k, x),
            lambda: self.Add(x, k),
            lambda: self.BatchNormalization(x, *self.factors(3, c), variance),
        )()

    step_another_scaling = step_scaling

    def step_add(self, x, c, h, w):
        same = [name for name, shape in self.shapes.items() if shape == (c, h, w) and name != x]
        return self.pick(self.Add, self.Sub)(x, self.pick(*same) if same else self.conv(x, c, c, 3))

    def step_gate(self, x, c, h, w):
        squeezed = self.pick(self.GlobalAveragePool, self.GlobalMaxPool)(x)
        return self.Mul(x, self.pick(self.Sigmoid, self.HardSigmoid)(self.conv(squeezed, c, c)))

    def step_concat(self, x, c, h, w):
        same = [name for name, shape in self.shapes.items() if shape[1:] == (h, w)]
        return self.Concat(self.pick(*same), x, axis=self.pick(1, -3))

    def step_own_pools(self, x, c, h, w):
        """Spatial pyramid pooling, in any order: one channel is read in several forms."""
        sides = self.rng.choice([3, 5, 9], self.upto(2), replace=False).tolist()
        pools = [self.MaxPool(x, kernel_shape=[k, k], pads=[k // 2] * 4) for k in sides]
        return self.Concat(*map(str, self.rng.permutation([x, *pools])), axis=1)

    def step_gather(self, x, c, h, w):
        return self.Gather(x, self.rng.integers(0, c, self.upto(c + 2)), axis=1)

    def step_uneven_channels(self, x, c, h, w):
        gains = np.exp(self.rng.normal(0, 1.5, (c, 1, 1)))
        return self.Div(self.LeakyRelu(self.Mul(x, gains), alpha=0.1), gains)

    def step_slice(self, x, c, h, w):
        axis = self.upto(3)
        count = (c, h, w)[axis - 1]
        start, end = self.upto(count // 3, 0), count - self.upto(count // 3, 0)
        return self.Slice(x, [start], [end], [axis], [self.upto(2)])

    def step_shuffle(self, x, c, h, w):
        groups = self.Reshape(x, [1, 2 - c % 2, -1, h, w])
        return self.Reshape(self.Transpose(groups, perm=[0, 2, 1, 3, 4]), [1, c, h, w])

    def step_resize(self, x, c, h, w):
        return self.Resize(x, "", [1.0, 1.0, *(self.upto(3 if n < 12 else 1) for n in (h, w))])

    def step_pad(self, x, c, h, w):
        top, left, bottom, right = (self.upto(2, 0) for _ in range(4))
        return self.Pad(x, [0, 0, top, left, 0, 0, bottom, right], self.pick(0.0, 0.0, 0.5))

    step_another_pad = step_pad

    def step_channels_last(self, x, c, h, w):
        last = self.Mul(self.Transpose(x, perm=[0, 2, 3, 1]), self.factors(c))
        return self.Transpose(self.MatMul(last, self.weights(c, c)), perm=[0, 3, 1, 2])
