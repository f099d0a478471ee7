"""Which spellings name one site or pollutant, and which site of a table is meant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Optional

import numpy as np
import pandas as pd

from ..names import spelling_key
from ..values.categories import label, natural_order
from ..values.coded import Coded

SiteName = tuple[Optional[str], ...]

_FAR_APART = 10


def read_keys(
    column: Coded, occasions: Callable[[], np.ndarray], values: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the names, each in its commonest spelling, and each row's position among them or -1.

    ``Zn`` and ``ZN`` are one name, as are ``08`` and ``8``. ``CO`` and ``Co`` are two if the rows
    show it: they have other ``values`` on the same ``occasions()``, or of another order altogether.
    """
    texts = pd.Series([label(cell) for cell in column.distinct], dtype=object)
    codes, spellings = pd.factorize(texts)
    rows = column.spread(codes.astype(np.int32))
    counts = np.bincount(rows + 1, minlength=len(spellings) + 1)[1:]
    frame = None
    names: dict[str, list[int]] = {}
    meant = np.full(len(spellings) + 1, -1)
    for code in sorted(range(len(spellings)), key=lambda i: (-counts[i], spellings[i])):
        alike = names.setdefault(spelling_key(spellings[code]), [])
        if alike and frame is None:
            frame = pd.DataFrame({"occasion": occasions(), "value": values}).groupby(rows)
        meant[code] = next((other for other in alike if not _differ(frame, code, other)), code)
        if meant[code] == code:
            alike.append(code)
    kept = sorted(
        set(meant[:-1].tolist()), key=lambda code: (natural_order(spellings[code]), spellings[code])
    )
    positions = np.full(len(spellings) + 1, -1, dtype=np.int32)
    positions[kept] = np.arange(len(kept))
    return [spellings[code] for code in kept], positions[meant][rows]


def _differ(by_spelling: Any, first: int, second: int) -> bool:
    a, b = (
        by_spelling.get_group(code).groupby("occasion")["value"].mean().dropna()
        for code in (first, second)
    )
    if (a - b).abs().gt(0).sum() > len(a) / 2:
        return True
    sizes = sorted([a.abs().median(), b.abs().median()])
    return min(len(a), len(b)) >= 3 and sizes[1] > _FAR_APART * sizes[0]


def match_sites(wanted: Sequence[SiteName], listed: Sequence[SiteName]) -> list[int]:
    """Return each site's row in a table of sites, or -1.

    Failing its own spelling, ``009`` finds ``9``, as spreadsheets make it, and ``a1`` finds ``A1``,
    unless another site could be meant. ``1.10`` never finds ``1.1``.
    """
    exact: dict[SiteName, int] = {}
    loose: dict[SiteName, set[SiteName]] = {}
    for row, name in enumerate(listed):
        exact.setdefault(name, row)
        loose.setdefault(_loose(name), set()).add(name)
    claims = (
        pd.Series([_loose(name) for name in set(wanted)], dtype=object).value_counts().to_dict()
    )

    def row_of(name: SiteName) -> int:
        alike = loose.get(_loose(name), set())
        sole = len(alike) == 1 and claims[_loose(name)] == 1
        return exact.get(next(iter(alike)) if sole else name, -1)

    return [row_of(name) for name in wanted]


def _loose(name: SiteName) -> SiteName:
    return tuple(spelling_key(part or "") for part in name)
