"""Random graphs: the importer equals ONNX Runtime, and the quantiser rivals its quantiser."""

from collections import defaultdict

import numpy as np
import onnx
import pytest

import litenpu
from litenpu.ir import ort
from litenpu.quantiser.noise import Noise
from support.onnx_models import checked, quantised
from support.random_models import RandomNet

MARGIN = 6.0
"""One bit, in dB. Headroom for unseen inputs costs up to a third of it, and luck the rest."""
MEDIAN_MARGIN = 1.5


def outputs_of(model, samples):
    """Each output's values, for all the samples."""
    session = ort.session(model)
    results = zip(*(session.run(None, {"x": x}) for x in samples), strict=True)
    return {o.name: np.array(v) for o, v in zip(session.get_outputs(), results, strict=True)}


def in_eight_bits(values, seen):
    """As ONNX Runtime stores a tensor. It leaves some inputs and outputs in float; we cannot."""
    low, high = np.min(seen, initial=0), np.max(seen, initial=0)
    step = (high - low) / 255 or 1
    zero = np.rint(-low / step)
    return ((np.rint(np.divide(values, step)) + zero).clip(0, 255) - zero) * step


def decibels(wanted, found):
    noise = Noise()
    noise.add(wanted, found)
    return noise.decibels


def lead(model, rival, program, samples):
    """How many dB our worst output gains on that of ONNX Runtime's file `rival`."""
    wanted = outputs_of(model, samples)
    theirs = outputs_of(onnx.load(rival), in_eight_bits(samples, samples))
    ours = defaultdict(list)
    with litenpu.Session(program, "reference") as session:
        for x in samples:
            for name, values in session.run(x).outputs.items():
                ours[name].append(values)
    return min(
        decibels(values, ours[name]) - decibels(values, in_eight_bits(theirs[name], values))
        for name, values in wanted.items()
    )


def float_graph_lead(seed, folder):
    net = RandomNet(seed)
    outputs, samples = net.grow(2 + seed % 8), net.samples(8)
    model, path = net.model(*outputs), net.save(folder, *outputs)
    checked(path, samples[0])
    program = litenpu.compile(path, samples)
    return lead(model, quantised(model, samples, folder), program, samples)


@pytest.mark.parametrize("first", range(4))
def test_random_graphs_are_as_precise_as_onnx_runtime_makes_them(first, scale, tmp_path):
    leads = {seed: float_graph_lead(seed, tmp_path) for seed in range(first, 120 * scale, 4)}
    assert {seed: each for seed, each in leads.items() if each < -MARGIN} == {}
    assert np.median(list(leads.values())) > -MEDIAN_MARGIN


@pytest.mark.parametrize("seed", range(200, 240))
def test_a_quantised_random_graph_is_as_precise_as_in_onnx_runtime(seed, tmp_path):
    net = RandomNet(seed)
    model, samples = net.model(*net.grow(1 + seed % 6)), net.samples()
    path = quantised(model, samples, tmp_path, net.pick("QInt8", "QUInt8"))
    assert lead(model, path, litenpu.compile(path, samples), samples) > -MARGIN
