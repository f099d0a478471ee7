"""The trend's coefficients and the variogram, as tables."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.geostat.variogram import VariogramRow, variogram_table
from ....core.models.kriging.coefficients import Coefficient, trend_coefficients
from ....core.models.kriging.fit import KrigingFit
from ....core.models.kriging.model import KrigingModel
from ...framework import Run
from ...io.outputs.layout import Column
from ...reports.page import Page, significant, titled
from .wording import scale_of

_VARIOGRAM_COLUMNS = (
    Column("lag", "Mean distance between the pairs"),
    Column("direction", "Degrees clockwise from north; empty for all directions"),
    Column("pairs", "Pairs of samples", int),
    Column("empirical", "Semivariance of the pairs"),
    Column("fitted", "Semivariance of the model"),
)


def write_variogram(run: Run, model: KrigingModel | None) -> None:
    """Write VARIOGRAM, if it is wanted. It is empty without a ``model`` of numbers."""
    if not (run.has("VARIOGRAM") and run.outputs.wanted("VARIOGRAM")):
        return
    if model is None:
        run.note(["The VARIOGRAM table is empty, because only numbers have a variogram."])
    rows = variogram_table(model.surface) if model else []
    run.outputs.table("VARIOGRAM", _VARIOGRAM_COLUMNS, rows)


def add_variogram_table(page: Page, model: KrigingModel, rows: Sequence[VariogramRow]) -> None:
    """Tabulate the variogram of all directions together."""
    if not rows:
        return
    page.paragraph(
        "The variogram of all directions together. The VARIOGRAM output of 'Fit kriging' also "
        "has each direction."
    )
    distance = titled("Distance", model.space.unit)
    page.table(
        (distance, "Pairs", "Semivariance of the pairs", "Semivariance of the model"),
        [(row.lag, row.pairs, row.empirical, row.fitted) for row in rows],
    )


def add_coefficients(page: Page, fit: KrigingFit) -> None:
    """Tabulate what each covariate adds to the trend."""
    model = fit.model
    coefficients = trend_coefficients(model, fit.study.monitors)
    if not coefficients:
        return
    if model.surfaces.design.rotation is not None:
        page.paragraph(
            "The covariates were condensed into a few principal components. Their own effects "
            "cannot be told apart, so no coefficients are given."
        )
        return
    page.paragraph(
        f"How {model.variable} changes at a typical sample when one covariate goes from a low "
        "value to a high one (its quartiles), or from its commonest class to another. If the "
        "interval includes zero, the effect is not clear. The coefficient is the same effect on "
        f"{scale_of(model)}."
    )
    if model.surface.ridge is not None:
        page.paragraph(
            "This model's trend can curve and differ across the map, so a covariate has no single "
            "slope. Each coefficient is the average slope between the two values. The model also "
            "pulls weak effects towards zero. For ordinary coefficients, name a covariance model."
        )
    change = titled(f"Change in {model.variable}", model.units)
    page.table(
        ("Covariate", "From", "To", change, "95% interval", "Coefficient", "Standard error", "Per"),
        [_cells(coefficient) for coefficient in coefficients],
    )


def _cells(found: Coefficient) -> tuple[object, ...]:
    name = found.feature.name
    ends: list[object] = [found.start, found.stop]
    per = f"unit of {name}"
    if levels := found.feature.levels:
        ends = [levels[int(found.start)], levels[int(found.stop)]]
        per = "change of class"
    elif found.log_offset is not None:
        per = f"unit of ln({name} + {significant(found.log_offset)})"
    interval = "{} to {}".format(*map(significant, found.interval))
    return (name, *ends, found.change, interval, found.slope, found.error, per)
