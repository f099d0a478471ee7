"""Regions, surfaces, curves and intervals against what was planted."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from ...core.data.grid import Grid
from ...core.data.plane import Plane
from ...core.data.response import Response
from ...core.data.space import Space
from ...core.data.table import Feature, Table
from ...core.explain.regional import by_region
from ...core.explain.scoring import ImportanceSettings, Scoring
from ...core.explain.surface import importance_surface
from ...core.explain.zoning import equal_zones
from ...core.models.learners.samples import labelled
from ...core.models.learners.training import cross_fit
from ...core.runtime.task import SILENT
from ...core.validation.folds import make_folds
from .common import Tables, on_all_cores, table

STUDIES = 20
GRID = Grid(0, 1, 0.01, 0.01, 100, 100)


def beyond_border(xy: np.ndarray) -> np.ndarray:
    """Return the signed distance to a slanted line through the unit square."""
    return (xy - 0.5) @ np.array([0.8, 0.6])


def explained(seed: int, rows: int, kind: str, *, border: bool) -> dict[str, Any]:
    """Train on skewed features, of which ``a`` and ``b`` drive on one side each, or everywhere."""
    rng = np.random.default_rng(seed)
    xy, z = rng.random((rows, 2)), rng.normal(size=(rows, 4))
    if kind == "clustered":
        towns = rng.random((25, 2))[rng.integers(25, size=rows // 2)]
        xy[: rows // 2] = np.clip(towns + rng.normal(size=towns.shape) / 50, 0, 1)
    signal = (
        np.where(beyond_border(xy) < 0, z[:, 0], z[:, 1]) if border else z[:, :2].sum(1) / 2**0.5
    )
    target = Response("y", np.exp(signal / 2 + rng.normal(size=rows) / 4))
    if kind == "classes":
        target = Response("y", 1.0 * (rng.random(rows) < expit(2.5 * signal)), ("no", "yes"))
    samples = labelled(Table(tuple(map(Feature, "abcd")), np.exp(z / 2)), target, xy, Space())
    folds = make_folds(samples, "auto", 5, seed)
    probe, everyone = cross_fit(samples, folds, seed=seed), np.ones(rows, dtype=bool)
    scoring = Scoring(probe, target.values, everyone, ImportanceSettings(), SILENT, folds.clusters)
    zones = equal_zones(xy, everyone, target.values if target.classes else None, 100)
    regions = by_region(scoring, zones.regions).regions
    surface = importance_surface(scoring, xy, Plane(), GRID, np.ones(10_000, dtype=bool), SILENT)
    sound, distances = surface.causes < 0, beyond_border(GRID.centres())
    wrong = sound & (surface.dominant != (distances > 0))
    sides = [np.mean(beyond_border(xy[zones.regions.codes == k]) > 0) for k in range(len(regions))]
    pure = [(r, "ab"[int(side > 0.5)]) for r, side in zip(regions, sides) if abs(side - 0.5) > 0.3]
    return {
        "regions": np.mean([getattr(r.dominant, "name", "") == name for r, name in pure]),
        "surface": np.mean(sound & ~wrong),
        "placed": np.abs(distances[wrong]).max(initial=0) <= surface.width,
        "regions stand out": np.mean([region.stands_out is not None for region in regions]),
        "stands out": np.mean(surface.stands_out >= 0),
        "leads": np.mean(sound & surface.clear),
    }


def tables() -> Tables:
    cases = [(750, "classes"), (750, "numbers"), (3000, "classes"), (3000, "clustered")]
    for key, border, header in (
        (
            "border",
            True,
            {
                "regions": "Regions right",
                "surface": "Surface right",
                "placed": "Border within a window",
            },
        ),
        (
            "no-border",
            False,
            {
                "regions stand out": "Regions that stand out",
                "stands out": "Surface that stands out",
                "leads": "Surface with a clear lead",
            },
        ),
    ):
        lines = []
        for rows, kind in cases:
            runs = on_all_cores(
                partial(explained, rows=rows, kind=kind, border=border), range(STUDIES)
            )
            shares = (np.mean([run[name] for run in runs]) for name in header)
            lines.append((f"{rows:,}, {kind}", *(f"{share:.1%}" for share in shares)))
        yield key, table(("Samples", *header.values()), lines)
