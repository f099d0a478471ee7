"""The methods paragraph of ``kriging``."""

from __future__ import annotations

from ....core.models.kriging.fit import KrigingFit
from ...reports import measurements
from ...reports.methods import (
    cross_validation,
    likelihood,
    other_parts,
    scales,
    solving,
    transformed,
    trend,
)
from ...reports.periods import long_term_methods
from .wording import secondary

_PARAMETERS = ("nugget", "sill", "range")


def methods(fit: KrigingFit) -> list[str]:
    """Return the sentences, for a paper or an appendix."""
    model = fit.model
    scale = transformed(model.transform.name)
    if fit.settings.transform == "auto":
        scale += ", chosen by likelihood"
    sentences = [
        f"The {len(fit.observed):,} values of {model.variable} were modelled {scale}, and kriged "
        f"(Cressie 1993) with {trend(model.surfaces)}.",
        *secondary(fit),
        _covariance(fit),
        *other_parts(model.summary),
        *likelihood(model.surface, fit.settings.covariance) * _is_estimated(fit),
        *solving(model.surfaces),
        *long_term_methods([fit.held_out.long_term]),
    ]
    monitors = fit.study.monitors
    below = monitors.measurements.below[:, 0]
    on_bounds = model.transform.sides(monitors.measurements.values[:, 0]) != 0
    sentences += measurements.censoring(int(below.sum()), "below a detection limit")
    if monitors.errors is None:
        sentences += measurements.censoring(int(on_bounds.sum()), "on a bound")
    sentences += measurements.methods_for(monitors, model.surfaces)
    if monitors.errors is not None:
        sentences.append("The variance of each value's known error was added to its nugget.")
    if model.surface.local is not None:
        sentences.append("Standard errors were scaled by the errors at nearby samples.")
    if not model.transform.linear:
        sentences.append("Predictions are means on the original scale.")
    folds = cross_validation(fit.study.folds)
    return [*sentences, f"Accuracy is from {folds}, with the model fitted again in each fold."]


def _is_estimated(fit: KrigingFit) -> bool:
    return any(getattr(fit.settings, name) is None for name in _PARAMETERS)


def _covariance(fit: KrigingFit) -> str:
    settings = fit.settings
    family = settings.covariance
    fitted = "estimated by maximum likelihood"
    if settings.covariance == "auto":
        family = f"the sum of {scales(fit.model.summary)}"
        fitted = "estimated by likelihood, with weak priors"
    given = [name for name in _PARAMETERS if getattr(settings, name) is not None]
    if given:
        rest = f", and the rest {fitted}" if len(given) < len(_PARAMETERS) else ""
        fitted = f"given beforehand ({', '.join(given)}){rest}"
    directions = "isotropic"
    if anisotropy := fit.model.summary.anisotropy:
        directions = f"anisotropic (ratio {anisotropy.ratio:.2f}, at {anisotropy.angle:.0f}°)"
    return (
        f"The covariance was {family} with a nugget, and {directions}; its parameters were "
        f"{fitted}."
    )
