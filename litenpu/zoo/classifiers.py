"""The shapes of classifiers, up to their logits."""

import numpy as np

from litenpu.importers.builder import Builder, Window
from litenpu.importers.head_finder.readings import classifiers
from litenpu.ir.float_graph import LINEAR, RELU, RELU6, Activation
from litenpu.ir.model import Model
from litenpu.ir.model_io import Interface
from litenpu.ir.numbers import Pair
from litenpu.vision.heads import Head
from litenpu.vision.preprocessing import MODES, Preprocessing

IMAGENET_SIZE = (224, 224)
IMAGENET_CLASSES = 1000


class _Sketch(Builder):
    """A builder that numbers its layers and leaves their weights blank."""

    def __init__(self, channels: int, size: Pair) -> None:
        super().__init__("input", (channels, *size))

    def layer(
        self,
        source: str,
        filters: int,
        window: Window,
        activation: Activation = RELU,
        groups: int = 1,
    ) -> str:
        shape = filters, self.shapes[source][0] // groups, *window.kernel
        weights = np.broadcast_to(np.float32(1), shape)
        return self.conv(
            self._next("conv"), source, weights, 0, window, groups, activation=activation
        )

    def dense(self, source: str, filters: int, activation: Activation = LINEAR) -> str:
        return self.layer(source, filters, self.covering(source), activation)

    def pool(self, source: str, window: Window) -> str:
        return self.max_pool(self._next("pool"), source, window)

    def average(self, source: str) -> str:
        return self.average_pool(self._next("average"), source, self.covering(source))

    def residual(self, first: str, second: str, activation: Activation) -> str:
        name = self._next("add")
        return self.activate(name, self.add(name, first, second), activation)

    def expand(self, squeezed: str, filters: int) -> str:
        halves = [self.layer(squeezed, filters, _same(kernel)) for kernel in (1, 3)]
        return self.concat(self._next("concat"), halves)

    def model(self, logits: str) -> Model:
        network = self.finish([logits])
        return Model(
            name="",
            network=network,
            interface=Interface.of_maps(network.shapes, network.input, network.outputs),
            preprocessing=Preprocessing() if self.shapes[self.input][0] in MODES else None,
            head=next(classifiers(network), Head()),
        )

    def _next(self, kind: str) -> str:
        return f"{kind}_{len(self.producers)}"


def _same(kernel: int, stride: int = 1) -> Window:
    return Window.square(kernel, stride, kernel // 2)


def _resnet(size: Pair | None, depths: tuple[int, ...], bottleneck: bool) -> Model:
    net = _Sketch(3, size or IMAGENET_SIZE)
    x = net.pool(net.layer(net.input, 64, _same(7, 2)), _same(3, 2))
    for stage, depth in enumerate(depths):
        width = 64 << stage
        filters = 4 * width if bottleneck else width
        for block in range(depth):
            stride = 2 if stage and not block else 1
            skip = x
            if stride > 1 or net.shapes[x][0] != filters:
                skip = net.layer(x, filters, _same(1, stride), LINEAR)
            if bottleneck:
                x = net.layer(x, width, _same(1))
            x = net.layer(x, width, _same(3, stride))
            x = net.layer(x, filters, _same(1 if bottleneck else 3), LINEAR)
            x = net.residual(x, skip, RELU)
    return net.model(net.dense(net.average(x), IMAGENET_CLASSES))


def resnet18(size: Pair | None) -> Model:
    return _resnet(size, (2, 2, 2, 2), bottleneck=False)


def resnet50(size: Pair | None) -> Model:
    return _resnet(size, (3, 4, 6, 3), bottleneck=True)


def mobilenetv2(size: Pair | None) -> Model:
    net = _Sketch(3, size or IMAGENET_SIZE)
    x = net.layer(net.input, 32, _same(3, 2), RELU6)
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for stage, (filters, depth, stride) in enumerate(stages):
        for block in range(depth):
            skip = x
            if stage:
                x = net.layer(x, 6 * net.shapes[x][0], _same(1), RELU6)
            width = net.shapes[x][0]
            x = net.layer(x, width, _same(3, 1 if block else stride), RELU6, groups=width)
            x = net.layer(x, filters, _same(1), LINEAR)
            if block:
                x = net.residual(x, skip, LINEAR)
    x = net.layer(x, 1280, _same(1), RELU6)
    return net.model(net.dense(net.average(x), IMAGENET_CLASSES))


def squeezenet(size: Pair | None) -> Model:
    net = _Sketch(3, size or IMAGENET_SIZE)
    x = net.layer(net.input, 64, Window.square(3, stride=2))
    for index, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        if index in (0, 2, 4):
            x = net.pool(x, Window.square(3, stride=2))
        x = net.expand(net.layer(x, width, _same(1)), 4 * width)
    return net.model(net.average(net.layer(x, IMAGENET_CLASSES, _same(1))))


def zynqnet(size: Pair | None) -> Model:
    net = _Sketch(3, size or (256, 256))
    x = net.layer(net.input, 64, _same(3, 2))
    for width, first, second in ((16, 64, 64), (32, 128, 128), (64, 256, 192), (112, 256, 368)):
        x = net.expand(net.layer(x, width, _same(3, 2)), first)
        x = net.expand(net.layer(x, width, _same(1)), second)
    return net.model(net.average(net.layer(x, 1024, _same(1), LINEAR)))


def mnist(size: Pair | None) -> Model:
    net = _Sketch(1, size or (28, 28))
    x = net.pool(net.layer(net.input, 8, _same(5)), Window.square(2, stride=2))
    x = net.pool(net.layer(x, 16, _same(5)), Window.square(3, stride=3))
    return net.model(net.dense(x, 10))


def fully_connected(size: Pair | None) -> Model:
    net = _Sketch(8, size or (7, 7))
    return net.model(net.dense(net.input, 32, RELU))
