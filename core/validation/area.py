"""The area that some sites cover."""

from __future__ import annotations

import numpy as np
from scipy.spatial import Delaunay

from ..data.space import diameter
from .units import linked

_AREA_PLACES = 3000
"""Enough for the quantiles of their distances to the sites."""

_OUTLINE_SITES = 1000
"""More would not change the outline."""

_WIDEST_GAP = 0.25
"""Of the sites' extent. A triangle with a longer side spans a bay or a strait."""

_MOST_SEPARATE_AREAS = 3

_SMALLEST_AREA = 0.05
"""Of the sites. Fewer are strays, and no area of their own."""


def covered_area(sites: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw places evenly from the convex hull of planar ``sites``, less its widest bays.

    Two or three far-apart surveys are separate study areas. More are plots that sample one.
    """
    triangles, areas = _triangulated(sites, rng)
    drawn = triangles[rng.choice(len(areas), _AREA_PLACES, p=areas / areas.sum())]
    corner_weights = rng.dirichlet(np.ones(3), _AREA_PLACES)
    return np.einsum("ij,ijk->ik", corner_weights, drawn)


def covering_triangles(sites: np.ndarray) -> np.ndarray:
    """Return that same area, as (triangles, 3, 2)."""
    triangles, areas = _triangulated(sites, np.random.default_rng(0))
    return triangles[areas > 0]


def _triangulated(sites: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of each triangle between the sites, and how much each counts."""
    corners = sites[rng.choice(len(sites), min(len(sites), _OUTLINE_SITES), replace=False)]
    centre = corners.mean(axis=0)
    extent = diameter(corners)
    # A trace of noise gives an area to sites along one line.
    corners = (corners - centre) / extent + rng.normal(0, 1e-7, corners.shape)
    triangles = Delaunay(corners).simplices
    return centre + extent * corners[triangles], _areas_that_count(corners, triangles)


def _areas_that_count(corners: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return twice each triangle's area, or zero if it lies between the study areas."""
    edges = np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2)
    sides = corners[edges[..., 0]] - corners[edges[..., 1]]
    areas = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    short = np.linalg.norm(sides, axis=2) <= _WIDEST_GAP
    compact = short.all(axis=1)
    sites_in_part = np.bincount(linked(len(corners), edges[short]))
    separate_areas = np.sum(sites_in_part >= _SMALLEST_AREA * len(corners))
    if separate_areas <= _MOST_SEPARATE_AREAS and compact.any():
        return np.where(compact, areas, 0)
    return areas
