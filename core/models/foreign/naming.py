"""Names for the features and classes of a file that only numbers them."""

from __future__ import annotations

from collections.abc import Sequence

from ...runtime.errors import DataError, counted


def feature_names(stored: Sequence[str], count: int, given: Sequence[str]) -> Sequence[str]:
    """Return the file's names or, if it has none, those that the user gave in training order."""
    names = stored or given
    if len(names) != count and stored:
        raise DataError(f"it names {len(stored)} features but takes {count}")
    if len(names) != count:
        raise DataError(
            f"it takes {counted(count, 'feature')} but does not name them; list all {count} in "
            "FEATURES, in the order of training, or train on a table with column names"
        )
    return names


def numbered_classes(count: int) -> tuple[str, ...]:
    if count > 10_000:
        raise DataError(f"it claims {count:,} classes")
    return tuple(map(str, range(count)))
