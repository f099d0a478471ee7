"""The parameters that the algorithms which fit to monitors share."""

from __future__ import annotations

from ...core.geostat.kernels import KERNELS
from .. import compat
from ..framework.parameters import Declare


def declare_monitors(add: Declare) -> None:
    add.source("INPUT", "Monitors", "Points, or a table with coordinates.", [compat.TABLES])


def declare_covariates(add: Declare) -> None:
    add.field(
        "COVARIATES",
        "Covariates",
        "Fields that help to predict, such as population or elevation. The places that you "
        "predict at need them too.",
        many=True,
        optional=True,
    )
    add.covariate_rasters()
    add.categorical("Covariates that are codes")
    add.advanced.categorical_rasters()


def declare_targets(add: Declare) -> None:
    add.source(
        "TARGETS",
        "Places to predict at",
        "Points, polygons or a table with coordinates, to predict at in the same run. They enter "
        "neither the model nor the report.",
        [compat.TABLES],
        optional=True,
    )


def declare_spatial_options(add: Declare) -> None:
    add.choice(
        "COVARIATE_PREP",
        "Covariate preparation",
        "'auto' takes logarithms of skewed covariates, drops nearly constant ones, clips at 7 "
        "standard deviations and condenses many into principal components. 'strict' drops a "
        "covariate instead of clipping it. 'none' only standardises.",
        ("auto", "strict", "none"),
    )
    add.integer(
        "COVARIATE_PCS",
        "Principal components of the covariates",
        "How many to keep. If empty, covariates are condensed only when there is more than one "
        "for every 15 monitor locations.",
        least=1,
    )
    add.choice(
        "COVARIANCE",
        "Covariance model",
        "The Matérn forms give smoother surfaces than the exponential.",
        list(KERNELS),
    )
    add.integer(
        "FOLDS", "Cross-validation folds", "Rows at one location share a fold.", 10, least=2
    )
    add.choice(
        "VALIDATION",
        "Kind of folds",
        "'random' tests prediction among the monitors. 'spatial' holds out whole clusters, which "
        "tests prediction far from any monitor.",
        ("random", "spatial"),
    )
    add.field(
        "FOLD_FIELD", "Field of folds", "Your own folds, instead of made ones.", optional=True
    )
    add.seed()
    add.coordinates()
    add.pool_fields()
    add.value_rules()


def declare_fit_outputs(add: Declare, monitors_help: str) -> None:
    add.model_file()
    add.sink("OUTPUT", "Validated monitors", monitors_help, compat.POINTS)
    add.sink(
        "PREDICTIONS",
        "Predictions",
        "The places to predict at, with the fields that 'Predict at points' adds. Made only if "
        "such places are given.",
        compat.ANY_GEOMETRY,
    )
    add.sink(
        "METRICS",
        "Validation metrics",
        "Held-out R², mean squared error and coverage of the 95% intervals.",
        compat.TABLES,
        default=False,
    )
    add.report("How far to trust the fit, with plots and what was dropped.")
    add.result("CV_R2", "Cross-validated R²")
