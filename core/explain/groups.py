"""Which features are shuffled, and which of them move together."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from ..data.names import find_name
from ..runtime.blas import product
from ..runtime.errors import InputError, listed

STRONG_CORRELATION = 0.8
_CORRELATION_SAMPLE = 20_000
_LONGEST_NAME = 50


def parse_groups(text: str) -> dict[str, list[str]] | None:
    """Read ``people=pop_5km,pop_10km;terrain=elev_m,relief_m``. ``none`` gives ``None``."""
    if text.strip().lower() == "none":
        return None
    groups: dict[str, list[str]] = {}
    for part in filter(str.strip, text.split(";")):
        name, _, members = (piece.strip() for piece in part.partition("="))
        features = [member.strip() for member in members.split(",") if member.strip()]
        if not name or not features or name in groups:
            raise InputError(
                f"GROUPS cannot be read at '{part.strip()}'; give each group its own name, as in "
                "people=pop_5km,pop_10km;terrain=elev_m,relief_m, or set it to none."
            )
        groups[name] = features
    return groups


def resolve_groups(
    names: Sequence[str], features: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> dict[str, tuple[int, ...]]:
    """Map each thing to shuffle to its columns among the model's ``names``.

    ``features`` defaults to all of them. One that the model does not use has no columns.
    """
    known = [*names, *(f for f in features if find_name(f, names) is None)]
    resolved: dict[str, tuple[int, ...]] = {}
    grouped: list[int] = []
    for group, members in groups.items():
        positions = [find_name(member, known) for member in members]
        for member, position in zip(members, positions):
            if position is None:
                raise InputError(
                    f"GROUPS names '{member}', which is not among the features {listed(known)}."
                )
            if position in grouped:
                raise InputError(f"GROUPS names '{member}' twice; put it in one group only.")
            grouped.append(position)
        resolved[group] = tuple(p for p in grouped[-len(members) :] if p < len(names))
    for position in dict.fromkeys(find_name(feature, known) for feature in features or names):
        if position is None or position in grouped:
            continue
        if known[position] in resolved:
            raise InputError(
                f"GROUPS has a group named as the feature '{known[position]}'; rename it."
            )
        resolved[known[position]] = (position,) if position < len(names) else ()
    return resolved


def correlated_sets(values: np.ndarray, groups: Mapping[str, Sequence[int]]) -> list[list[int]]:
    """Find sets of columns that are shuffled apart although their ranks correlate strongly."""
    owner = {column: name for name, columns in groups.items() for column in columns}
    columns = sorted(owner)
    if not columns:
        return []
    sample = values[:: len(values) // _CORRELATION_SAMPLE + 1][:, columns]
    ranks = np.column_stack([_centred_ranks(column) for column in sample.T])
    strong = np.abs(product(ranks.T, ranks)) >= STRONG_CORRELATION
    owners = np.array([owner[column] for column in columns])
    count, labels = connected_components(strong | (owners[:, None] == owners), directed=False)
    sets = (np.array(columns)[labels == k].tolist() for k in range(count))
    return sorted(found for found in sets if len({owner[c] for c in found}) > 1)


def automatic_groups(
    names: Sequence[str],
    values: np.ndarray,
    shuffled: Mapping[str, Sequence[int]],
    own: Collection[str],
) -> dict[str, list[str]]:
    """Name a group for each correlated set of ``shuffled`` features, outside the user's ``own``."""
    single = {name: columns for name, columns in shuffled.items() if name not in own}
    groups: dict[str, list[str]] = {}
    for found in correlated_sets(values, single):
        members = [names[column] for column in found]
        name, shown = " + ".join(members), len(members) - 1
        while len(name) > _LONGEST_NAME and shown > 1:
            shown -= 1
            name = f"{' + '.join(members[:shown])} + {len(members) - shown} more"
        groups[f"{name} (group)" if name in shuffled else name] = members
    return groups


def _centred_ranks(column: np.ndarray) -> np.ndarray:
    """Return ranks of unit length, with ties averaged and missing values at the centre."""
    seen = ~np.isnan(column)
    ranks = np.zeros(len(column))
    ranks[seen] = rankdata(column[seen]) - (seen.sum() + 1) / 2
    return ranks / (np.linalg.norm(ranks) or 1)


def suggest_groups(
    names: Sequence[str], groups: Mapping[str, Sequence[int]], sets: Sequence[Sequence[int]]
) -> str:
    """Write a GROUPS value that keeps the present groups and joins each correlated set."""
    joined = {column for found in sets for column in found}
    kept = {
        name: columns
        for name, columns in groups.items()
        if len(columns) > 1 and not joined.intersection(columns)
    }
    kept.update({f"{names[found[0]]}_group": found for found in sets})
    return ";".join(f"{name}={','.join(names[c] for c in cols)}" for name, cols in kept.items())
