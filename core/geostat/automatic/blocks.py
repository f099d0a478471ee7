"""Cut monitors into the blocks that a likelihood takes as independent."""

from __future__ import annotations

import numpy as np

from ...runtime import sizes
from ..anisotropy import compass_axes
from ..network import Network

_THINNING = 12


def unit_places(network: Network) -> tuple[np.ndarray, float]:
    """Return the monitors east, north and up of their centre with unit variance, and that unit."""
    main = network.points[~network.remote]
    places = (network.points - main.mean(axis=0)) @ compass_axes(network.points)
    unit = float(np.sqrt(places[~network.remote].var(axis=0).sum() / 2))
    return places / unit, unit


def blocks_at_every_scale(places: np.ndarray, rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Cut the shuffled ``rows`` into compact blocks.

    Where they make over ``most``, take some: half from all monitors, which show the short range,
    and the rest from ever thinner samples, which show the long one.
    """
    if len(rows) <= most * sizes.BLOCK:
        return compact_blocks(places, rows, most)
    blocks = []
    while len(rows) > sizes.BLOCK:
        most = max(most // 2, 1)
        blocks += compact_blocks(places, rows, most)
        rows = rows[: max(len(rows) // _THINNING, sizes.BLOCK)]
    return [*blocks, rows]


def compact_blocks(
    places: np.ndarray, rows: np.ndarray, wanted: int, depth: int = 0
) -> list[np.ndarray]:
    """Halve the ``rows`` until they fit a block, and return at most the ``wanted`` number."""
    count = -(-len(rows) // sizes.BLOCK)
    if count <= 1 or not wanted:
        return [rows] * bool(wanted)
    own = places[rows]
    order = np.argsort(own[:, np.argmax(own.var(axis=0))], kind="stable")
    low, high = np.split(rows[order], [len(rows) * (count // 2) // count])
    # An odd block goes to either side in turn, so that those taken are spread over the map.
    share = count // 2 if wanted >= count else (wanted + (depth + len(rows)) % 2) // 2
    return compact_blocks(places, low, share, depth + 1) + compact_blocks(
        places, high, wanted - share, depth + 1
    )
