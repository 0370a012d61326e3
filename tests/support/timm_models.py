"""Real ImageNet classifiers as ONNX, from timm's weights on Hugging Face, without PyTorch."""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx.helper import make_graph, make_model_gen_version, make_node, make_tensor_value_info
from safetensors.numpy import load_file


class _Graph:
    def __init__(self, repository):
        self.weights = load_file(hf_hub_download(repository, "model.safetensors"))
        self.weights |= {"zero": np.float32(0), "six": np.float32(6)}
        self.nodes = []

    def node(self, kind, *inputs, **attributes):
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(make_node(kind, inputs, [name], name, **attributes))
        return name

    def conv(self, x, conv, norm, stride=1, depthwise=False):
        """With its batch norm folded in, as exporters do and ONNX Runtime's quantiser expects."""
        gain, offset, mean, variance = (
            self.weights[f"{norm}.{key}"]
            for key in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + 1e-5)
        weights = self.weights[f"{conv}.weight"] * gain[:, None, None, None]
        self.weights |= {f"{conv}.weight": weights, f"{conv}.bias": offset - mean * gain}
        return self.node(
            "Conv",
            x,
            f"{conv}.weight",
            f"{conv}.bias",
            strides=[stride] * 2,
            pads=[weights.shape[2] // 2] * 4,
            group=len(weights) if depthwise else 1,
        )

    def relu6(self, x):
        return self.node("Clip", x, "zero", "six")

    def relu(self, x):
        return self.node("Relu", x)

    def silu(self, x):
        return self.node("Mul", x, self.sigmoid(x))

    def sigmoid(self, x):
        return self.node("Sigmoid", x)

    def hard_swish(self, x):
        return self.node("HardSwish", x)

    def hard_sigmoid(self, x):
        return self.node("HardSigmoid", x, alpha=1 / 6)

    def pointwise(self, x, conv):
        return self.node("Conv", x, f"{conv}.weight", f"{conv}.bias")

    def excite(self, x, block, activation, gate):
        """Squeeze and excitation, if the block has it."""
        if f"{block}.se.conv_reduce.weight" not in self.weights:
            return x
        squeezed = self.pointwise(self.node("GlobalAveragePool", x), f"{block}.se.conv_reduce")
        factor = gate(self.pointwise(activation(squeezed), f"{block}.se.conv_expand"))
        return self.node("Mul", x, factor)

    def inverted_residuals(self, x, stages, *excitation):
        """Each stage is its depth, its first stride and its activation."""
        for stage, (depth, stride, act) in enumerate(stages):
            for index in range(depth):
                block, skip = f"blocks.{stage}.{index}", x
                norms = (f"{block}.bn{n}" for n in (1, 2, 3))
                if stage:
                    x = act(self.conv(x, f"{block}.conv_pw", next(norms)))
                x = act(self.conv(x, f"{block}.conv_dw", next(norms), 1 if index else stride, True))
                x = self.excite(x, block, *excitation) if excitation else x
                x = self.conv(x, f"{block}.conv_pwl" if stage else f"{block}.conv_pw", next(norms))
                if index:
                    x = self.node("Add", x, skip)
        return x

    def model(self, x, classifier, pooled=False):
        x = self.node("Flatten", x if pooled else self.node("GlobalAveragePool", x))
        x = self.node("Gemm", x, f"{classifier}.weight", f"{classifier}.bias", transB=1)
        used = {name for node in self.nodes for name in node.input}
        graph = make_graph(
            self.nodes,
            "classifier",
            [make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 1000])],
            [onnx.numpy_helper.from_array(v, k) for k, v in self.weights.items() if k in used],
        )
        return make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])


def resnet18():
    net = _Graph("timm/resnet18.a1_in1k")
    x = net.relu(net.conv("image", "conv1", "bn1", 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, index in np.ndindex(4, 2):
        block, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
        skip = x
        if stride == 2:
            skip = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = net.relu(net.conv(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = net.relu(net.node("Add", net.conv(x, f"{block}.conv2", f"{block}.bn2"), skip))
    return net.model(x, "fc")


def mobilenetv2():
    net = _Graph("timm/mobilenetv2_100.ra_in1k")
    x = net.relu6(net.conv("image", "conv_stem", "bn1", 2))
    stages = (1, 1), (2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)
    x = net.inverted_residuals(x, [(*stage, net.relu6) for stage in stages])
    return net.model(net.relu6(net.conv(x, "conv_head", "bn2")), "classifier")


def mobilenetv3_small():
    net = _Graph("timm/mobilenetv3_small_100.lamb_in1k")
    relu, swish = net.relu, net.hard_swish
    x = swish(net.conv("image", "conv_stem", "bn1", 2))
    stages = (1, 2, relu), (2, 2, relu), (3, 2, swish), (2, 1, swish), (3, 2, swish)
    x = net.inverted_residuals(x, stages, relu, net.hard_sigmoid)
    x = net.node("GlobalAveragePool", swish(net.conv(x, "blocks.5.0.conv", "blocks.5.0.bn1")))
    return net.model(swish(net.pointwise(x, "conv_head")), "classifier", pooled=True)


def efficientnet_b0():
    net = _Graph("timm/efficientnet_b0.ra_in1k")
    x = net.silu(net.conv("image", "conv_stem", "bn1", 2))
    stages = (1, 1), (2, 2), (2, 2), (3, 2), (3, 1), (4, 2), (1, 1)
    x = net.inverted_residuals(x, [(*stage, net.silu) for stage in stages], net.silu, net.sigmoid)
    return net.model(net.silu(net.conv(x, "conv_head", "bn2")), "classifier")
