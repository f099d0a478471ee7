"""Say in words what a kriging model has learnt."""

from __future__ import annotations

import numpy as np

from ....core.geostat.bounded import Bounded
from ....core.geostat.kernels import TwoScales
from ....core.geostat.surfaces import Surfaces
from ....core.geostat.temporal.kernel import SpaceTime
from ....core.models.kriging.fit import KrigingFit
from ....core.validation.metrics import centred
from ...reports.page import significant
from ...reports.periods import over_time

_SCALES = {"none": "its own scale", "sqrt": "the scale of its square root", "log": "the log scale"}
_DIRECTIONS = ("north–south", "north-east to south-west", "east–west", "north-west to south-east")
_NOTABLE_RATIO, _NOTABLE_SHARE, _NOTABLE_SPREAD = 0.75, 0.15, 1.3
_SAMPLE, _MOST_NAMED = 2000, 12


def direction(angle: float) -> str:
    return _DIRECTIONS[round(angle / 45) % 4]


def choices(fit: KrigingFit) -> list[str]:
    surfaces = fit.model.surfaces
    parts = (
        _trend(surfaces),
        _scales(surfaces),
        over_time(surfaces, 0),
        _anisotropy(fit),
        _errors(surfaces),
    )
    return [_transform(fit), *filter(None, parts)]


def _transform(fit: KrigingFit) -> str:
    transform, name = fit.model.transform, fit.model.transform.name
    text = f"{fit.model.variable} is modelled on {_SCALES.get(name, f'the {name} scale')}"
    if isinstance(transform, Bounded) and transform.shift:
        text += f", after adding {significant(transform.shift)} to make room for zeros"
    text += ", which suits it best." if fit.settings.transform == "auto" else "."
    if isinstance(transform, Bounded) and transform.floor == 0 and fit.observed.min() >= 0:
        text += " It was never negative, and is never predicted so."
    return text


def _trend(surfaces: Surfaces) -> str:
    names = ", ".join(feature.name for feature in surfaces.design.features)
    if len(surfaces.design.features) > _MOST_NAMED:
        names = f"the {len(surfaces.design.features)} covariates"
    if not names:
        return "There are no covariates."
    if (ridge := surfaces.ridge) is None:
        return f"The trend is linear in {names}."
    trend = surfaces.system.trend[:: len(surfaces.values) // _SAMPLE + 1]
    coefficients = surfaces.solvers[0].coefficients
    variances = {
        part.name: np.var(trend @ (coefficients * (ridge.owners == k)))
        for k, part in enumerate(ridge.parts, 1)
    }
    least = _NOTABLE_SHARE * sum(variances.values())
    traits = [
        w
        for n, w in (("curved", "curves"), ("varying", "varies over the map"))
        if variances[n] > least
    ]
    share = min(
        np.var(trend @ coefficients) / centred(surfaces.values[:, 0], surfaces.periods).var(), 1
    )
    shape = " and ".join(traits) if traits and share >= 0.05 else "is close to linear"
    return f"The trend in {names} holds about {share:.0%} of the variance, and {shape}."


def _scales(surfaces: Surfaces) -> str:
    (kernel,), describe = surfaces.kernels, surfaces.space.describe
    if isinstance(kernel, SpaceTime):
        return ""
    if not kernel.sill:
        return "The residuals show no spatial structure."
    noise = f"{kernel.share:.0%} is noise (the nugget)"
    if not isinstance(kernel, TwoScales):
        return (
            f"Of the residual variance, {noise}. The rest is {kernel.name}, with a range of "
            f"{describe(kernel.range)}."
        )
    scales = [(kernel.short_range, kernel.short_share), (kernel.range, 1 - kernel.short_share)]
    *first, last = (
        f"{share * (1 - kernel.share):.0%} varies over about {describe(range_)}"
        for range_, share in sorted(scales)
        if share >= 0.01
    )
    return f"Of the residual variance, {', '.join([noise, *first])}, and {last}."


def _anisotropy(fit: KrigingFit) -> str:
    if (anisotropy := fit.model.surfaces.system.anisotropy) is None:
        return ""
    if anisotropy.ratio > _NOTABLE_RATIO and fit.settings.ratio is None:
        return "The ranges are much the same in every direction."
    return (
        f"The longest ranges run {direction(anisotropy.angle)} ({anisotropy.angle:.0f}° from "
        "north). "
        f"Across that they are {anisotropy.ratio:.2f} times as long."
    )


def _errors(surfaces: Surfaces) -> str:
    if surfaces.local is None:
        return ""
    xy = surfaces.system.network.xy
    low, high = np.quantile(surfaces.local.at(xy[:: len(xy) // _SAMPLE + 1]), [0.05, 0.95]) ** 0.5
    if high < _NOTABLE_SPREAD * low:
        return "The monitors are about as hard to predict everywhere."
    return (
        f"Standard errors follow how well the monitors nearby are predicted: they are {low:.1f} "
        f"times the usual in the calmest parts of the map, and {high:.1f} times in the roughest."
    )
