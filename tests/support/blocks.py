"""A block of ONNX nodes between two convolutions, and how well the accelerator runs it."""

import numpy as np

import litenpu
from litenpu import importers
from support.onnx_models import Net, checked, expected


def between_convs(build, opset=19):
    """`build(net, x)` takes a map of 12×7×10, and gives one of 12 channels."""
    net = Net(1, 5, 7, 10, opset=opset)
    net.conv(build(net, net.conv("x", 5, 12, 3)), 12, 6)
    return net


def snr_on_accelerator(net, folder, samples=None, calibrated=True):
    """In dB against ONNX Runtime, with no host. An unquantised float graph must agree too."""
    path, samples = net.save(folder), samples or net.samples()
    model = checked(path, samples[0]) if calibrated else importers.load(path)
    assert not model.interface.tail
    program = litenpu.compile(path, samples if calibrated else None)
    with litenpu.Session(program, backend="reference") as session:
        (found,) = session.run(samples[0]).outputs.values()
    (wanted,) = expected(path, samples[0]).values()
    return 20 * np.log10(np.linalg.norm(wanted) / np.linalg.norm(found - wanted))
