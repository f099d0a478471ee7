"""Krige a tile of close places from a short summary of their covariances to all monitors.

Over a small tile, the covariance to a distant monitor is smooth, and a few Chebyshev polynomials
give it to about 1e-7. Only the near monitors need their own columns. Every place's vector of
covariances is then a short vector times one matrix, and the kriging variance a small quadratic
form, whatever the number of monitors. This is a fast path, which tests hold against the plain one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.spatial.distance import cdist

from ...runtime.blas import product
from ..kernels.pairs import Pairs
from ..network import Network
from .solver import KrigingSystem, row_squares

_DEGREE = 8

_NEAR = (2.4, 3.3, 4.5)
"""In half-diagonals from a tile's centre. Polynomials of that degree serve monitors beyond.

The first is nearly always enough. Each further one leaves about a tenth of the error.
"""

_TOLERANCE = 5e-6
"""In standard deviations. A tile that is further from the plain solution is not used."""

_SHARE_OF_ERROR = 1e-4
"""A tighter limit where kriging is very precise: a share of the standard error."""

_SMALLEST_TILE = 400
"""Places. With fewer, making a tile costs more than it saves."""

_USUAL_TILE = 7000
"""Places, where there are at least ``_PLACES_PER_MONITOR``. With fewer, tiles are smaller."""

_PLACES_PER_MONITOR = 2000
_MOST_TILES = 10_000

_CROWDED = 2.5
"""Times the size that was meant. Addresses crowd in towns, where a tile is cut up again."""

_MOST_FUNCTIONS = 600
_MOST_FUNCTIONS_PER_MONITOR = 0.7
"""A tile with more polynomials and near monitors than either of these is no quicker."""

# A tile spans −1 to 1 on each axis. The polynomials are those up to a total degree.
_ROOTS = chebpts1(_DEGREE + 1)
_NODES = np.array([(u, v) for u in _ROOTS for v in _ROOTS])
_RIM = np.array([(u, v) for u in (-1, 0, 1) for v in (-1, 0, 1) if u or v])
_KEPT = [i * (_DEGREE + 1) + j for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
_TO_SERIES = np.linalg.inv(chebvander(_ROOTS, _DEGREE))
_TO_COEFFICIENTS = np.kron(_TO_SERIES, _TO_SERIES)[_KEPT]
_POLYNOMIALS = len(_KEPT)


class Kriged(NamedTuple):
    """What simple kriging makes of the monitors at some places."""

    residual: np.ndarray
    explained: np.ndarray
    """The variance that the monitors take away."""
    trend: np.ndarray
    """The columns of the trend's basis."""

    @classmethod
    def of(
        cls, covariances: np.ndarray, weights: np.ndarray, whitening: np.ndarray, basis: np.ndarray
    ) -> Kriged:
        """The plain form, from (places, monitors) of ``covariances``. See ``ExactKriging``."""
        white = product(covariances, whitening)
        return cls(product(covariances, weights), row_squares(white), product(white, basis))


def worth_tiling(system: KrigingSystem, places: int) -> bool:
    """Say whether tiles can serve so many ``places``, and would be quicker."""
    many_monitors = len(system.network) > 2 * _POLYNOMIALS
    return system.process.kernel.smooth and many_monitors and places >= _SMALLEST_TILE


def tiles(xy: np.ndarray, network: Network) -> list[np.ndarray]:
    """Return the rows in each of some tiles that are roughly square on the ground."""
    x, y = xy.T
    low = np.array([x.min(), y.min()])
    span = np.array([x.max(), y.max()]) - low
    width, height = span
    if network.space.geographic:
        width *= np.cos(np.radians(low[1] + height / 2))

    # Where monitors are dense among the places, smaller tiles have fewer of them near.
    inside = ((network.xy >= low) & (network.xy <= low + span)).all(axis=1).sum()
    shrinking = np.clip(np.sqrt(len(xy) / max(inside, 1) / _PLACES_PER_MONITOR), 0.1, 1)
    size = int(max(_USUAL_TILE, 8 * len(network)) * shrinking)
    wanted = min(max(len(xy) / size, 1), _MOST_TILES)
    across = int(np.clip(round(np.sqrt(wanted * width / max(height, 1e-300))), 1, wanted))
    down = max(round(wanted / across), 1)

    # Short whole numbers are sorted by counting, which is quick.
    scale = np.array([across, down]) / np.where(span > 0, span * (1 + 1e-9), 1)
    keys = ((x - low[0]) * scale[0]).astype(np.int16)
    keys += ((y - low[1]) * scale[1]).astype(np.int16) * np.int16(across)
    order = np.argsort(keys, kind="stable")
    found = []
    for rows in np.split(order, np.cumsum(np.bincount(keys))[:-1]):
        if _CROWDED * size < len(rows) < len(xy):
            found += [rows[own] for own in tiles(xy[rows], network)]
        elif len(rows):
            found.append(rows)
    return found


