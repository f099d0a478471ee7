"""Say in words what a kriging model has learnt."""

from __future__ import annotations

import numpy as np

from ....core.geostat.surface import Surface
from ....core.models.kriging.fit import KrigingFit
from ....core.models.kriging.model import KrigingModel
from ...reports.methods import in_words, other_parts
from ...reports.page import significant
from ...reports.periods import over_time
from ...reports.shares import whole_percentages

_SCALES = {"none": "its own scale", "sqrt": "the scale of its square root", "log": "the log scale"}
_DIRECTIONS = ("north–south", "north-east to south-west", "east–west", "north-west to south-east")
_SHAPES = {"curved": "curves", "varying": "varies over the map"}

# What is too slight to mention.
_NOTABLE_RATIO = 0.75  # Of the shortest range to the longest.
_NOTABLE_SHAPE = 0.15  # Of the trend's variance.
_NOTABLE_TREND = 0.05  # Of the values' variance.
_NOTABLE_SCALE = 0.01  # Of the sill.
_NOTABLE_SPREAD = 1.3  # Of the larger standard errors to the smaller.

_SAMPLE = 2000
_MOST_NAMED = 12


def direction(angle: float) -> str:
    """Name the line at an ``angle`` in degrees clockwise from north."""
    return _DIRECTIONS[round(angle / 45) % 4]


def choices(fit: KrigingFit) -> list[str]:
    """Return a sentence or two on each part of the model."""
    model = fit.model
    parts = (
        _transform(fit),
        _trend(model),
        " ".join(secondary(fit)),
        over_time(model.summary, model.space) or _scales(model),
        *other_parts(model.summary),
        _anisotropy(fit),
        _errors(model.surface),
    )
    return [part for part in parts if part]


def scale_of(model: KrigingModel) -> str:
    """Finish the sentence "It is modelled on ..."."""
    name = model.transform.name
    return _SCALES.get(name, f"the {name} scale")


def _transform(fit: KrigingFit) -> str:
    bounds = fit.model.transform.bounds
    text = f"{fit.model.variable} is modelled on {scale_of(fit.model)}"
    if bounds and bounds.shift:
        text += f", after adding {significant(bounds.shift)} to make room for zeros"
    text += ", which suits it best." if fit.settings.transform == "auto" else "."
    if bounds and fit.settings.lower is not None:
        text += f" No prediction is below {bounds.floor:g}."
    elif bounds and bounds.floor == 0 and fit.observed.min() >= 0:
        text += " No sample is below zero, so no prediction is either."
    if bounds and np.isfinite(bounds.ceiling):
        text += f" No prediction is above {bounds.ceiling:g}, which UPPER can change."
    return text


def _trend(model: KrigingModel) -> str:
    features = model.surfaces.design.features
    if not features:
        return "There are no covariates."
    names = ", ".join(feature.name for feature in features)
    if len(features) > _MOST_NAMED:
        names = f"the {len(features)} covariates"
    if model.surface.ridge is None:
        return f"The trend is linear in {names}."
    share, parts = model.surface.trend_shares()
    shapes = [words for part, words in _SHAPES.items() if parts[part] > _NOTABLE_SHAPE]
    shape = " and ".join(shapes) if shapes and share >= _NOTABLE_TREND else "is close to linear"
    explained, left = whole_percentages([share, 1 - share])
    return (
        f"The trend in {names} explains about {explained}% of the variation, and leaves {left}%. "
        f"It {shape}."
    )


def secondary(fit: KrigingFit) -> list[str]:
    """Say how any secondary variables enter, and whether validation knew them."""
    names = fit.model.secondaries.names
    if not names:
        return []
    known = [name for name in names if name in fit.settings.known_at_targets]
    held = "all variables of a site"
    if known:
        held += f" but {in_words(known, 'variable')}, which the targets have"
    return [
        f"Of the covariates, {in_words(names, 'variable')} entered as measured where known, and "
        "elsewhere as kriged by the automatic model, with the error of that.",
        f"Validation held out {held}.",
    ]


def _scales(model: KrigingModel) -> str:
    summary = model.summary
    if not summary.sill:
        return "Beyond any trend, nearby samples are no more alike than distant ones."
    fields = [field for field in summary.fields if field.variance >= _NOTABLE_SCALE * summary.sill]
    fields.sort(key=lambda field: field.range)
    variances = [field.variance for field in fields] + [part.variance for part in summary.others]
    noise, *shares = whole_percentages([summary.nugget, *variances])
    whole = "the variation that the trend leaves" if model.features else "the variation"
    opening = f"Of {whole}, {noise}% is noise (the nugget)"
    if len(summary.fields) == 1:
        return (
            f"{opening}, and {shares[0]}% is a pattern on the map. Its covariance is "
            f"{summary.family}, with a range of {model.space.describe(summary.range)}."
        )
    *first, last = (
        f"{share}% changes over about {model.space.describe(field.range)}"
        for share, field in zip(shares, fields)
    )
    return f"{', '.join([opening, *first])}, and {last}."


def _anisotropy(fit: KrigingFit) -> str:
    anisotropy = fit.model.summary.anisotropy
    if anisotropy is None:
        return ""
    if anisotropy.ratio > _NOTABLE_RATIO and fit.settings.ratio is None:
        return "The pattern is much the same in every direction."
    return (
        f"The pattern is stretched {direction(anisotropy.angle)} ({anisotropy.angle:.0f}° from "
        f"north). Across that direction, its ranges are {anisotropy.ratio:.2f} times as long."
    )


def _errors(surface: Surface) -> str:
    if surface.local is None:
        return ""
    xy = surface.network.xy
    factors = surface.local.over_map(xy[:: len(xy) // _SAMPLE + 1])
    low, high = np.sqrt(np.quantile(factors, [0.05, 0.95]))
    if high < _NOTABLE_SPREAD * low:
        return "The samples are about as hard to predict everywhere."
    return (
        f"Some parts of the map are harder to predict. The standard errors are {low:.1f} times "
        f"the usual size in the easiest parts, and {high:.1f} times in the hardest."
    )
