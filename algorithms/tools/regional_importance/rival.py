"""Score the RIVAL on the same rows, and say where it does better."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.explain.result import Importance
from ....core.explain.summary import Gain, RegionImportance
from ....core.runtime.errors import counted, listed
from ...reports.figures import literal, name_rows
from ...reports.page import Page, significant
from ...styles import palette, rules

_MOST_PLOTTED = 60

OUTCOMES = {
    "The rival is clearly better": ('"gain_lo" > 0', "#0072b2"),
    "No clear difference": ('"gain_lo" <= 0 AND "gain_hi" >= 0', palette.NEUTRAL),
    "The rival is clearly worse": ('"gain_hi" < 0', "#d55e00"),
}


def gain_label(result: Importance) -> str:
    """Name what a gain is in."""
    direction = "higher" if result.metric.complement else "lower"
    return f"How much {direction} the rival's {result.metric.label} is"


def _outcome(gain: Gain) -> str:
    better, unclear, worse = OUTCOMES
    return better if gain.low > 0 else worse if gain.high < 0 else unclear


def _compared(result: Importance) -> list[tuple[RegionImportance, Gain]]:
    found = [(region, region.gain) for region in result.regions if region.gain]
    return sorted(found, key=lambda pair: -pair[1].estimate)


def sentences(result: Importance) -> list[str]:
    """Return those for the report's first lines, if there is a rival."""
    if result.gain is None:
        return []
    compared = _compared(result)
    better = [region.name for region, gain in compared if gain.low > 0]
    worse = sum(gain.high < 0 for _, gain in compared)
    where = f" ({listed(better, 5)})" if better else ""
    gains = result.gain.estimate >= 0
    low, estimate, high = map(significant, sorted(x if gains else -x for x in result.gain))
    return [
        f"The rival is clearly better in {len(better)} of {counted(len(compared), 'region')}"
        f"{where}, and clearly worse in {worse}.",
        f"Over all of them it {'gains' if gains else 'loses'} {estimate} in {result.metric.label} "
        f"(95% interval {low} to {high}).",
    ]


def add_gains(page: Page, result: Importance) -> None:
    """Plot each region's gain, the largest first."""
    compared = _compared(result)
    if not compared:
        return
    half = _MOST_PLOTTED // 2
    shown: Sequence[Any] = (
        compared if len(compared) <= 2 * half else compared[:half] + compared[-half:]
    )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        axes.axvline(0, color=palette.INK, lw=0.8)
        for row, (_, gain) in enumerate(shown):
            _, colour = OUTCOMES[_outcome(gain)]
            colour = palette.OTHER if colour == palette.NEUTRAL else colour
            axes.plot([gain.low, gain.high], [row, row], color=colour)
            axes.plot(gain.estimate, row, "o", color=colour, ms=4)
        name_rows(axes, [literal(region.name) for region, _ in shown])
        axes.set(xlabel=gain_label(result), ylim=(len(shown) - 0.5, -0.5))

    page.heading("Where the rival helps")
    page.figure(
        "Both models are scored on the same held-out samples, and a bar is the 95% interval of "
        "the difference. Where the two are equally good, about one region in forty still shows a "
        "clear gain by chance.",
        (6, 1 + 0.22 * len(shown)),
        draw,
    )


def style_gains(layer: Any) -> None:
    """A region whose importances are hatched can still be compared, so this has no hatching."""
    entries = [rules.filled(layer, colour, name, test) for name, (test, colour) in OUTCOMES.items()]
    rules.render(
        layer, [*entries, rules.filled(layer, "#ffffff", "Too few samples", '"gain" IS NULL')]
    )
