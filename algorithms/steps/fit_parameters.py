"""The parameters of the tools that fit to monitors, and the settings that they give."""

from __future__ import annotations

from typing import Any

from ...core.geostat.kernels import covariance_choices
from ...core.geostat.transforms import TRANSFORMS
from .. import compat
from ..framework import Declare, Run


def declare_monitors(add: Declare) -> None:
    add.source(
        "INPUT",
        "Samples",
        "Samples or monitors: points, or a table with coordinates.",
        [compat.TABLES],
    )


def declare_units(add: Declare, of: str = "the variable") -> None:
    help_ = (
        f"What {of} is measured in, such as mg/kg or µg/m³. Legends and reports show it. "
        "Nothing is converted."
    )
    add.text("UNITS", "Units", help_)


def declare_covariates(add: Declare) -> None:
    help_ = (
        "Fields that help to predict, such as population or elevation. The places that you predict "
        "at need them too."
    )
    add.field("COVARIATES", "Covariates", help_, many=True, optional=True)
    add.covariate_rasters()
    add.categorical("Covariates that hold classes")
    help_ = (
        "For several periods in one model: years, quarters, months, dates, or names such as "
        "seasons. Sites may come and go."
    )
    add.field("TIME_FIELD", "Field of times", help_, optional=True)
    help_ = (
        "The network, laboratory or kind of sensor of each row. Each gets its own offset and "
        "noise. The places that you predict at do not need it."
    )
    add.field("INSTRUMENT_FIELD", "Field of instruments", help_, optional=True)
    help_ = "The value of that field whose scale the results have, such as FRM."
    add.text("REFERENCE", "Reference instrument", help_)
    add.advanced.date_order()
    add.advanced.categorical_rasters()


def declare_targets(add: Declare) -> None:
    help_ = (
        "Points, polygons or a table with coordinates, to predict at in the same run. Validation "
        "imitates their distances from the samples. They enter neither the model nor the report."
    )
    add.source("TARGETS", "Places to predict at", help_, [compat.TABLES], optional=True)


def declare_by_field(add: Declare) -> None:
    help_ = "Validation is also reported for each of its values, such as a state or a network."
    add.field("BY_FIELD", "Field to report validation by", help_, optional=True)


def declare_spatial_options(add: Declare, *, covariance: str = "exponential") -> None:
    """Declare the options of trend, covariance and validation, with a default ``covariance``."""
    help_ = (
        "'auto' takes logarithms of skewed covariates, clips at 7 standard deviations and "
        "condenses many into principal components. 'strict' drops a covariate instead of clipping "
        "it, and one that is the same at over 85% of the samples. 'none' only standardises. "
        "'published' drops as 'strict' does, takes no logarithms, and always condenses."
    )
    add.choice(
        "COVARIATE_PREP", "Covariate preparation", help_, ("auto", "strict", "none", "published")
    )
    help_ = (
        "How many to keep. If empty, covariates are condensed only when there is more than one for "
        "every 15 sample locations, and never by the automatic model."
    )
    add.integer("COVARIATE_PCS", "Principal components of the covariates", help_, least=1)
    help_ = (
        "How alike samples are at each distance. 'auto' learns a fine and a broad pattern, their "
        "direction, a trend that can curve, and where errors are larger. A named one gives plain "
        "universal kriging. The Matérn forms and the Gaussian give the smoother surfaces."
    )
    add.choice("COVARIANCE", "Covariance model", help_, covariance_choices(), default=covariance)
    help_ = (
        "The samples are split into so many groups, and each is predicted from the others as a "
        "test. Rows at one location stay together."
    )
    add.integer("FOLDS", "Cross-validation folds", help_, 10, least=2)
    help_ = (
        "'auto' holds out samples as far from the rest as the places to predict are: the targets, "
        "or else the samples' area. 'random' tests prediction next to a sample. 'spatial' holds "
        "out a whole part of the map at a time."
    )
    add.choice("VALIDATION", "Kind of folds", help_, ("random", "spatial", "auto"))
    add.group_field()
    add.field(
        "FOLD_FIELD", "Field of folds", "Your own folds, instead of made ones.", optional=True
    )
    add.seed()
    add.coordinates()
    add.pool_fields()
    add.value_rules(censored=True)