class _Tile:
    """Covariances to the monitors ≈ :meth:`functions` transposed, times :meth:`summarise`."""

    def __init__(self, xy: np.ndarray, system: KrigingSystem, near: float) -> None:
        self._network = system.network
        self._kernel = system.process.kernel
        low = np.array([xy[:, 0].min(), xy[:, 1].min()])
        high = np.array([xy[:, 0].max(), xy[:, 1].max()])
        self._centre = (low + high) / 2
        self._half = (high - low) / 2
        self.rim = self._centre + _RIM * self._half

        nodes = self._network.metric.embed(self._centre + _NODES * self._half)
        middle = len(nodes) // 2
        distance = cdist(nodes, self._network.points)
        half_diagonal = np.linalg.norm(nodes - nodes[middle], axis=1).max() / _ROOTS[-1]
        self.near = np.flatnonzero(distance[middle] <= near * half_diagonal)
        self._far = product(_TO_COEFFICIENTS, self._kernel.covariance(Pairs.apart(distance)))
        self._far[:, self.near] = 0

    def covariances(self, monitors: np.ndarray | slice, xy: np.ndarray) -> np.ndarray:
        """Return (monitors, places), in the plain form."""
        distance = cdist(self._network.points[monitors], self._network.metric.embed(xy))
        return self._kernel.covariance(Pairs.apart(distance))

    def summarise(self, by_monitor: np.ndarray) -> np.ndarray:
        """Turn an array with a row for each monitor into one with a row for each function."""
        return np.concatenate([product(self._far, by_monitor), by_monitor[self.near]])

    def functions(self, xy: np.ndarray) -> np.ndarray:
        """Return (functions, places): the polynomials, then the near monitors' covariances."""
        series = np.ones((_DEGREE + 1, 2, len(xy)))
        series[1] = ((xy - self._centre) / np.where(self._half > 0, self._half, 1)).T
        doubled = 2 * series[1]
        for degree in range(2, _DEGREE + 1):
            np.multiply(doubled, series[degree - 1], out=series[degree])
            series[degree] -= series[degree - 2]

        functions = np.empty((_POLYNOMIALS + len(self.near), len(xy)))
        start = 0
        for degree in range(_DEGREE + 1):
            count = _DEGREE + 1 - degree
            np.multiply(series[degree, 0], series[:count, 1], out=functions[start : start + count])
            start += count
        functions[_POLYNOMIALS:] = self.covariances(self.near, xy)
        return functions


class TileKriging:
    """Stands in for ``Kriged.of`` within one tile, and takes the same three arrays."""

    def __init__(
        self, tile: _Tile, weights: np.ndarray, whitening: np.ndarray, basis: np.ndarray
    ) -> None:
        self._tile = tile
        white = tile.summarise(whitening)
        self._linear = np.column_stack([tile.summarise(weights), product(white, basis)])
        self._quadratic = product(white, white.T)
        self._value_shape = weights.shape[1:]
        self._value_columns = weights[0].size

    @classmethod
    def over(
        cls,
        xy: np.ndarray,
        system: KrigingSystem,
        weights: np.ndarray,
        whitening: np.ndarray,
        basis: np.ndarray,
    ) -> TileKriging | None:
        """Return one for the box around ``xy``, unless it would be slower or not as good."""
        if len(xy) < _SMALLEST_TILE:
            return None
        most = min(_MOST_FUNCTIONS_PER_MONITOR * len(system.network), _MOST_FUNCTIONS)
        for near in _NEAR:
            tile = _Tile(xy, system, near)
            if _POLYNOMIALS + len(tile.near) > most:
                break
            kriging = cls(tile, weights, whitening, basis)
            # The series is worst on the rim. Large weights, as from a tiny nugget, can spoil it.
            plain = Kriged.of(tile.covariances(slice(None), tile.rim).T, weights, whitening, basis)
            if _agree(kriging.krige(tile.rim), plain, system.process.total_variance):
                return kriging
        return None

    def krige(self, xy: np.ndarray) -> Kriged:
        """Krige at locations within the tile."""
        functions = self._tile.functions(xy)
        linear = product(functions.T, self._linear)
        explained = np.einsum("ij,ij->j", product(self._quadratic, functions), functions)
        residual, trend = np.hsplit(linear, [self._value_columns])
        return Kriged(residual.reshape(len(xy), *self._value_shape), explained, trend)


def _agree(ours: Kriged, plain: Kriged, total_variance: float) -> bool:
    """Say whether the means, and the standard errors, are the same within the tolerance."""
    error = np.sqrt(np.maximum(total_variance - plain.explained, 0))
    tolerance = np.minimum(_TOLERANCE * np.sqrt(total_variance), _SHARE_OF_ERROR * error)
    good_mean = tolerance >= np.abs(ours.residual - plain.residual).T
    good_error = np.abs(ours.explained - plain.explained) <= tolerance * error
    return bool(good_mean.all() and good_error.all())
