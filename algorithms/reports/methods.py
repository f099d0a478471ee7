"""Sentences that several reports' methods share, and the works that they cite."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.geostat.summary import Summary
from ...core.geostat.surface import Surface
from ...core.geostat.surfaces import Surfaces
from ...core.models.mixtures.settings import MixtureSettings
from ...core.models.study import Study
from ...core.runtime import sizes
from ...core.runtime.errors import counted
from ...core.validation.folds import Folds
from .trust import units

WORKS = {
    "Apley and Zhu 2020": (
        "Visualizing the effects of predictor variables in black box supervised learning models. "
        "Journal of the Royal Statistical Society B 82(4)."
    ),
    "Breiman 2001": "Random forests. Machine Learning 45(1).",
    "Cox 1972": (
        "Regression models and life-tables. Journal of the Royal Statistical Society B 34(2)."
    ),
    "Cressie 1993": "Statistics for Spatial Data, revised edition. Wiley.",
    "Efron 1977": (
        "The efficiency of Cox's likelihood function for censored data. Journal of the American "
        "Statistical Association 72(359)."
    ),
    "Friedman 2001": (
        "Greedy function approximation: a gradient boosting machine. Annals of Statistics 29(5)."
    ),
    "Jandarov et al. 2017": (
        "A novel principal component analysis for spatially misaligned multivariate air pollution "
        "data. Journal of the Royal Statistical Society C 66(1)."
    ),
    "Kaiser 1958": (
        "The varimax criterion for analytic rotation in factor analysis. Psychometrika 23(3)."
    ),
    "Lei et al. 2018": (
        "Distribution-free predictive inference for regression. Journal of the American "
        "Statistical Association 113(523)."
    ),
    "Meyer and Pebesma 2021": (
        "Predicting into unknown space? Estimating the area of applicability of spatial "
        "prediction models. Methods in Ecology and Evolution 12(9)."
    ),
    "Minka 2001": (
        "Expectation propagation for approximate Bayesian inference. Proceedings of the 17th "
        "Conference on Uncertainty in Artificial Intelligence."
    ),
    "Shen and Huang 2008": (
        "Sparse principal component analysis via regularized low rank matrix approximation. "
        "Journal of Multivariate Analysis 99(6)."
    ),
    "Shinozuka 1971": (
        "Simulation of multivariate and multidimensional random processes. Journal of the "
        "Acoustical Society of America 49(1B)."
    ),
    "Vecchia 1988": (
        "Estimation and model identification for continuous spatial processes. Journal of the "
        "Royal Statistical Society B 50(2)."
    ),
    "Wood 2003": "Thin plate regression splines. Journal of the Royal Statistical Society B 65(1).",
}
_TRANSFORMED = {
    "none": "on their own scale",
    "sqrt": "as square roots",
    "log": "as logarithms",
    "clr": "as centred log-ratios",
}
_MOST_NAMED = 20


def references(text: str) -> list[str]:
    return [f"{key[:-5]} ({key[-4:]}). {work}" for key, work in WORKS.items() if key in text]


def in_words(names: Sequence[str], noun: str) -> str:
    if len(names) > _MOST_NAMED:
        return counted(len(names), noun)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def transformed(name: str) -> str:
    """Finish the sentence "The values were modelled ...", for a transform's ``name``."""
    return _TRANSFORMED.get(name, f"on the {name} scale")


def trend(surfaces: Surfaces) -> str:
    """Finish the sentence "It was kriged with ..."."""
    design = surfaces.design
    names = in_words([feature.name for feature in design.features], "covariate")
    if not names:
        return "a constant mean"
    if design.rotation is not None:
        names = f"{counted(design.rotation.shape[1], 'principal component')} of {names}"
    scalings = [(f.name, s) for f, s in zip(design.features, design.scalings) if s]
    logged = [name + " cut off at 10 km" * bool(s.cutoff) for name, s in scalings if s.log_offset]
    names += f" (with logarithms of {in_words(logged, 'covariate')})" if logged else ""
    if surfaces[0].ridge is None:
        return f"a linear trend in {names}"
    return f"a penalised trend in {names}, which could curve and vary over the map"


def scales(summary: Summary) -> str:
    """Say over how many ranges a model's fields vary, such as "two scales"."""
    return "two scales" if summary.scales == 2 else counted(summary.scales, "scale")


def other_parts(summary: Summary) -> list[str]:
    """Return a sentence for each part of a kernel that no other sentence knows."""
    return [
        f"A {part.name} term holds {part.variance / summary.total:.0%} of the residual variance."
        for part in summary.others
    ]


def likelihood(surface: Surface, covariance: str) -> list[str]:
    """Name each approximation in the likelihood of a ``surface`` with this COVARIANCE."""
    rows = len(surface.network)
    in_folds = "The folds' fits looked at fewer rows."
    if covariance == "auto" or surface.network.timeline is not None:
        if rows <= sizes.BLOCK:
            return []
        some = f"a sample of {sizes.FINAL.blocks} " * (rows > sizes.BLOCK * sizes.FINAL.blocks)
        return [
            f"The likelihood was a composite one, of {some}blocks of up to {sizes.BLOCK} rows.",
            *[in_folds] * (rows > sizes.BLOCK * sizes.FOLD.blocks),
        ]
    exact, neighbours, terms = sizes.FINAL.size
    by_neighbours = (
        "The likelihood{} was approximated by each row's {} nearest neighbours{} (Vecchia 1988)."
    )
    if rows > exact:
        return [
            by_neighbours.format("", neighbours, f", at {terms:,} rows" * (rows > terms)),
            in_folds,
        ]
    if rows > sizes.FOLD.size.exact:
        return [by_neighbours.format(" in the folds", sizes.FOLD.size.neighbours, "")]
    return []


def solving(surfaces: Surfaces) -> list[str]:
    """Say which monitors entered a prediction, unless that was simply all of them."""
    if surfaces.time is not None:
        return [
            f"All {counted(len(surfaces.time.timeline), 'period')} were modelled together, as a "
            "lasting surface plus one that changes from period to period."
        ]
    choice = surfaces[0].solving
    if choice.neighbours:
        return [f"Each prediction used the {choice.neighbours} nearest samples."]
    if choice.is_patched(surfaces.network):
        return ["Predictions were blended from overlapping patches of samples."]
    return []


def cross_validation(folds: Folds) -> str:
    """Name the kind that was used."""
    kinds = {
        "spatial": "of whole areas",
        "regions": "of whole regions",
        "given": "on folds chosen beforehand",
    }
    kind = kinds.get(folds.kind) or units(folds.clusters, "of whole {}", "of random locations")
    return f"{len(np.unique(folds.numbers))}-fold cross-validation {kind}"


def pollutants(study: Study, settings: MixtureSettings) -> list[str]:
    table = study.monitors.measurements
    sentences = [
        f"{len(study.monitors):,} observations of {in_words(table.names, 'pollutant')} were taken "
        f"{transformed(settings.transform)}{', and standardised' * settings.standardize}."
    ]
    if gaps := int(np.isnan(table.values).sum()):
        sentences.append(
            f"We imputed {counted(gaps, 'missing value')} from the other pollutants on the spot, "
            "and from the same one nearby."
        )
    if below := int(table.below.sum()):
        sentences.append(
            f"For the scores, each of {counted(below, 'non-detect')} was taken at its mean below "
            "its limit, given the other pollutants."
        )
    return sentences
