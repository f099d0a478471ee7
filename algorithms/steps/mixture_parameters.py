"""The parameters that say how mixtures are found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...core.geostat.transforms import TRANSFORMS
from ..framework.parameters import Declare

if TYPE_CHECKING:
    from ..framework.run import Run


def declare_pollutants(add: Declare) -> None:
    add.field("FIELDS", "Pollutants", "The measurements to find mixtures of.", many=True)


def _declare_method(add: Declare) -> None:
    add.choice(
        "METHOD",
        "Method",
        "'predictive' finds mixtures that the covariates and location can predict. 'traditional' "
        "is sparse PCA of the pollutants alone.",
        ("predictive", "traditional"),
    )
    add.choice(
        "SPARSITY",
        "Rule for the sparsity penalty",
        "'balanced' takes the sparsest mixtures that still predict the pollutants about as well "
        "as any and stay distinct. 'pollutants' and 'scores' tune each mixture to predict the "
        "pollutants or its own score. 'none' keeps every pollutant. 'fixed' uses the penalty.",
        ("balanced", "pollutants", "scores", "none", "fixed"),
    )


def declare_mixture_options(add: Declare, *, compared: bool = False) -> None:
    """Where methods and rules are ``compared``, there is no choosing among them."""
    add.integer("COMPONENTS", "Number of mixtures", "How many components to find.", 3, least=1)
    add = add.advanced
    if not compared:
        _declare_method(add)
    add.number("PENALTY", "Penalty, for the 'fixed' rule", "From 0 to below 1; larger is sparser.")
    add.choice(
        "TRANSFORM",
        "Transform of the pollutants",
        "'sqrt' keeps the sign of slightly negative means. 'log' and 'clr' need positive values; "
        "'clr' is for compositions, and predicts shares.",
        list(TRANSFORMS),
    )
    add.flag(
        "STANDARDIZE",
        "Standardise the pollutants",
        "Give each the same variance. Otherwise the largest concentrations decide the mixtures.",
        default=True,
    )
    add.integer(
        "SPLINE_RANK",
        "Rank of the spatial spline",
        "How much smooth spatial pattern a predictive mixture may follow; 0 for none.",
        10,
    )
    add.choice(
        "MISSING",
        "Monitors with missing pollutants",
        "'impute' keeps a monitor that has at least half of them, and estimates the rest from "
        "those. 'drop' keeps complete monitors only.",
        ("impute", "drop"),
    )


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
