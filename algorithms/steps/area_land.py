"""The land of an area, where its mean is over something else, such as its people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ...core.data.observations import Places
from ...core.data.table import Feature
from ...core.models.spatial import SpatialModel
from ..framework import Run
from ..io.layers.source import Source
from .area_sources import Found, FromRasters, Spread
from .prediction import rasters_lack


class Land:
    """The cells of the covariate rasters, or else points spread evenly.

    Where only the places have a covariate, each point takes that of the nearest.
    """

    def __init__(
        self, run: Run, model: SpatialModel, features: Sequence[Feature], areas: Source
    ) -> None:
        by_cells = run.inputs.bands and not rasters_lack(run, features)
        self._source = (FromRasters if by_cells else Spread)(run, model, features, areas)
        self._space = model.space
        self._borrowed = [j for j, f in enumerate(features) if not (by_cells or f.optional)]

    def __call__(self, feature: Any, places: Places) -> Found:
        """Return the land of an area that has these ``places``."""
        land = self._source(feature)
        if not (self._borrowed and len(places.xy) and len(land.weights)):
            return land
        tree = cKDTree(np.nan_to_num(self._space.embed(places.xy)), balanced_tree=False)
        _, nearest = tree.query(np.nan_to_num(self._space.embed(land.places.xy)))
        land.places.values[:, self._borrowed] = places.values[np.ix_(nearest, self._borrowed)]
        return land
