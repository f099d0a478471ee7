"""The report of ``comparemethods``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.models.mixtures.comparison import Comparison
from ....core.models.mixtures.settings import MixtureSettings
from ....core.runtime.errors import counted
from ...reports import trust
from ...reports.measurements import unexplained
from ...reports.methods import cross_validation, pollutants
from ...reports.opening import Opening
from ...reports.page import Page, fixed, percent
from ...styles import palette

_AUTOMATIC = "an anisotropic covariance of several scales"
_USEFUL_R2 = 0.15
_COLOURS = palette.category_colours(["predictive", "traditional"])


def opening(result: Comparison) -> Opening:
    """Return the report's first lines."""
    best = result.recommended
    scores = ", ".join(fixed(score.r2) for score in best.scores)
    advice = f"Run 'Fit pollutant mixtures' with METHOD={best.method} and SPARSITY={best.rule}."
    warnings = unexplained(result.study.monitors)
    weakness = warnings[:1]
    if max(contender.r2 for contender in result.contenders) < _USEFUL_R2:
        weakness.append("No setting predicts these pollutants usefully.")
        advice = "Add covariates or samples before you fit mixtures."
    if best.drawback:
        weakness.append(f"Every setting has a drawback; of this one, that {best.drawback}.")
    ranking, *reasons = _ranking(result)
    return Opening(
        result=f"Recommended: METHOD={best.method} with SPARSITY={best.rule}. {ranking}",
        quality=(
            f"It predicts the pollutants with R² {best.r2:.3f}, where 1 is perfect. Kriging each "
            f"pollutant alone gives R² {result.own_surfaces_r2:.3f}."
        ),
        weakness=" ".join(weakness),
        advice=advice,
        details=[
            *warnings,
            f"The recommended setting predicts its own mixtures with R² {scores}, and "
            f"{best.zero_share:.0%} of their loadings (the pollutants' weights) are zero.",
            *reasons,
            *trust.scope(result.study),
        ],
    )


def _ranking(result: Comparison) -> list[str]:
    """Say whether any setting is clearly best, and then why another was chosen."""
    best = result.recommended
    contenders = result.contenders
    sentences = []
    if len(result.tied) == 1:
        sentences.append(
            f"The setting '{result.tied[0].name}' predicts the pollutants clearly best."
        )
    else:
        which = "all" if len(result.tied) == len(contenders) else f"the top {len(result.tied)} of"
        sentences.append(
            f"The differences in accuracy between {which} {len(contenders)} settings are within "
            "noise."
        )
    if best.drawback:
        return sentences
    if not any(best is other for other in result.tied):
        leader = max(result.tied, key=lambda contender: contender.r2)
        sentences.append(f"The highest, '{leader.name}', was passed over: {leader.drawback}.")
    elif len(result.tied) > 1:
        sentences.append("Of the tied settings, it has the most predictable and simple mixtures.")
    return sentences


def methods(result: Comparison, settings: MixtureSettings) -> list[str]:
    covariance = f"an isotropic {settings.covariance} covariance"
    if settings.covariance == "auto":
        covariance = _AUTOMATIC
    return [
        *pollutants(result.study, settings),
        f"We found {counted(settings.components, 'mixture')} by predictive (Jandarov et al. 2017) "
        "and by traditional (Shen and Huang 2008) sparse principal component analysis, under each "
        "rule for the penalty.",
        f"Their scores were kriged (Cressie 1993) with {covariance}.",
        f"Each pollutant alone was kriged with {_AUTOMATIC}.",
        f"All were compared by the same {cross_validation(result.study.folds)}, with every step "
        "repeated in each fold.",
    ]


def comparison_report(result: Comparison, layer: str, notes: Sequence[str]) -> Page:
    page = Page(f"Mixture methods compared in {layer}", opening(result))
    page.details()
    page.heading("The settings")
    page.table(
        (
            "Method, rule",
            "Score R²",
            "Score MSE",
            "Mean |correlation|",
            "Zero loadings",
            "Pollutant R²",
            "",
        ),
        [
            (
                c.name,
                "\N{NO-BREAK SPACE}".join(fixed(s.r2) for s in c.scores),
                "\N{NO-BREAK SPACE}".join(fixed(s.mse) for s in c.scores),
            )
            + (fixed(c.correlations.mean()), percent(c.zero_share), fixed(c.r2, 3))
            + (
                "recommended"
                if c is result.recommended
                else c.drawback or "tied" * any(c is t for t in result.tied),
            )
            for c in result.contenders
        ]
        + [("each pollutant alone", None, None, None, None, fixed(result.own_surfaces_r2, 3), "")],
    )
    page.paragraph(
        "'Tied' means a pollutant R² within two standard errors of the highest. Settings whose "
        "scores correlate over 0.5 (0.7 if rotated), or whose mixtures change between folds, "
        "are passed over. "
        "Of the rest, those tied in pollutant R² "
        "and then in their weakest score's R² remain, and the sparsest is recommended."
    )
    page.heading("Where the error comes from")
    page.figure(
        "The error in the standardised pollutants at held-out samples. One part comes from summing "
        "them up in a few mixtures, and would remain even if those were mapped perfectly.",
        (8, 1.3 + 0.28 * len(result.contenders)),
        lambda figure: _draw_errors(figure.add_subplot(), result),
    )
    page.heading("How many mixtures")
    page.figure(
        "Held-out share of the pollutants' variance that the true scores explain, and that the "
        "kriged scores predict, without a penalty. More mixtures help only while the solid "
        "line rises.",
        (8, 3.6),
        lambda figure: _draw_curves(figure.add_subplot(), result),
    )
    page.notes(notes)
    return page


def _draw_errors(axes: Any, result: Comparison) -> None:
    names = [c.name for c in result.contenders] + ["each pollutant alone"]
    representation = [c.representation_error for c in result.contenders] + [0]
    prediction = [c.prediction_error for c in result.contenders] + [result.own_surfaces_error]
    axes.barh(names, representation, color=palette.SEQUENTIAL[2], label="From summing up")
    axes.barh(
        names, prediction, left=representation, color=palette.SEQUENTIAL[5], label="From mapping"
    )
    axes.invert_yaxis()
    axes.set_xlabel("Mean squared error")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2)


def _draw_curves(axes: Any, result: Comparison) -> None:
    for method, (explained, predicted) in result.curves.items():
        counts = range(1, len(explained) + 1)
        axes.plot(
            counts,
            explained,
            "o--",
            color=_COLOURS[method],
            mfc="white",
            label=f"{method}: explained",
        )
        axes.plot(counts, predicted, "o-", color=_COLOURS[method], label=f"{method}: predicted")
    axes.axhline(
        result.own_surfaces_r2, color=palette.INK, lw=0.8, ls=":", label="each pollutant alone"
    )
    axes.set(xlabel="Number of mixtures", ylabel="Share of variance", xticks=counts, ylim=(0, 1.02))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=3)
