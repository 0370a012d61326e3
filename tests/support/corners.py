"""Hand-made graphs for the accelerator's bench."""

from dataclasses import replace

import numpy as np

from litenpu.scheduler import make_schedule
from support.bench import Conditions
from support.random_graphs import Builder


def builder(*shape):
    return Builder(np.random.default_rng(0), shape)


def plain(net, source, outputs, kernel=(1, 1), size=None, **fields):
    """A convolution without a table, which would keep it from running with its neighbours."""
    constants = replace(net.requantisation(outputs, 16), table=None, curve=None)
    size = size or net.shapes[source][1:]
    return net.conv(source, outputs, kernel=kernel, size=size, requantisation=constants, **fields)


def exact(bench, net, *outputs):
    """Returns the schedule."""
    bench.assert_exact(net.graph(*outputs), net.rng, Conditions())
    return make_schedule(net.graph(*outputs), bench.config)
