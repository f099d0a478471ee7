"""Stop where a field that the user did not name separates the rows, and say what to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...runtime.errors import DataError, listed
from .factors import Factor
from .rules import Cause, Pool, stated_cause

_MOST_ROWS = 30_000


@dataclass(frozen=True)
class Finding:
    factor: Factor
    cause: Cause


def sample_of(groups: np.ndarray) -> np.ndarray:
    """Return the rows of as many whole groups as it takes to judge."""
    share = _MOST_ROWS / max(len(groups), 1)
    chosen = np.random.default_rng(0).random(groups.max(initial=0) + 1) < share
    return np.flatnonzero(chosen[groups] | (groups == groups[:1]))


def check_pool(
    pool: Pool,
    factors: Sequence[Factor],
    rows: np.ndarray,
    sample: np.ndarray,
    remedy: Callable[[Finding], str],
) -> None:
    """Refuse rows that some of the ``factors`` separate.

    ``rows`` are the factors' rows that will be pooled, and ``sample`` those of them in ``pool``.
    """
    findings: dict[str, Finding] = {}
    for factor in factors:
        judged = factor.with_spellings_merged(sample, pool.groups).take(sample, labels_of=rows)
        if len(judged.labels) < 2:
            continue
        cause = stated_cause(judged, pool.name)
        if not cause and not judged.holds_units:
            cause = pool.shown_cause(judged)
        if cause:
            findings.setdefault(factor.name, Finding(judged, cause))
    if findings:
        raise DataError(_message(pool.name, list(findings.values()), remedy))


def _likelihood(finding: Finding) -> tuple[bool, ...]:
    """Rank the fields that separate the rows by how likely each is the reason, and not a twin."""
    factor = finding.factor
    return (
        factor.lists_pollutants or factor.is_named_pollutant,
        finding.cause is Cause.THINGS,
        factor.is_period_or_depth,
    )


def _message(variable: str, findings: list[Finding], remedy: Callable[[Finding], str]) -> str:
    first = max(findings, key=_likelihood)
    name = first.factor.name
    labels = listed((text or "empty" for text in first.factor.labels), 5)
    cause = {
        Cause.UNITS: f"'{variable}' comes in different units ({labels}), as field '{name}' shows",
        Cause.FLAGS: f"field '{name}' flags rows of '{variable}' that are unlike the rest "
        f"({labels})",
        Cause.THINGS: f"field '{name}' ({labels}) separates different things in '{variable}'",
    }[first.cause]
    names = [finding.factor.name for finding in findings]
    others = [other for other in names if other != name]
    also = f", and so does {listed(others)}" if others else ""
    return (
        f"{cause}{also}; {remedy(first)}, or if the rows do belong together, set "
        f"POOL_FIELDS={';'.join(names)}."
    )
