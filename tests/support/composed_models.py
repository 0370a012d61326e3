"""Random ONNX graphs around the operators that the compiler composes from others."""

import numpy as np

from support.random_models import RandomNet

COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")


class ComposedNet(RandomNet):
    """Puts one of `KINDS`, which the seeds take in turn, somewhere among the other steps."""

    KINDS = ("interpolation", "own_padding", "pixel_shuffle", "product", "pixel_gate", "layer_norm")

    def __init__(self, seed):
        super().__init__(seed)
        self.kind = self.KINDS[seed % len(self.KINDS)]

    def plan(self, steps):
        plan = super().plan(steps)
        plan.insert(self.upto(steps, 0), getattr(self, self.kind))
        return plan

    def interpolation(self, x, c, h, w):
        size = [self.pick(2 * n, self.upto(2 * n + 3)) for n in (h, w)]
        mode = self.pick("linear", "linear", "linear", "cubic", "nearest")
        coordinates = {"coordinate_transformation_mode": self.pick(*COORDINATES)}
        return self.Resize(x, "", "", [1, c, *size], mode=mode, **coordinates)

    def own_padding(self, x, c, h, w):
        top, left, bottom, right = (self.upto(min(n - 1, 4), 0) for n in (h, w, h, w))
        pads = [0, 0, top, left, 0, 0, bottom, right]
        return self.Pad(x, pads, mode=self.pick("reflect", "edge"))

    def pixel_shuffle(self, x, c, h, w):
        block = self.upto(3, 2)
        deep = self.conv(x, c, self.upto(9) * block**2)
        if self.rng.random() < 0.5:
            return self.DepthToSpace(deep, blocksize=block, mode=self.pick("CRD", "DCR"))
        split = self.Reshape(deep, [1, -1, block, block, h, w])
        spread = self.Transpose(split, perm=[0, 1, 4, 2, 5, 3])
        return self.Reshape(spread, [1, -1, h * block, w * block])

    def product(self, x, c, h, w):
        return self.Mul(x, self.pick(self.Identity, self.Sigmoid, self.Relu)(self.conv(x, c, c, 3)))

    def pixel_gate(self, x, c, h, w):
        return self.Mul(self.Sigmoid(self.conv(x, c, 1, 3)), x)

    def layer_norm(self, x, c, h, w):
        width = self.upto(40, 12)
        x, scale, offset = self.conv(x, c, width, 3), *self.factors(2, width)
        if self.opset >= 17 and self.rng.random() < 0.7:
            normal = self.LayerNormalization(self.Transpose(x, perm=[0, 2, 3, 1]), scale, offset)
            return self.Transpose(normal, perm=[0, 3, 1, 2])
        centred = self.Sub(x, self.channel_mean(x))
        deviation = self.Sqrt(self.Add(self.channel_mean(self.Pow(centred, 2.0)), 1e-6))
        return self.Mul(self.Div(centred, deviation), np.reshape(scale, (-1, 1, 1)))

    def channel_mean(self, x):
        return self.ReduceMean(x, [1]) if self.opset >= 18 else self.ReduceMean(x, axes=[1])
