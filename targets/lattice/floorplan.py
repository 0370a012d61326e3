"""Chooses the sites of a design's multipliers and block RAMs, ahead of nextpnr.

nextpnr fixes these before the logic between them has settled. With nearly all sites taken, that
scatters neighbours over the chip, and the wires no longer fit. Here the netlist becomes a network
of resistors, which tells how strongly the logic ties each block to each other, and annealing then
puts the blocks with strong ties side by side.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import splu

from litenpu.errors import Error

Matrix = NDArray[np.float64]
Cell = dict[str, Any]
"""As in Yosys's JSON."""

WIDEST_NET = 12
"""Cells. Wider nets are clocks, resets and enables, which say nothing of who are neighbours."""
SWEEPS = 1000


class Site(NamedTuple):
    kind: str
    x: int
    y: int
    name: str


def place(module: Any, sites: Sequence[Site], pins: tuple[int, int], seed: int) -> None:
    """Gives each block of a flat `module` a site of its kind. The ports all count as at `pins`."""
    cells = list(module["cells"].values())
    available = Counter(site.kind for site in sites)
    for kind, used in Counter(cell["type"] for cell in cells).items():
        if used > available.get(kind, used):
            raise Error(f"the design needs {used} of {kind}, and the chip has {available[kind]}")
    blocks = [cell for cell in cells if cell["type"] in available]
    logic = [cell for cell in cells if cell["type"] not in available]
    ports: Cell = {
        "type": "",
        "connections": {n: port["bits"] for n, port in module["ports"].items()},
    }

    places = [*sites, Site("", *pins, "")]
    ties = _ties([*blocks, ports], logic)
    chosen = _anneal(ties, [cell["type"] for cell in (*blocks, ports)], places, seed)
    for cell, at in zip(blocks, chosen, strict=False):
        cell["attributes"]["BEL"] = "X{0.x}/Y{0.y}/{0.name}".format(places[at])


def _ties(blocks: list[Cell], logic: list[Cell]) -> Matrix:
    """The conductance that `logic` leaves between each pair of blocks: a Schur complement."""
    gates = [cell for cell in logic if cell["type"] != "TRELLIS_FF"]
    nets = _nets([*blocks, *gates], [cell for cell in logic if cell["type"] == "TRELLIS_FF"])
    first_net = len(blocks) + len(gates)
    # Each net is a star, whose wire grows as the root of its cells.
    conductances, hubs, members = zip(
        *(
            ((2 * len(net)) ** 0.5 / (len(net) - 1), hub, member)
            for hub, net in enumerate(nets, first_net)
            for member in net
        ),
        strict=True,
    )
    size, count = first_net + len(nets), len(blocks)
    stars = sparse.csc_array((conductances, (hubs, members)), shape=(size, size))
    network = sparse.csc_array(laplacian(stars + stars.T))
    # The slight leak grounds logic that reaches no block.
    inner = network[count:, count:] + 1e-6 * sparse.eye_array(size - count, format="csc")
    edge = network[count:, :count]
    solver = splu(inner, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    ties = edge.T @ solver.solve(edge.toarray())
    np.fill_diagonal(ties, 0)
    return ties


def _nets(cells: list[Cell], registers: list[Cell]) -> list[set[int]]:
    """The numbers of the cells on each net. A chain of registers is as long as the bare wire."""
    pins = [
        (bit, number)
        for number, cell in enumerate(cells)
        for bits in cell["connections"].values()
        for bit in bits
        if isinstance(bit, int)
    ]
    links = [(cell["connections"]["DI"][0], cell["connections"]["Q"][0]) for cell in registers]
    ends = np.array([link for link in links if isinstance(link[0], int)], int).reshape(-1, 2)
    size = 1 + max(max(pins)[0], ends.max(initial=0))
    _, joined = connected_components(sparse.coo_array((np.ones(len(ends)), ends.T), (size, size)))
    nets = defaultdict(set)
    for bit, number in pins:
        nets[joined[bit]].add(number)
    return [net for net in nets.values() if 1 < len(net) <= WIDEST_NET]


def _anneal(ties: Matrix, kinds: list[str], sites: list[Site], seed: int) -> list[int]:
    """Each block's site, for the least sum of tie × distance."""
    rng, blocks = np.random.default_rng(abs(seed)), len(kinds)
    # Blocks without ties fill the spare sites, so that every move is a swap.
    spare = Counter(site.kind for site in sites) - Counter(kinds)
    all_kinds, ties = np.array([*kinds, *spare.elements()]), np.pad(ties, (0, spare.total()))
    at = np.empty(len(sites), int)
    at[np.argsort(all_kinds, kind="stable")] = np.argsort([s.kind for s in sites], kind="stable")
    points = np.array([(site.x, site.y) for site in sites], float)
    distances = np.abs(points[:, None] - points).sum(axis=2)
    peers = {kind: np.flatnonzero(all_kinds == kind) for kind in all_kinds}

    costs = ties @ distances[at]  # Of each block on each site, while the others stay.
    typical = ties.sum() / blocks
    for temperature in typical * np.geomspace(30, 0.04, SWEEPS):
        for one in rng.permutation(blocks):
            others = peers[all_kinds[one]]
            here, there = at[one], at[others]
            change = costs[one, there] + costs[others, here] - costs[others, there]
            change += 2 * ties[one, others] * distances[here, there]
            other = others[np.argmin(change - temperature * rng.gumbel(size=len(others)))]
            if other != one:
                costs += np.outer(ties[one] - ties[other], distances[at[other]] - distances[here])
                at[one], at[other] = at[other], here
    return at[:blocks].tolist()
