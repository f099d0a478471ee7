"""The methods paragraph of ``fitmixtures``."""

from __future__ import annotations

from ....core.models.mixtures.fit import MixtureFit
from ....core.models.mixtures.intervals import DRAWS
from ....core.runtime import sizes
from ....core.runtime.errors import counted
from ...reports import measurements
from ...reports.methods import cross_validation, likelihood, pollutants, scales, solving, trend
from ...reports.periods import long_term_methods
from .departures import departures

_RULES = {
    "balanced": (
        "The sparsity penalty was the largest that kept the scores distinct, and predicted the "
        "pollutants about as well as any."
    ),
    "pollutants": "Each mixture's sparsity penalty was tuned to predict the pollutants.",
    "scores": "Each mixture's sparsity penalty was tuned to predict its score.",
    "none": "There was no sparsity penalty.",
    "fixed": "The sparsity penalty was fixed at {share:g} of the largest loading.",
}


def methods(fit: MixtureFit) -> list[str]:
    settings, surfaces = fit.settings, fit.model.surfaces
    method = "sparse principal component analysis (Shen and Huang 2008)"
    if settings.method == "predictive":
        method = "predictive sparse principal component analysis (Jandarov et al. 2017)"
        spline = f", with a thin-plate spline of rank {fit.spline_rank} (Wood 2003)"
        method += spline * bool(fit.spline_rank)
    elif settings.sparsity == "none":
        method = "principal component analysis"
    rotated = ", and rotated by varimax (Kaiser 1958)" * fit.penalty.rotated
    covariance = f"an isotropic {settings.covariance} covariance, estimated by maximum likelihood"
    if settings.covariance == "auto":
        fields = scales(surfaces[0].summary)
        covariance = f"an anisotropic covariance of {fields}, estimated with weak priors"
    return [
        *pollutants(fit.study, settings),
        f"We found {counted(settings.components, 'mixture')} by {method}{rotated}.",
        _RULES[settings.sparsity].format(share=fit.penalty.shares[0]),
        f"The loadings' intervals are from {DRAWS} bootstrap draws of the samples' clusters.",
        f"Scores were kriged (Cressie 1993) with {trend(surfaces)} and {covariance}.",
        *measurements.methods_for(fit.study.monitors, surfaces),
        *likelihood(surfaces[0], settings.covariance),
        *solving(surfaces),
        *long_term_methods(fit.validation.long_term),
        *_own_models(fit),
        f"Accuracy is from {cross_validation(fit.study.folds)}, with every step repeated in "
        "each fold.",
        *_tuning(fit),
        *departures(fit),
    ]


def _own_models(fit: MixtureFit) -> list[str]:
    models = fit.model.own_models.values()
    if not models or fit.settings.as_published:
        return ["Each pollutant was also kriged by itself, in the same way."] * bool(models)
    largest = max(models, key=lambda model: len(model.monitors))
    approximations = likelihood(largest.surface, "auto")
    return [
        "Each pollutant was also kriged by itself, from all of its samples, with a covariance of "
        "two scales and a penalised trend.",
        *(f"For the larger networks, t{sentence[1:]}" for sentence in approximations[:1]),
    ]


def _tuning(fit: MixtureFit) -> list[str]:
    """Name the approximations that touch only the folds and the choice of the penalty."""
    monitors = fit.study.monitors
    where = "In tuning"
    if fit.settings.covariance != "auto" and monitors.timeline is None:
        where += " and in the folds"
    text = f"{where}, a score's likelihood was maximised over a grid of ranges and nuggets"
    if monitors.sites.max() + 1 > sizes.GRID.exact:
        text += ", by nearest neighbours (Vecchia 1988)"
    sample = f"Tuning used a sample of sites with about {sizes.TUNING_ROWS:,} rows."
    return [f"{text}.", *[sample] * (len(monitors) > sizes.TUNING_ROWS)]
