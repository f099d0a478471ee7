"""Compress the correlations from a tile of close targets to all monitors.

Over a small tile, the correlation to a distant monitor is smooth, and a few Chebyshev polynomials
give it to about 1e-7. Only the near monitors need their own columns. Every target's vector of
correlations is then a short vector times one matrix, and the kriging variance a small quadratic
form, whatever the number of monitors.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from ...data.space import Space
from ...runtime.blas import product
from ..kernels import Kernel
from ..network import Network

_DEGREE = 8
_NEAR = 2.4  # Half-diagonals from the tile's centre.

_ROOTS = chebpts1(_DEGREE + 1)
_NODES = np.array([(u, v) for u in _ROOTS for v in _ROOTS])
_RIM = np.array([(u, v) for u in (-1, 0, 1) for v in (-1, 0, 1) if u or v])
_KEPT = [i * (_DEGREE + 1) + j for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
_TO_SERIES = np.linalg.inv(chebvander(_ROOTS, _DEGREE))
_TO_COEFFICIENTS = np.kron(_TO_SERIES, _TO_SERIES)[_KEPT]
TERMS = len(_KEPT)


def tiles(xy: np.ndarray, space: Space, size: int) -> Iterator[np.ndarray]:
    """Yield the rows of tiles that are roughly square on the ground, about ``size`` to each."""
    x, y = xy[:, 0], xy[:, 1]
    low, span = np.array([x.min(), y.min()]), np.array([np.ptp(x), np.ptp(y)])
    ground = span * ([np.cos(np.radians(low[1] + span[1] / 2)), 1] if space.geographic else 1)
    wanted = min(max(len(xy) / size, 1), 10_000)
    across = int(np.clip(round(np.sqrt(wanted * ground[0] / max(ground[1], 1e-300))), 1, wanted))
    counts = np.array([across, max(round(wanted / across), 1)])
    scale = counts / np.where(span > 0, span * (1 + 1e-9), 1)
    keys = ((x - low[0]) * scale[0]).astype(np.int16)
    keys += ((y - low[1]) * scale[1]).astype(np.int16) * np.int16(across)
    order = np.argsort(keys, kind="stable")
    yield from filter(len, np.split(order, np.cumsum(np.bincount(keys))[:-1]))


class Tile:
    """Correlations to the monitors ≈ :meth:`basis` transposed, times :meth:`expand` of them."""

    def __init__(self, xy: np.ndarray, network: Network, kernel: Kernel) -> None:
        self._network, self._kernel = network, kernel
        low, high = (np.array([f(xy[:, 0]), f(xy[:, 1])]) for f in (np.min, np.max))
        self._centre, self._half = (low + high) / 2, (high - low) / 2
        self.rim = self._centre + _RIM * self._half
        nodes = network.embed(self._centre + _NODES * self._half)
        self.near = network.around(nodes[len(nodes) // 2], nodes, _NEAR / _ROOTS[-1])
        self._far = product(_TO_COEFFICIENTS, kernel(nodes, network.points))
        self._far[:, self.near] = 0

    def expand(self, by_monitor: np.ndarray) -> np.ndarray:
        """Turn an array with a row per monitor into one with a row per basis function."""
        return np.concatenate([product(self._far, by_monitor), by_monitor[self.near]])

    def basis(self, xy: np.ndarray) -> np.ndarray:
        """Return (functions, targets): the polynomials, then the near monitors' correlations."""
        basis = np.empty((TERMS + len(self.near), len(xy)))
        series = np.ones((_DEGREE + 1, 2, len(xy)))
        series[1] = ((xy - self._centre) / np.where(self._half > 0, self._half, 1)).T
        doubled = 2 * series[1]
        for k in range(2, _DEGREE + 1):
            np.multiply(doubled, series[k - 1], out=series[k])
            series[k] -= series[k - 2]
        start = 0
        for i in range(_DEGREE + 1):
            count = _DEGREE + 1 - i
            np.multiply(series[i, 0], series[:count, 1], out=basis[start : start + count])
            start += count
        network = self._network
        basis[TERMS:] = self._kernel(network.points[self.near], network.embed(xy))
        return basis
