"""The ``kriging`` algorithm."""

from __future__ import annotations

from typing import Any

from ....core.geostat.transforms import kriging_transform_choices
from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps import fit_parameters as shared


class Kriging(Algorithm):
    NAME = "kriging"
    TITLE = "Fit kriging of one variable"
    GROUP = "fit"
    TAGS = (
        "universal",
        "ordinary",
        "interpolation",
        "variogram",
        "geostatistics",
        "regression",
        "co-kriging",
        "cokriging",
        "interpolate",
        "heat map",
        "heatmap",
        "soil",
        "contamination",
        "pollution",
        "groundwater",
        "air quality",
        "rainfall",
        "exceedance",
        "uncertainty",
        "idw",
    )
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Interpolates one variable between samples, and tests how well that works. There is "
        "nothing to set.",
        "A prediction rests on the samples nearby, and on any covariates, such as elevation. The "
        "tool learns how far a sample's influence reaches and in which direction, what each "
        "covariate does, and how large the errors are. The report says what it found.",
        "Secondary variables help where they are measured at more places than the variable is.",
        "For plain universal kriging, as in gstat, name a covariance model and a transform.",
        "Predictions come back in the variable's own units, with the standard error of a new "
        "measurement. Save the model to predict at addresses or on a grid.",
    )

    def declare(self, add: Declare) -> None:
        shared.declare_monitors(add)
        help_ = "Numbers, which may hold non-detects such as <0.5, or classes."
        add.field("FIELD", "Variable", help_)
        shared.declare_units(add)
        shared.declare_covariates(add)
        help_ = (
            "Fields that go with the variable and are measured at more places, separated by "
            "semicolons (co-kriging). The places that you predict at need not have them."
        )
        add.text("SECONDARY", "Secondary variables", help_)
        help_ = (
            "More points that have any of those fields. Not needed if the samples have them all."
        )
        add.source(
            "SECONDARY_LAYER", "Layer of secondary variables", help_, [compat.TABLES], optional=True
        )
        shared.declare_targets(add)
        more = add.advanced
        help_ = (
            "'auto' takes words as classes, and gives each one's probability. Choose 'classes' if "
            "they are coded as numbers. Values of 0 and 1 give a probability in any case."
        )
        more.choice("KIND", "Kind of variable", help_, ("auto", "numbers", "classes"))
        help_ = "Nothing is predicted below it. If empty, it is 0 where no value is negative."
        more.number("LOWER", "Lower bound", help_, signed=True)
        help_ = (
            "Nothing is predicted above it. If empty, it is 1 or 100 where the field's name says "
            "that it is a share or a percentage, or where values heap up there."
        )
        more.number("UPPER", "Upper bound", help_, signed=True)
        help_ = (
            "Each row's own standard error, in the variable's units, such as a laboratory or a "
            "sensor states. The less precise a value, the less it counts. An empty cell is 0."
        )
        more.field("ERROR_FIELD", "Field of standard errors", help_, optional=True)
        help_ = (
            "'auto' takes the scale that fits best. With a nugget, sill or range it is 'none', "
            "unless the nugget and sill clearly belong to the square root or the logarithm."
        )
        more.choice("TRANSFORM", "Transform", help_, kriging_transform_choices())
        help_ = (
            "Estimated if empty. This, or a sill or range, asks for plain kriging. On the "
            "transformed scale."
        )
        more.number("NUGGET", "Nugget", help_)
        more.number("SILL", "Partial sill", "The sill less the nugget. Estimated if empty.")
        help_ = (
            "The r of exp(-d/r), or where the spherical model levels off. In the CRS's units, or "
            "in metres if the CRS is geographic or Web Mercator. Estimated if empty."
        )
        more.number("RANGE", "Range", help_)
        help_ = "In degrees clockwise from north. If empty, only the automatic model has one."
        more.number("ANGLE", "Direction of the longest range", help_, signed=True)
        help_ = "Above 0 and at most 1. The range is then the longest, as in gstat."
        more.number("RATIO", "Shortest range over the longest", help_)
        help_ = "For each prediction, at most 300. If empty: all, or patches past 2,500 samples."
        more.integer("NEIGHBORS", "Nearest samples to use", help_)
        shared.declare_spatial_options(more, covariance="auto")
        shared.declare_by_field(more)
        shared.declare_fit_outputs(
            add,
            "The samples with the held-out prediction (pred_cv), its standard error (pred_cv_se), "
            "measured less predicted (pred_res) and the fold.",
        )
        help_ = (
            "A row for each distance (lag) and direction, with the number of pairs and the "
            "semivariance of the samples (empirical) and of the model (fitted). It is of what the "
            "trend leaves, on the transformed scale. An empty direction stands for all of them."
        )
        add.sink("VARIOGRAM", "Variogram", help_, compat.TABLES, default=False)
        add.result("CV_RMSE", "Typical error at held-out samples (RMSE)")
        add.result("TRANSFORM", "The transform, on whose scale the next four are", text=True)
        add.result("NUGGET", "Nugget")
        add.result("SILL", "Partial sill")
        add.result("RANGE", "Range")
        add.result("LOGLIK", "Log-likelihood")

    def execute(self, run: Run) -> dict[str, Any]:
        from .fitting import fit_samples
        from .outputs import write_results

        return write_results(run, *fit_samples(run))
