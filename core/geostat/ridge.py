"""A trend that is linear, can curve, and can vary over the map, with every coefficient shrunk.

The last two parts are Gaussian kernels, each stood in for by a few dozen basis functions
(Nyström's method). The whole then remains a trend, which every solver can take.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from ..runtime import sizes
from ..runtime.blas import product, single_threaded
from ..runtime.record import Record
from ..runtime.task import slices

PARTS = ("numbers", "categories", "curved", "varying")
_MOST_NUMBERS, _MOST_AXES = 60, 12
_LENGTH, _REACH = 1.1, 0.77  # In standard deviations of the covariates, and of the coordinates.
_CENTRES = {"curved": 32, "varying": 48}
_CENTRE_ROWS, _LLOYD_STEPS = 2000, 12


@dataclass(frozen=True)
class Basis:
    """Bumps at ``centres`` in the covariates, less their ``means``, times bumps at ``places``."""

    centres: np.ndarray
    means: np.ndarray
    places: np.ndarray | None

    def at(self, z: np.ndarray, points: np.ndarray) -> np.ndarray:
        values = _bumps(z, self.centres)
        values -= self.means
        if self.places is not None:
            values *= _bumps(points, self.places)
        return values


def _bumps(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(-‖x - centre‖² / 2), by one product."""
    left = np.column_stack([x, np.einsum("ij,ij->i", x, x), np.ones(len(x))])
    right = np.vstack([centres.T, np.full(len(centres), -0.5), (centres**2).sum(axis=1) / -2])
    exponent = product(left, right)
    return np.exp(np.maximum(exponent, -100, out=exponent), out=exponent)


@dataclass(frozen=True)
class Part:
    """``weights`` turns the prepared covariates, or a ``basis``, into columns of the trend."""

    name: str
    weights: np.ndarray
    basis: Basis | None = None

    def to_record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "weights": self.weights,
            "basis": self.basis and vars(self.basis),
        }


@dataclass(frozen=True)
class Ridge:
    """Expands a design's columns. All coefficients but the intercept have a prior variance of 1.

    ``prepared`` holds those columns at the monitors. Centred, ``axes`` takes them to the space of
    the bumps; ``origin`` and ``unit`` do so for points.
    """

    prepared: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    origin: np.ndarray
    unit: float
    parts: tuple[Part, ...]

    @property
    def owners(self) -> np.ndarray:
        """Each column's part, counted from 1, with 0 for the intercept."""
        widths = [1, *(part.weights.shape[1] for part in self.parts)]
        return np.repeat(np.arange(len(widths)), widths)

    @single_threaded()
    def columns(self, prepared: np.ndarray, points: np.ndarray) -> np.ndarray:
        ends = np.cumsum(np.bincount(self.owners))
        columns = np.empty((len(prepared), ends[-1]))
        columns[:, 0] = 1
        for rows in slices(len(prepared), 1024):
            centred = prepared[rows, 1:] - self.centre
            z, places = centred @ self.axes, (points[rows] - self.origin) / self.unit
            for part, start, stop in zip(self.parts, ends, ends[1:]):
                inputs = centred if part.basis is None else part.basis.at(z, places)
                columns[rows, start:stop] = product(inputs, part.weights)
        return columns

    def scaled(self, factors: np.ndarray) -> Ridge:
        parts = (
            replace(p, weights=np.ascontiguousarray(p.weights * factor))
            for p, factor in zip(self.parts, factors)
        )
        return replace(self, parts=tuple(parts))

    def to_record(self) -> dict[str, Any]:
        names = ("centre", "axes", "origin", "unit")
        parts = [part.to_record() for part in self.parts]
        return {**{name: getattr(self, name) for name in names}, "parts": parts}

    @classmethod
    def from_record(cls, record: Record, prepared: np.ndarray, dimensions: int) -> Ridge:
        width = prepared.shape[1] - 1
        axes = record.array("axes", width, None)
        parts = []
        for entry in record.records("parts"):
            basis = None
            if entry.has("basis"):
                inner = entry.record("basis")
                count = len(centres := inner.array("centres", None, axes.shape[1]))
                places = inner.array("places", count, dimensions) if inner.has("places") else None
                basis = Basis(centres, inner.array("means", count), places)
            weights = entry.array("weights", len(basis.centres) if basis else width, None)
            parts.append(Part(entry.choice("name", PARTS), weights, basis))
        centre, origin = record.array("centre", width), record.array("origin", dimensions)
        return cls(prepared, centre, axes, origin, record.positive("unit"), tuple(parts))


