"""Refuse a model file that holds something which its reader does not know.

A library may add or move an entry that changes its predictions, as XGBoost 3.4 did with the
weights of dropout. To pass over such an entry would give wrong numbers without a sign.
"""

from __future__ import annotations

from collections.abc import Iterable

from ...runtime.errors import DataError, listed


def check_entries(library: str, part: str, entries: Iterable[str], known: str) -> None:
    """``known`` names, between spaces, all that is read or that cannot change a prediction."""
    if unknown := sorted(set(entries) - set(known.split())):
        raise not_understood(library, f"{listed(name[:40] for name in unknown)} in its {part}")


def not_understood(library: str, what: str) -> DataError:
    return DataError(
        f"it has {what}, which this Mixatlas does not know and which may change its predictions; "
        f"update the plugin, train with an earlier {library}, or export the model as ONNX"
    )
