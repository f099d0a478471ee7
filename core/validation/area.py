"""The area that some sites cover."""

from __future__ import annotations

import numpy as np
from scipy.spatial import Delaunay

from ..data.space import diameter
from .units import linked

_AREA_PLACES, _OUTLINE_SITES = 3000, 1000
_WIDEST_GAP = 0.25  # Of the sites' extent.
_MOST_SEPARATE_AREAS = 3
_SMALLEST_AREA = 0.05  # Of the sites.


def covered_area(sites: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw places evenly from the sites' convex hull, less its widest bays and straits.

    Two or three far-apart surveys are separate study areas. More are plots that sample one.
    """
    corners = sites[rng.choice(len(sites), min(len(sites), _OUTLINE_SITES), replace=False)]
    centre, extent = corners.mean(axis=0), diameter(corners)
    # A trace of noise gives an area to sites along one line.
    corners = (corners - centre) / extent + rng.normal(0, 1e-7, corners.shape)
    triangles = Delaunay(corners).simplices
    edges = np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2)
    sides = corners[edges[..., 0]] - corners[edges[..., 1]]
    areas = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    short = np.linalg.norm(sides, axis=2) <= _WIDEST_GAP
    parts = np.bincount(linked(len(corners), edges[short])) >= _SMALLEST_AREA * len(corners)
    if parts.sum() <= _MOST_SEPARATE_AREAS and short.all(axis=1).any():
        areas *= short.all(axis=1)
    drawn = triangles[rng.choice(len(areas), _AREA_PLACES, p=areas / areas.sum())]
    shares = rng.dirichlet(np.ones(3), _AREA_PLACES)
    return centre + extent * np.einsum("ij,ijk->ik", shares, corners[drawn])
