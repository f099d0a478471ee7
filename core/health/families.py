"""Choose the kind of regression, and refuse an endpoint or a time that does not suit it."""

from __future__ import annotations

import numpy as np

from ..data.table import Table
from ..runtime.errors import DataError, InputError, counted
from .follow_up import ends_look_like_events
from .records import Records

NAMES = {"linear": "Linear", "logistic": "Logistic", "poisson": "Poisson", "cox": "Cox"}


def choose_family(asked: str, records: Records, *, areas: bool = False) -> tuple[str, str]:
    """Return the family, and a sentence that says why."""
    family, why = (asked, "as FAMILY asks") if asked != "auto" else _automatic(records, areas)
    for parameter, table, owner in (
        ("FOLLOW_UP", records.follow_up, "cox"),
        ("OFFSET", records.offset, "poisson"),
    ):
        if table is not None and family != owner:
            raise InputError(
                f"{parameter} belongs to FAMILY={owner}, and this is {family}; leave it out, or "
                "change FAMILY."
            )
    if family == "cox" and records.follow_up is None and records.spans is None:
        raise InputError("FAMILY=cox needs a FOLLOW_UP, or a START_FIELD and an END_FIELD.")
    _check_values(family, records)
    if asked == "auto" and _looks_like_a_rate(records):
        raise DataError(
            f"field '{records.endpoint.name}' may be a rate, which OFFSET would divide a second "
            "time: it is not whole numbers, and hardly grows with OFFSET. Choose the count as "
            "ENDPOINT. If these are counts, set FAMILY=poisson."
        )
    return family, f"{NAMES[family]} regression, {why}."


def _automatic(records: Records, areas: bool) -> tuple[str, str]:
    name, values = records.endpoint.name, records.endpoint.values
    values = values[~np.isnan(values)]
    if records.follow_up is not None:
        return "cox", "because there is a FOLLOW_UP"
    if records.offset is not None:
        return "poisson", "because there is an OFFSET"
    if np.isin(values, (0, 1)).all():
        if ends_look_like_events(records):
            return "cox", f"because '{name}' has two values and the rows say when it happened"
        undated = ", and the rows' ends do not say when it happened" * (records.spans is not None)
        return "logistic", f"because '{name}' has two values{undated}"
    if (values % 1).any() or values.min() < 0:
        return "linear", f"because '{name}' is a measurement"
    mean, sd = values.mean(), values.std()
    if not sd or np.mean(((values - mean) / sd) ** 3) < 0.3 or (values.min() > 1 and sd < mean / 2):
        why = f"because '{name}' looks like a measurement; if its whole numbers are counts, set"
        return "linear", f"{why} FAMILY=poisson"
    if areas or sd**2 > 3 * mean:
        raise DataError(
            f"field '{name}' looks like counts from populations or times of different sizes; set "
            "OFFSET to the population, person-time or expected cases. If that is the same for "
            "all rows, set FAMILY=poisson. If the field is a measurement, set FAMILY=linear."
        )
    return (
        "poisson",
        f"because '{name}' looks like counts; all rows are taken to be equally at risk",
    )


def _looks_like_a_rate(records: Records) -> bool:
    """Counts need not be whole, if they are means over years, but they grow with their offset."""
    if records.offset is None:
        return False
    pairs = np.array([records.offset.values[:, 0], records.endpoint.values])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < 2 or np.mean(pairs[1] % 1 > 0) < 0.5:
        return False
    halves = np.array_split(pairs[:, np.argsort(pairs[0])], 2, axis=1)
    (small, few), (large, many) = (half.mean(axis=1) for half in halves)
    return bool(large > 2 * small and many**2 * small < few**2 * large)


def _check_values(family: str, records: Records) -> None:
    name, values = records.endpoint.name, records.endpoint.values
    if family in ("logistic", "cox") and not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise DataError(
            f"field '{name}' must have two values for FAMILY={family}, such as 0 and 1; name the "
            "one that is the event in POSITIVE_CLASS, or list codes for unknown in MISSING_CODES."
        )
    if family == "poisson":
        _refuse_negative(name, values, "a count")
    columns: list[tuple[Table | None, str]] = [
        (records.follow_up, "a time of follow-up"),
        (records.offset, "an OFFSET (give it as it is, not as a logarithm)"),
    ]
    for table, what in columns:
        if table is not None:
            _refuse_negative(table.names[0], table.values[:, 0], what)


def _refuse_negative(name: str, values: np.ndarray, what: str) -> None:
    if len(rows := np.flatnonzero(values < 0)):
        raise DataError(
            f"field '{name}' is negative in {counted(len(rows), 'row')}, first in row "
            f"{rows[0] + 1}, which {what} cannot be; correct that, or list the value in "
            "MISSING_CODES."
        )
