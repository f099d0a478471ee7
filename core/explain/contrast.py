"""Find what matters more in each region than it does elsewhere."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..validation.metrics import Z_95
from .summary import RegionImportance

LEAST_RATIO, LEAST_SHARE = 1.25, 0.05


def with_contrasts(regions: list[RegionImportance]) -> list[RegionImportance]:
    """Compare each reliable region with the mean of the others.

    A feature stands out if it is more important beyond sampling error, at 5% over all features,
    and also has a larger share of the region's importance. A region in which everything varies
    more would else single out whatever leads everywhere.
    """
    sound = [i for i, region in enumerate(regions) if region.reason is None]
    if len(sound) < 2:
        return regions
    ranked = [j for j, f in enumerate(regions[sound[0]].features) if f.rank is not None]
    own, errors = np.array(
        [
            [
                (f.importance, (f.high - f.low) / 2 / Z_95)
                for f in (regions[i].features[j] for j in ranked)
            ]
            for i in sound
        ]
    ).transpose(2, 0, 1)
    others = (own.sum(axis=0) - own) / (len(sound) - 1)
    variances = errors**2 + (np.nansum(errors**2, axis=0) - errors**2) / (len(sound) - 1) ** 2
    shares, usual = (
        positive / np.maximum(positive.sum(axis=1, keepdims=True), 1e-300)
        for positive in (np.maximum(own, 0), np.maximum(others, 0))
    )
    sure = own - np.maximum(others, 0) > ndtri(1 - 0.05 / len(ranked)) * np.sqrt(variances)
    sure &= (own > LEAST_RATIO * others) & (shares > usual + LEAST_SHARE)
    found = list(regions)
    for line in np.flatnonzero(sure.any(axis=1)):
        j, region = np.argmax((shares - usual)[line] * sure[line]), regions[sound[line]]
        found[sound[line]] = replace(
            region, stands_out=region.features[ranked[j]], elsewhere=float(others[line, j])
        )
    return found
