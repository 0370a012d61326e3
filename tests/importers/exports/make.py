"""Writes the exports beside it, untrained: `python make.py torch`, `composed` or `keras`.

They were made with PyTorch 2.13 and 2.14, and with Keras 3.16 and tf2onnx 1.17.
"""

import sys
from pathlib import Path

import onnx

HERE = Path(__file__).parent


def with_torch():
    import torch
    from torch import nn
    from torch.nn import functional

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.tensor([0.4, 0.5, 0.6]).view(1, 3, 1, 1))
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.PReLU(8))
            self.depthwise = nn.Sequential(nn.Conv2d(8, 8, 4, padding="same", groups=8), nn.Mish())
            self.up = nn.Sequential(nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.Hardswish())
            self.gate = nn.Linear(8, 8)
            self.classes = nn.Linear(8 * 4, 5)

        def forward(self, x):
            x = self.depthwise(self.stem((x[:, [2, 1, 0]] - self.mean) / 0.25))
            x = x * self.gate(x.mean((2, 3))).sigmoid().view(x.size(0), -1, 1, 1).expand_as(x)
            half = functional.interpolate(x.chunk(2, 1)[1], scale_factor=2)
            x = functional.max_pool2d(torch.cat([self.up(x), half], 1), 3, 2, ceil_mode=True)
            x = functional.avg_pool2d(functional.silu(x), 4)
            return self.classes(x.flatten(1)).softmax(1)

    torch.manual_seed(0)
    net, x = Net().eval(), (torch.rand(1, 3, 16, 16),)
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(net, x, HERE / "torchscript.onnx", dynamo=False, opset_version=13, **free)
    torch.onnx.export(net, x, HERE / "dynamo.onnx", dynamo=True, external_data=False)
    return "torchscript", "dynamo"


def composed():
    import torch
    from torch import nn
    from torch.nn import functional

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Conv2d(3, 32, 3, 2, 1, padding_mode="reflect")
            self.norm = nn.LayerNorm(32)
            self.gate = nn.Conv2d(8, 1, 3, padding=1, padding_mode="replicate")
            self.last = nn.Conv2d(8, 4, 1)

        def forward(self, image):
            x = self.norm(self.stem(image).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            x = functional.pixel_shuffle(x, 2)
            x = x * self.gate(x).sigmoid()
            x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            return functional.interpolate(self.last(x), image.shape[2:], mode="bilinear")

    torch.manual_seed(0)
    net, x = Net().eval(), (torch.rand(1, 3, 16, 12),)
    torch.onnx.export(net, x, HERE / "composed-torchscript.onnx", dynamo=False, opset_version=11)
    torch.onnx.export(net, x, HERE / "composed-dynamo.onnx", dynamo=True, external_data=False)
    return "composed-torchscript", "composed-dynamo"


def with_keras():
    import keras
    import tensorflow as tf
    import tf2onnx
    from keras import layers

    keras.utils.set_random_seed(0)
    image = keras.Input((16, 16, 3))
    x = layers.ZeroPadding2D(((0, 1), (0, 1)))(layers.Rescaling(2, -1)(image))
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(8, 3, 2)(x)))
    x = layers.SeparableConv2D(8, 3, padding="same", depth_multiplier=2, activation="swish")(x)
    x = layers.Concatenate()([x, layers.UpSampling2D()(layers.AveragePooling2D(3, 2, "same")(x))])
    x = layers.Conv2DTranspose(4, 3, 2, "same", activation="relu")(x)
    x = layers.MaxPooling2D(3, 3, "same")(layers.Cropping2D(2)(x))
    net = keras.Model(image, layers.Dense(5, "softmax")(layers.Flatten()(x)))
    signature = [tf.TensorSpec(image.shape, name="x")]
    tf2onnx.convert.from_function(tf.function(net), signature, output_path=HERE / "tf2onnx.onnx")
    return ("tf2onnx",)


if __name__ == "__main__":
    makers = {"torch": with_torch, "composed": composed, "keras": with_keras}
    for name in makers[sys.argv[1]]():
        model = onnx.load(HERE / f"{name}.onnx")
        for node in model.graph.node:  # These hold paths of the machine that made the file.
            node.doc_string = ""
            del node.metadata_props[:]
        onnx.save(model, HERE / f"{name}.onnx")
