"""A trend that is linear, can curve, and can vary over the map, with every coefficient shrunk.

The last two parts are Gaussian kernels, each stood in for by a few dozen basis functions
(Nyström's method). The whole then remains a trend, which every solver can take.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from ..runtime import sizes
from ..runtime.blas import product, single_threaded
from ..runtime.record import Record
from ..runtime.task import slices

PARTS = ("numbers", "categories", "curved", "varying")

_MOST_NUMBERS = 60
"""Further covariates enter the linear part only through the leading principal components."""

_MOST_AXES = 12
"""Of the space in which the trend curves. A few dozen bumps could not fill more."""

_CURVE_WIDTH = 1.1
"""Of a bump, in standard deviations of the covariates: a bend or two over their range."""

_MAP_WIDTH = 0.77
"""Of a bump, in standard deviations of the coordinates: a few regions across the map."""

_BUMPS = {"curved": 32, "varying": 48}
_FEWEST_BUMPS = 4

_PLACING_ROWS = 2000
"""A sample of this size places the bumps."""

_LLOYD_STEPS = 12
"""Of k-means. The centres need only be well spread, and not converged."""

_ROWS_AT_ONCE = 1024

_ROWS_PER_FREE_COLUMN = 6
"""A trend without shrinkage needs about so many rows for each of its columns."""


@dataclass(frozen=True)
class Basis:
    """Bumps at ``centres`` in the covariates, less their ``means``, times bumps at ``places``."""

    centres: np.ndarray
    means: np.ndarray
    places: np.ndarray | None

    def at(self, covariates: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return each function's value. Both arguments are in units of the bumps' width."""
        values = _bumps(covariates, self.centres)
        values -= self.means
        if self.places is not None:
            values *= _bumps(points, self.places)
        return values

    @classmethod
    def from_record(cls, record: Record, axes: int, dimensions: int) -> Basis:
        """Read one for covariates on so many ``axes``, and points of so many ``dimensions``."""
        centres = record.array("centres", None, axes)
        places = record.array("places", len(centres), dimensions) if record.has("places") else None
        return cls(centres, record.array("means", len(centres)), places)