def declare_fit_outputs(add: Declare, monitors_help: str) -> None:
    add.model_file()
    add.sink("OUTPUT", "Validated samples", monitors_help, compat.POINTS)
    help_ = (
        "The places to predict at, with the fields that 'Predict at points' adds. Made only if "
        "such places are given."
    )
    add.sink("PREDICTIONS", "Predictions", help_, compat.ANY_GEOMETRY)
    help_ = (
        "How well held-out samples were predicted: R², mean squared error, the share inside the "
        "95% intervals, and CRPS."
    )
    add.sink("METRICS", "Validation metrics", help_, compat.TABLES, default=False)
    add.report("The map, how far to trust it, and what was dropped.")
    add.result("CV_R2", "Cross-validated R²")


def spatial_settings(run: Run) -> dict[str, Any]:
    """Return the fields of ``SpatialSettings``."""
    return {
        "covariate_prep": run.choice("COVARIATE_PREP"),
        "covariate_pcs": run.optional_integer("COVARIATE_PCS"),
        "covariance": run.choice("COVARIANCE"),
        "folds": run.integer("FOLDS"),
        "validation": run.choice("VALIDATION"),
        "seed": run.integer("SEED"),
        "units": run.text("UNITS") if run.has("UNITS") else "",
    }


def declare_pollutants(add: Declare) -> None:
    add.field("FIELDS", "Pollutants", "The measurements to find mixtures of.", many=True)


def _declare_method(add: Declare) -> None:
    help_ = (
        "'predictive' finds mixtures that the covariates and location can predict. 'traditional' "
        "is sparse PCA of the pollutants alone."
    )
    add.choice("METHOD", "Method", help_, ("predictive", "traditional"))
    add.choice(
        "SPARSITY",
        "Rule for the sparsity penalty",
        "'balanced' takes the sparsest mixtures that still predict the pollutants about as well "
        "as any and stay distinct. 'pollutants' and 'scores' tune each mixture to predict the "
        "pollutants or its own score. 'none' keeps every pollutant. 'fixed' uses the penalty.",
        ("balanced", "pollutants", "scores", "none", "fixed"),
    )
    help_ = (
        "Rotating makes many mixtures sparse, at the price of correlated scores. 'auto' lets the "
        "'balanced' rule rotate where that gives far more zeros."
    )
    add.choice("ROTATION", "Rotation", help_, ("auto", "varimax", "none"))


def declare_mixture_options(add: Declare, *, compared: bool = False) -> None:
    """Where methods and rules are ``compared``, there is no choosing among them."""
    add.integer("COMPONENTS", "Number of mixtures", "How many mixtures to find.", 3, least=1)
    add = add.advanced
    if not compared:
        _declare_method(add)
    add.number("PENALTY", "Penalty, for the 'fixed' rule", "From 0 to below 1; larger is sparser.")
    help_ = (
        "'sqrt' keeps the sign of slightly negative means. 'log' and 'clr' need positive values; "
        "'clr' is for compositions, and predicts shares."
    )
    add.choice("TRANSFORM", "Transform of the pollutants", help_, list(TRANSFORMS))
    help_ = "Give each the same variance. Otherwise the largest concentrations decide the mixtures."
    add.flag("STANDARDIZE", "Standardise the pollutants", help_, default=True)
    help_ = "How much smooth spatial pattern a predictive mixture may follow; 0 for none."
    add.integer("SPLINE_RANK", "Rank of the spatial spline", help_, 10)
    help_ = (
        "'impute' keeps a sample that has at least half of them, and estimates the rest from "
        "those and from the samples nearby. 'drop' keeps complete samples only."
    )
    add.choice("MISSING", "Samples with missing pollutants", help_, ("impute", "drop"))


def mixture_settings(run: Run) -> dict[str, Any]:
    """Return the fields that ``MixtureSettings`` adds, but for the method and the rule."""
    return {
        "components": run.integer("COMPONENTS"),
        "penalty": run.optional_number("PENALTY"),
        "transform": run.choice("TRANSFORM"),
        "standardize": run.flag("STANDARDIZE"),
        "spline_rank": run.integer("SPLINE_RANK"),
        "missing": run.choice("MISSING"),
    }
