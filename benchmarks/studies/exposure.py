"""Whether the errors of area means and histories hold, and what other years add to a fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ...core.data.observations import Observations, Places
from ...core.data.space import Space
from ...core.data.values.times import DateStyle, with_time
from ...core.models.averaging import Weighted, average, averaging
from ...core.models.kriging.estimator import KrigingEstimator
from ...core.models.kriging.model import KrigingModel
from ...core.models.kriging.settings import KrigingSettings
from ...core.models.requests import requested
from ...core.runtime.blas import single_threaded
from ..cases import data
from .common import Tables, columns, exponential_root, on_all_cores, table

SITES, GROUPS, YEARS, RUNS = 150, 60, 5, 300
KINDS = ("Areas, normal values", "Areas, skewed values", "Histories, skewed values")


def _fit(rows: Observations) -> KrigingModel:
    return KrigingEstimator(KrigingSettings()).fit(rows)


def _rows(
    xy: np.ndarray, values: np.ndarray, z: np.ndarray, years: np.ndarray | None, space: Space
) -> Observations:
    covariates = columns(z[:, None])
    if years is not None:
        covariates = with_time(covariates, [], "year", years.tolist(), DateStyle())
    return Observations(xy, space, columns(values[:, None], "v"), covariates)


@single_threaded()
def _simulated(job: tuple[int, int]) -> np.ndarray:
    """Return, for each group, whether it was covered, its p_over, and whether it was over."""
    kind, rng = job[0], np.random.default_rng(job)
    sites = rng.random((SITES, 2))
    sites[::2] = rng.random((8, 2))[rng.integers(8, size=SITES // 2)] + rng.normal(
        0, 0.025, (SITES // 2, 2)
    )
    size, reach = (2, 0.05) if kind == 2 else (16, 0.04)
    homes = rng.random((GROUPS, 2)).repeat(size, axis=0) + rng.normal(0, reach, (GROUPS * size, 2))
    xy = np.vstack([sites, homes])
    z, noise = rng.normal(size=(2, len(xy)))
    field = 2 + 0.3 * z + 0.6 * exponential_root(xy, 0.25) @ rng.normal(size=len(xy))
    if kind < 2:
        measured = field[:SITES] + 0.2 * noise[:SITES]
        model = _fit(_rows(sites, np.exp(measured) if kind else measured, z[:SITES], None, Space()))
        truth = np.exp(field[SITES:] + 0.2**2 / 2) if kind else field[SITES:]
        places, weights = Places(z[SITES:, None], homes), rng.lognormal(size=len(homes))
    else:
        root = np.linalg.cholesky(np.exp(-cdist(xy, xy) / 0.15) + 0.1 * np.eye(len(xy)))
        passing, values = root @ rng.normal(size=len(xy)), np.empty((YEARS, len(xy)))
        for year in values:
            passing = 0.6 * passing + 0.8 * root @ rng.normal(size=len(xy))
            year[:] = np.exp(
                field + 0.15 * noise + 0.3 * (passing + rng.normal()) + rng.normal(0, 0.08, len(xy))
            )
        t, s = np.nonzero(rng.random((YEARS, SITES)) < 0.75)
        model = _fit(_rows(sites[s], values[t, s], z[s], 2000 + t, Space()))
        t = np.tile(np.arange(YEARS), GROUPS)
        s = (
            SITES
            + 2 * np.arange(GROUPS).repeat(YEARS)
            + (t > rng.integers(YEARS, size=GROUPS).repeat(YEARS))
        )
        times = np.unique(model.surfaces.features[-1].timeline.centres)  # type: ignore[union-attr]
        places, truth, weights = (
            Places(np.column_stack([z[s], times[t]]), xy[s]),
            values[t, s],
            np.ones(len(t)),
        )
    weighted = Weighted(places, np.arange(GROUPS).repeat(len(weights) // GROUPS), weights, GROUPS)
    truth, threshold = weighted.means(truth), 9.0 if kind else 2.0
    asked = averaging(model, requested(model, threshold=threshold))
    found = average(asked, weighted, "weight", noise=kind == 2).prediction.columns
    covered = (found["pred_lo"] <= truth) & (truth <= found["pred_hi"])
    return np.column_stack([covered, found["p_over"], truth > threshold])


@single_threaded()
def _colorado(seed: int) -> list[float]:
    years = pd.read_csv(data("colorado/years.csv")).query("year >= 1993").dropna(subset=["ppt"])
    xy, ppt, year = (
        years[["lon", "lat"]].to_numpy(),
        years["ppt"].to_numpy(),
        years["year"].to_numpy(),
    )
    plain = _rows(xy, ppt, years["elev"].to_numpy(float), None, Space(True, "EPSG:4326", "m"))
    timed = replace(
        plain, covariates=with_time(plain.covariates, [], "year", year.tolist(), DateStyle())
    )
    found = []
    for units in (np.arange(len(years)), pd.factorize(years["station"])[0]):
        quarter = np.random.default_rng(seed).permutation(units.max() + 1)[units] % 4
        for rows, parts in ((timed, 0 * year), (plain, year)):
            errors = ppt.copy()
            for part, fold in {*zip(parts, quarter)}:
                held = (parts == part) & (quarter == fold)
                model = _fit(rows.take((parts == part) & ~held))
                errors[held] -= model.means(rows.take(held).places(model.features))[:, 0]
            found.append(np.sqrt(np.mean(errors**2)))
    return found


def tables() -> Tables:
    rows = []
    for kind, name in enumerate(KINDS):
        covered, chance, over = np.vstack(
            on_all_cores(_simulated, [(kind, k) for k in range(RUNS)])
        ).T
        decile = np.minimum(chance * 10, 9).astype(int)
        gaps = np.bincount(decile, over - chance) / np.bincount(decile)
        rows.append(
            (
                name,
                f"{covered.mean():.1%}",
                f"{np.abs(gaps).max():.3f}",
                f"{np.bincount(decile).min():,}",
            )
        )
    yield (
        "averages",
        table(
            ("", "Inside the 95% interval", "Largest gap in `p_over`", "Fewest in a decile"), rows
        ),
    )
    found = np.array(on_all_cores(_colorado, range(4)))
    cells = [f"{c.mean():.2f} ({c.min():.2f} to {c.max():.2f})" for c in found.T]
    header = ("Held out", "With `TIME_FIELD`", "Each year alone")
    yield "periods", table(header, [("Station-years", *cells[:2]), ("Stations", *cells[2:])])