def learn_ridge(
    prepared: np.ndarray, numbers: int, categories: int, points: np.ndarray, order: np.ndarray
) -> Ridge:
    """After the intercept, ``prepared`` has so many ``numbers``, and then the indicators.

    Each part comes with a variance of about 1, to be scaled once that has been estimated.
    Of many rows, the first in ``order`` place the bumps.
    """
    prepared = np.ascontiguousarray(prepared)  # As once saved and opened, to the last bit.
    centre, origin = prepared[:, 1:].mean(axis=0), points.mean(axis=0)
    some = order[:_CENTRE_ROWS]
    centred, identity = prepared[some, 1:] - centre, np.eye(len(centre))
    parts = []
    if numbers:
        axes = identity[:, :numbers] @ _leading_axes(centred[:, :numbers], _MOST_NUMBERS)
        parts.append(Part("numbers", axes / np.sqrt(numbers)))
    if categories:
        parts.append(Part("categories", identity[:, numbers:] / np.sqrt(categories)))
    axes = _leading_axes(centred, _MOST_AXES) / np.sqrt(numbers + categories) / _LENGTH
    unit = _REACH * float(np.sqrt(points.var(axis=0).sum() / 2))
    z, places = centred @ axes, (points[some] - origin) / unit
    # The trend is held in memory, so very many monitors get fewer functions.
    room = min(sizes.TREND_CELLS / len(points) / sum(_CENTRES.values()), 1)
    for name, inputs in (("curved", z), ("varying", np.hstack([z, places]))):
        centres = _spread_centres(inputs, max(int(_CENTRES[name] * room), 4))
        strengths, vectors = np.linalg.eigh(_bumps(centres, centres))
        kept = strengths > 1e-6 * strengths[-1]
        own, where = map(np.ascontiguousarray, np.hsplit(centres, [z.shape[1]]))
        # Less their means, the bumps leave to the kernel whatever depends on the place alone.
        basis = Basis(own, _bumps(z, own).mean(axis=0), where if name == "varying" else None)
        parts.append(Part(name, vectors[:, kept] / np.sqrt(strengths[kept]), basis))
    return Ridge(prepared, centre, np.ascontiguousarray(axes), origin, unit, tuple(parts))


def _leading_axes(centred: np.ndarray, most: int) -> np.ndarray:
    if centred.shape[1] <= most:
        return np.eye(centred.shape[1])
    return np.linalg.eigh(product(centred.T, centred))[1][:, -most:]


def _spread_centres(x: np.ndarray, count: int) -> np.ndarray:
    """k-means from the points furthest apart, so that no seed or order of the rows plays a part."""
    centres = [x.mean(axis=0)]
    squared = ((x - centres[0]) ** 2).sum(axis=1)
    while len(centres) < count and squared.max() > 1e-12:
        centres.append(x[np.argmax(squared)])
        squared = np.minimum(squared, ((x - centres[-1]) ** 2).sum(axis=1))
    found = np.array(centres)
    # SciPy's own loop would warn of a centre without points, which here stays where it is.
    for _ in range(_LLOYD_STEPS):
        members = vq(x, found, check_finite=False)[0] == np.arange(len(found))[:, None]
        used = members.any(axis=1)
        found[used] = members[used] @ x / members[used].sum(axis=1, keepdims=True)
    return found
