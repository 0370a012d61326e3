"""Each model must give ONNX Runtime's result, and with no more operators than it needs."""

import numpy as np
import pytest

from support.onnx_models import Net, checked, kinds

POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
BORDER = [0, 0, 1, 1, 0, 0, 1, 1]
MEAN = np.array([0.4, 0.5, 0.6]).reshape(3, 1, 1)


def norm(net, x, channels):
    return net.BatchNormalization(x, *net.rng.uniform(0.5, 2, (4, channels)))


def normalised_input(net):
    swapped = net.Gather("x", [2, 1, 0], axis=1)
    return net.conv(net.Div(net.Sub(swapped, MEAN), MEAN / 2), 3, 4, 3)


def scalings_then_relu6(net):
    x = net.Sub(net.Mul(norm(net, net.conv("x", 3, 3), 3), MEAN), 1.0)
    return net.Min(net.Relu(net.Dropout(net.Identity(x))), 0.5)


def hard_swish(net):
    x = net.conv("x", 3, 4)
    return net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, 6.0)), 6.0)


def hard_sigmoid(net):
    return net.Div(net.Clip(net.Add(net.conv("x", 3, 4), 3.0), 0.0, 6.0), 6.0)


def each_channel_alone(net):
    planes = [net.Mul(net.Unsqueeze(net.Gather("x", c, axis=1), [1]), 0.5) for c in (2, 0)]
    return net.conv(net.Concat(*planes, axis=1), 2, 4, 3)


def tiled_upsampling(net):
    x = net.Transpose(net.conv("x", 3, 4), perm=[0, 2, 3, 1])
    x = net.Reshape(net.Tile(net.Unsqueeze(x, [2]), [1, 1, 2, 1, 1]), [1, 20, 8, 4])
    x = net.Reshape(net.Tile(net.Unsqueeze(x, [3]), [1, 1, 1, 2, 1]), [1, 20, 16, 4])
    return net.conv(net.Transpose(x, perm=[0, 3, 1, 2]), 4, 2)


def gelu(net):
    x = net.conv("x", 3, 4)
    return net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5)


def relu_after_pool(net):
    return net.Relu(net.MaxPool(net.conv("x", 3, 4), **POOL))


def negation_after_pool(net):
    return net.Neg(net.MaxPool(net.conv("x", 3, 4), **POOL))


def zeros_round_a_rectified_map(net):
    return net.MaxPool(net.Pad(net.Relu(net.conv(net.Pad("x", BORDER), 3, 4, 3)), BORDER), **POOL)


def zeros_round_a_signed_map(net):
    return net.MaxPool(net.Pad(net.conv("x", 3, 4), BORDER), **POOL)


def minus_infinity_round_a_map(net):
    return net.MaxPool(net.Pad(net.conv("x", 3, 4), BORDER, -np.inf), **POOL)


def norm_between_relu_and_padding(net):
    return net.conv(norm(net, net.Relu(net.conv("x", 3, 8)), 8), 8, 4, 3)


def norm_between_relu_and_pointwise(net):
    return net.conv(norm(net, net.Relu(net.conv("x", 3, 8)), 8), 8, 4)


def sum_read_twice(net):
    x = net.conv("x", 3, 4)
    return net.Add(net.conv(net.Relu(x), 4, 4), x)


def shuffle_from_shapes(net):
    x = net.conv("x", 3, 6)
    size = net.Slice(net.Shape(x), [2], [4])
    groups = net.Reshape(x, net.Concat([1, 2, 3], size, axis=0))
    return net.conv(net.Reshape(net.Transpose(groups, perm=[0, 2, 1, 3, 4]), net.Shape(x)), 6, 4)


def squeeze_and_excite(net):
    x = net.conv("x", 3, 4)
    gate = net.Sigmoid(net.MatMul(net.ReduceMean(x, axes=[2, 3], keepdims=0), net.weights(4, 4)))
    return net.Mul(net.Expand(net.Unsqueeze(gate, [2, 3]), net.Shape(x)), x)


def focus(net):
    corners = [[0, 0], [1, 0], [0, 1], [1, 1]]
    parts = [net.Slice("x", corner, [99, 99], [2, 3], [2, 2]) for corner in corners]
    return net.conv(net.Concat(*parts, axis=1), 12, 4, 3)


def space_to_depth(net):
    return net.conv(net.SpaceToDepth(net.Relu(net.conv("x", 3, 2)), blocksize=2), 8, 4)


def padded_channels(net):
    return net.Add(net.conv("x", 3, 5), net.Pad("x", [0, 1, 0, 0, 0, 1, 0, 0]))


@pytest.mark.parametrize(
    ("build", "operators"),
    [
        (normalised_input, "Conv"),
        (scalings_then_relu6, "Conv"),
        (hard_swish, "Conv"),
        (gelu, "Conv"),
        (relu_after_pool, "Conv MaxPool"),
        (negation_after_pool, "Conv MaxPool Conv"),
        (zeros_round_a_rectified_map, "Conv MaxPool"),
        (zeros_round_a_signed_map, "Conv Conv MaxPool"),
        (minus_infinity_round_a_map, "Conv MaxPool"),
        (norm_between_relu_and_padding, "Conv Conv Conv"),
        (norm_between_relu_and_pointwise, "Conv Conv"),
        (sum_read_twice, "Conv Conv Conv Add"),
        (shuffle_from_shapes, "Conv Conv"),
        (squeeze_and_excite, "Conv AveragePool Conv Gate"),
        (focus, "Conv Conv Conv Conv Concat Conv"),
        (hard_sigmoid, "Conv"),
        (each_channel_alone, "Gather Conv Gather Conv Concat Conv"),
        (tiled_upsampling, "Conv Upsample Conv"),
        (space_to_depth, "Conv Conv Conv"),
        (padded_channels, "Conv Gather Conv Add"),
    ],
)
def test_what_remains(build, operators, tmp_path):
    net = Net(1, 3, 10, 8)
    model = checked(net.save(tmp_path, build(net)))
    assert kinds(model) == operators.split()
    assert not model.interface.tail


def test_a_very_long_chain_of_functions_takes_several_tables(tmp_path):
    net = Net(1, 3, 4, 4)
    x = "x"
    for _ in range(1000):
        x = net.Tanh(x)
    assert 1 < len(kinds(checked(net.save(tmp_path)))) < 20


def test_only_the_models_own_layers_count_as_work(tmp_path):
    net = Net(1, 3, 10, 8)
    model = checked(net.save(tmp_path, norm_between_relu_and_padding(net)))
    assert model.network.macs == 10 * 8 * (3 * 8 + 8 * 4 * 9)
