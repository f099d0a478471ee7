"""The table of a health study's effects."""

from __future__ import annotations

from typing import Any

import numpy as np

from .results import ALL_EXPOSURES, Effect, HealthFit

_LARGEST_LOG = 700  # Beyond it, a ratio overflows.


def effect_rows(fit: HealthFit) -> list[dict[str, Any]]:
    """Return the fields of each term, by name."""
    by_increment = fit.exposures[0].increment is not None
    return [_row(effect, fit.family, by_increment) for effect in fit.effects]


def _row(effect: Effect, family: str, by_increment: bool) -> dict[str, Any]:
    steps = [1, effect.step, effect.increment or np.nan]
    scaled = np.outer(steps, [effect.estimate, effect.interval.low, effect.interval.high])
    ratios = np.exp(np.minimum(scaled, _LARGEST_LOG))
    if family == "linear":
        ratios[:] = np.nan
    odds = ratios[:2, 0] if family == "logistic" else [np.nan, np.nan]
    row = {
        "term": effect.term,
        "estimate": effect.estimate,
        **_named("se lo hi p", effect.interval),
        **_named("se_naive lo_naive hi_naive p_naive", effect.naive),
        "iqr": np.nan if effect.term == ALL_EXPOSURES else effect.step,
        **_named("est_iqr lo_iqr hi_iqr", scaled[1]),
        **_named("or_unit or_iqr", odds),
        "label": effect.label,
        "reliable": int(effect.reason is None),
        "reason": effect.reason,
        **_named("ratio ratio_lo ratio_hi", ratios[0]),
        **_named("ratio_iqr r_iqr_lo r_iqr_hi", ratios[1]),
        "level": effect.level,
        "p_diff": effect.p_diff,
    }
    if by_increment:
        row["increment"] = effect.increment or np.nan
        row.update(_named("est_inc lo_inc hi_inc", scaled[2]))
        row.update(_named("ratio_inc r_inc_lo r_inc_hi", ratios[2]))
    return row


def _named(names: str, values: Any) -> dict[str, float]:
    return dict(zip(names.split(), values))
