"""An input that only fully connected layers read needs no shape, and so no empty lanes."""

from dataclasses import replace

import numpy as np

from litenpu.config import PIXEL_BYTES, Config
from litenpu.graph import Conv, Graph, Operator
from litenpu.schedule import Placement
from litenpu.scheduler.layers import ceil_div


def flatten_input(graph: Graph, config: Config, outputs: list[str]) -> Graph:
    """The graph with its input as one row of full vectors, where that is possible."""
    tensor = graph.tensors[graph.input]
    channels, height, width = tensor.shape
    vectors = ceil_div(channels * height * width, config.channels)

    def reads_all(operator: Operator) -> bool:
        return (
            isinstance(operator, Conv)
            and operator.weights.shape[1:] == tensor.shape
            and (operator.padding, operator.dilation, operator.part) == ((0, 0), (1, 1), None)
            and graph.tensors[operator.output].shape[1:] == (1, 1)
        )

    def flattened(operator: Operator) -> Operator:
        if not (isinstance(operator, Conv) and graph.input in operator.inputs):
            return operator
        flat = operator.weights.transpose(0, 2, 3, 1).reshape(len(operator.weights), -1)
        flat = np.pad(flat, ((0, 0), (0, -flat.shape[1] % config.channels)))
        weights = flat.reshape(-1, 1, vectors, config.channels).transpose(0, 3, 1, 2)
        return replace(operator, weights=weights, pad_value=np.zeros(config.channels, np.int8))

    readers = [operator for operator in graph.operators if graph.input in operator.inputs]
    possible = min(channels, config.channels) > PIXEL_BYTES and graph.input not in outputs
    if not (possible and vectors < config.bank_depth // 4 and all(map(reads_all, readers))):
        return graph
    flat_input = replace(tensor, shape=(config.channels, 1, vectors))
    operators = tuple(map(flattened, graph.operators))
    return replace(graph, tensors=graph.tensors | {graph.input: flat_input}, operators=operators)


def unflattened(flat: Placement, shape: tuple[int, int, int]) -> Placement:
    """The same bytes, as the tensor of `shape` that the caller has."""
    if flat.shape == shape:
        return flat
    return replace(flat, shape=shape, depth=shape[0], row_bytes=shape[0] * shape[2])