def _bumps(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return exp(−‖x − centre‖² / 2) for each row and centre, by one matrix product."""
    left = np.column_stack([x, np.einsum("ij,ij->i", x, x), np.ones(len(x))])
    right = np.vstack([centres.T, np.full(len(centres), -0.5), (centres**2).sum(axis=1) / -2])
    exponent = product(left, right)
    np.maximum(exponent, -100, out=exponent)  # Products of smaller numbers are slow.
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class RidgePart:
    """``weights`` turns the prepared covariates, or a ``basis``, into columns of the trend."""

    name: str
    weights: np.ndarray
    basis: Basis | None = None

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        basis = None if self.basis is None else vars(self.basis)
        return {"name": self.name, "weights": self.weights, "basis": basis}


@dataclass(frozen=True)
class Ridge:
    """Expands a design's columns into an intercept, and then the columns of each of the ``parts``.

    Less their ``centre`` and times ``axes``, the covariates are in units of the bumps' width. So
    are points, less their ``origin`` and over ``unit``.
    """

    centre: np.ndarray
    axes: np.ndarray
    origin: np.ndarray
    unit: float
    parts: tuple[RidgePart, ...]

    @property
    def spans(self) -> list[slice]:
        """The columns of each part."""
        ends = list(accumulate([1, *(part.weights.shape[1] for part in self.parts)]))
        return list(map(slice, ends, ends[1:]))

    @property
    def width(self) -> int:
        """The number of columns."""
        return 1 + sum(part.weights.shape[1] for part in self.parts)

    @single_threaded()
    def columns(self, prepared: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the trend at embedded ``points``, where a design's columns are ``prepared``."""
        spans = self.spans
        columns = np.empty((len(prepared), self.width))
        columns[:, 0] = 1
        for rows in slices(len(prepared), _ROWS_AT_ONCE):
            # In one layout, a saved model rounds as the fitted one did.
            centred = np.ascontiguousarray(prepared[rows, 1:] - self.centre)
            covariates = centred @ self.axes
            places = (points[rows] - self.origin) / self.unit
            for part, span in zip(self.parts, spans):
                inputs = centred if part.basis is None else part.basis.at(covariates, places)
                columns[rows, span] = product(inputs, part.weights)
        return columns

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        return {**vars(self), "parts": [part.to_record() for part in self.parts]}

    @classmethod
    def from_record(cls, record: Record, covariates: int, dimensions: int) -> Ridge:
        """Read one for so many columns of ``covariates``, and points of so many ``dimensions``."""
        axes = record.array("axes", covariates, None)
        parts = []
        for entry in record.records("parts"):
            basis = None
            if entry.has("basis"):
                basis = Basis.from_record(entry.record("basis"), axes.shape[1], dimensions)
            weights = entry.array("weights", len(basis.centres) if basis else covariates, None)
            parts.append(RidgePart(entry.choice("name", PARTS), weights, basis))
        return cls(
            centre=record.array("centre", covariates),
            axes=axes,
            origin=record.array("origin", dimensions),
            unit=record.positive("unit"),
            parts=tuple(parts),
        )


def learn_ridge(
    prepared: np.ndarray, numbers: int, categories: int, points: np.ndarray, order: np.ndarray
) -> Ridge:
    """Return a ridge whose parts each vary by about 1, if their coefficients do.

    :param prepared: A design's columns: the intercept, so many ``numbers``, and then the
        indicators of so many ``categories``.
    :param points: The monitors, embedded.
    :param order: Of the rows. The first of many place the bumps.
    """
    centre = prepared[:, 1:].mean(axis=0)
    origin = points.mean(axis=0)
    sample = order[:_PLACING_ROWS]
    centred = prepared[sample, 1:] - centre
    identity = np.eye(len(centre))
    parts = []
    if numbers:
        leading = identity[:, :numbers] @ _leading_axes(centred[:, :numbers], _MOST_NUMBERS)
        parts.append(_part("numbers", leading / np.sqrt(numbers)))
    if categories:
        parts.append(_part("categories", identity[:, numbers:] / np.sqrt(categories)))

    axes = _leading_axes(centred, _MOST_AXES) / np.sqrt(numbers + categories) / _CURVE_WIDTH
    unit = _MAP_WIDTH * float(np.sqrt(points.var(axis=0).sum() / 2))
    covariates = centred @ axes
    places = (points[sample] - origin) / unit
    # The trend is held in memory, so very many monitors get fewer functions.
    affordable = min(sizes.TREND_CELLS / len(points) / sum(_BUMPS.values()), 1)
    parts.append(_part_of_bumps("curved", covariates, None, affordable))
    parts.append(_part_of_bumps("varying", covariates, places, affordable))
    return Ridge(centre, np.ascontiguousarray(axes), origin, unit, tuple(parts))


def _part(name: str, weights: np.ndarray, basis: Basis | None = None) -> RidgePart:
    return RidgePart(name, np.ascontiguousarray(weights), basis)


def _part_of_bumps(
    name: str, covariates: np.ndarray, places: np.ndarray | None, share: float
) -> RidgePart:
    """Return a part with this ``share`` of its usual bumps, weighted to be independent."""
    inputs = covariates if places is None else np.hstack([covariates, places])
    centres = _spread_centres(inputs, max(int(_BUMPS[name] * share), _FEWEST_BUMPS))
    strengths, vectors = np.linalg.eigh(_bumps(centres, centres))
    kept = strengths > 1e-6 * strengths[-1]
    in_covariates = np.ascontiguousarray(centres[:, : covariates.shape[1]])
    on_map = np.ascontiguousarray(centres[:, covariates.shape[1] :])
    # Less their means, the bumps leave to the kernel whatever depends on the place alone.
    means = _bumps(covariates, in_covariates).mean(axis=0)
    basis = Basis(in_covariates, means, None if places is None else on_map)
    return _part(name, vectors[:, kept] / np.sqrt(strengths[kept]), basis)


def _leading_axes(centred: np.ndarray, most: int) -> np.ndarray:
    if centred.shape[1] <= most:
        return np.eye(centred.shape[1])
    _, axes = np.linalg.eigh(product(centred.T, centred))
    return axes[:, -most:]


def _spread_centres(x: np.ndarray, count: int) -> np.ndarray:
    """k-means from the points furthest apart, so that no seed or order of the rows plays a part."""
    starts = [x.mean(axis=0)]
    squared = ((x - starts[0]) ** 2).sum(axis=1)
    while len(starts) < count and squared.max() > 1e-12:
        starts.append(x[np.argmax(squared)])
        squared = np.minimum(squared, ((x - starts[-1]) ** 2).sum(axis=1))
    centres = np.array(starts)
    # SciPy's own loop would warn of a centre without points, which here stays where it is.
    for _ in range(_LLOYD_STEPS):
        nearest, _ = vq(x, centres, check_finite=False)
        members = nearest == np.arange(len(centres))[:, None]
        used = members.any(axis=1)
        centres[used] = members[used] @ x / members[used].sum(axis=1, keepdims=True)
    return centres


def plain_trend(prepared: np.ndarray) -> np.ndarray:
    """Return independent columns, few enough to estimate freely, that span most of a design's."""
    centred = prepared[:, 1:] - prepared[:, 1:].mean(axis=0)
    strengths, axes = np.linalg.eigh(centred.T @ centred)
    strongest_first = np.flatnonzero(strengths > 1e-9 * strengths.max(initial=0))[::-1]
    kept = strongest_first[: len(prepared) // _ROWS_PER_FREE_COLUMN]
    return np.column_stack([prepared[:, 0], centred @ axes[:, kept]])
