"""Everything that one set of training monitors teaches, whatever the penalty."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...data.observations import Observations
from ...data.space import flatten
from ...geostat.estimation import Estimate, LikelihoodGrid
from ...geostat.kernels import KERNELS
from ...geostat.network import Network
from ...geostat.splines import thin_plate_basis
from ...geostat.surfaces import Surfaces
from ...geostat.system import KrigingSystem
from ...geostat.temporal.fitting import estimate, period_means, time_of
from ...geostat.temporal.kernel import SpaceTime
from ...geostat.temporal.surfaces import Time, TimeSurfaces
from ...geostat.transforms import TRANSFORMS
from ...geostat.trends import learn_trend
from ...runtime import sizes
from ...runtime.errors import DataError
from ...runtime.task import SILENT, Task, slices
from .imputation import Imputation
from .model import MixtureModel
from .pollutants import PollutantScale
from .rotation import rotated_loadings
from .settings import MixtureSettings
from .sparse_pca import Mixtures, reduce, sparse_loadings

_WIDEST_DESIGN = 0.8
_FEWEST_MEASURED, _NEARLY_ALL = 6, 0.95


class Preparation:
    """Scaling, the covariates' recipe, the spline basis and the likelihood grid of these rows.

    Over time, ``pollutants`` are taken from their period's mean, so that mixtures are about
    places. Penalties are then tuned by kriging each site's mean of those, in ``site_means``.
    """

    def __init__(
        self,
        monitors: Observations,
        settings: MixtureSettings,
        task: Task = SILENT,
        *,
        fold: bool = False,
    ) -> None:
        self.settings, self._task = settings, task.worker()
        self._transform, self._family = (
            TRANSFORMS[settings.transform](),
            KERNELS[settings.covariance],
        )
        self._names = monitors.measurements.names
        self._time, self._fold = time_of(monitors), fold
        measured = self._transform.forward(monitors.measurements.values)
        self._levels = np.zeros((1, measured.shape[1]))
        if self._time is not None:
            self._levels = period_means(measured, self._time.periods, len(self._time.timeline))
            self._levels -= self._levels[self._time.periods].mean(axis=0)
        self._measured = measured - self._raw_levels(monitors)
        transformed = self._complete(self._measured)
        self.scale = PollutantScale.learn(
            transformed, self._transform, standardize=settings.standardize
        ).bounded(monitors.measurements.values)
        self.pollutants = self.scale.standardise(transformed)
        self.gram = self.pollutants.T @ self.pollutants
        self.design, trend, self.notes = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs
        )
        neighbours = sizes.NEIGHBOURS if fold and len(monitors) > sizes.PATCHED_FOLDS else None
        self.system = KrigingSystem(
            Network(monitors.xy, monitors.space, monitors.sites), trend, neighbours
        )
        self.features = self.design.features + monitors.covariates.features[-1:] * bool(self._time)
        self.sites = int(monitors.sites.max()) + 1
        self.site_system, self.site_means = self.system, self.pollutants
        if self._time is not None:
            self.site_system = self.system.take(self.system.network.first_rows)
            self.site_means = period_means(self.pollutants, monitors.sites, self.sites)
        narrow = self.pollutants.shape[1] <= sizes.SHARED_GRID
        self._grid = self._grid_of(self.site_means) if narrow else None

    def _grid_of(self, values: np.ndarray) -> LikelihoodGrid:
        return self.site_system.grid(values, self._family, task=self._task)

    def candidates(self, loadings: np.ndarray) -> Iterator[tuple[LikelihoodGrid, np.ndarray]]:
        """For each loading, yield a likelihood grid and the combination of it that is the score.

        A grid grows with the square of its columns, and tuning keeps some sixty of them. With
        many pollutants, grids are therefore made for the scores, and not kept.
        """
        if self._grid is not None:
            yield from ((self._grid, loading) for loading in loadings.T)
            return
        for columns in slices(loadings.shape[1], sizes.SHARED_GRID):
            scores = self.site_means @ loadings[:, columns]
            grid = self._grid_of(scores)
            yield from ((grid, column) for column in np.eye(scores.shape[1]))

    @cached_property
    def _imputation(self) -> Imputation:
        return Imputation.learn(self._measured)

    def _complete(self, transformed: np.ndarray) -> np.ndarray:
        if np.isnan(transformed).any():
            transformed = self._imputation.fill(transformed)
        if self._transform.compositional:
            return transformed - transformed.mean(axis=1, keepdims=True)
        return transformed

    def standardised(self, monitors: Observations) -> np.ndarray:
        """Return other monitors' pollutants as the components see them, with gaps filled."""
        measured = self._transform.forward(monitors.measurements.values)
        departures = self._complete(measured - self._raw_levels(monitors))
        return self.scale.standardise(departures) + self.levels(monitors)

    def _raw_levels(self, monitors: Observations) -> np.ndarray:
        return self._levels[time.periods] if (time := time_of(monitors)) else self._levels

    def _standard_levels(self) -> np.ndarray:
        levels = self._levels
        if self._transform.compositional:
            levels = levels - levels.mean(axis=1, keepdims=True)
        return levels / self.scale.sd

    def levels(self, monitors: Observations) -> np.ndarray:
        """Return the standardised mean of each monitor's period: zero without time."""
        time = time_of(monitors)
        return self._standard_levels()[time.periods if time else np.zeros(len(monitors), int)]

    def _in_time(
        self, time: Time, loadings: np.ndarray, gaps: Any, blocks: int, task: Task
    ) -> Surfaces:
        """Give each combination of the pollutants a surface over sites and periods."""
        values = (self.pollutants + self._standard_levels()[time.periods]) @ loadings
        values = np.where(gaps, np.nan, values)

        def kernel(column: np.ndarray) -> SpaceTime:
            return estimate(self.system, time, column, self._family, blocks, self._task).kernel

        kernels = tuple(task.map(kernel, list(values.T)))
        system = replace(self.system, neighbours=None)
        return TimeSurfaces(system, self.design, values, kernels, time=time)

    @property
    def spline_rank(self) -> int:
        """The rank asked for, or less where it would take over half of a small network's rank."""
        room = self.sites // 2 - (self.system.trend.shape[1] - 1)
        return min(self.settings.spline_rank, max(room, 3))

    @property
    def design_width(self) -> int:
        return self.system.trend.shape[1] + max(self.spline_rank - 1, 0)

    def check_design(self) -> None:
        """Refuse a design that can hold no components, or any pollutant at all."""
        if self.design_width <= self.settings.components:
            raise DataError(
                f"the covariates and splines span {self.design_width - 1} directions, fewer than "
                f"COMPONENTS={self.settings.components}; add covariates or monitors, raise "
                "SPLINE_RANK or lower COMPONENTS."
            )
        if self.design_width > _WIDEST_DESIGN * self.sites:
            raise DataError(
                f"the covariates and splines make {self.design_width} columns for {self.sites} "
                "monitor locations, which would turn predictive PCA into ordinary PCA; use fewer "
                "covariates, a smaller COVARIATE_PCS, or METHOD=traditional."
            )

    @property
    def predictors(self) -> np.ndarray:
        """The covariates' columns, and then the spline's."""
        if not self.spline_rank:
            return self.system.trend
        splines = thin_plate_basis(
            flatten(self.system.network.points), self.spline_rank, self._task
        )
        return np.hstack([self.system.trend, splines[:, 1:]])

    @cached_property
    def _predictable(self) -> np.ndarray:
        return reduce(self.pollutants, self.predictors)

    @cached_property
    def _whole(self) -> np.ndarray:
        return reduce(self.pollutants, None)

    def reduced(self, method: str) -> np.ndarray:
        return self._predictable if method == "predictive" else self._whole

    def mixtures(self, method: str, shares: np.ndarray, *, rotated: bool = False) -> list[Mixtures]:
        """Return the mixtures for each row of penalty shares (candidates, components)."""
        if rotated:
            loadings = rotated_loadings(self.reduced(method), shares.shape[1], shares[:, 0])
        else:
            loadings = sparse_loadings(self.reduced(method), shares)
        imputed = np.isnan(self._measured).any()
        lost = self._imputation.lost_variance / self.scale.sd**2 if imputed else 0.0
        found = (Mixtures.learn(v, self.gram, len(self.pollutants), lost) for v in loadings)
        return [replace(mixtures, rotated=rotated) for mixtures in found]

    def alone(self, columns: slice = slice(None), task: Task = SILENT) -> Surfaces:
        """Give pollutants surfaces of their own: by patches, if they would take much memory.

        An imputed value is no evidence for them, and where there are many, none for the kernel.
        """
        gaps, loadings = np.isnan(self._measured[:, columns]), np.eye(len(self.gram))[:, columns]
        gaps &= (~gaps).sum(axis=0) >= _FEWEST_MEASURED
        if self._time is not None:
            return self._in_time(
                self._time,
                loadings,
                gaps,
                sizes.QUICK_BLOCKS if self._fold else sizes.FOLD_BLOCKS,
                task,
            )
        values, kernels = np.where(gaps, np.nan, self.pollutants[:, columns]), []
        for (grid, loading), column, known in zip(self.candidates(loadings), values.T, ~gaps.T):
            system = self.system.take(known) if known.mean() < _NEARLY_ALL else None
            if system and not system.shrinkage and system.network.sites.max() >= _FEWEST_MEASURED:
                grid, loading = (
                    system.grid(column[known, None], self._family, task=self._task),
                    np.ones(1),
                )
            kernels.append(grid.estimate(grid.best(loading, 0), loading).kernel)
        patches = 2 * len(self.gram) * len(values) ** 2 > sizes.SOLVED_CELLS
        # A mild ridge, under which the whole trend is expected to vary as much as the residuals.
        ridge = replace(self.system, patches=patches, shrinkage=self.system.trend.shape[1] - 1.0)
        return Surfaces(ridge, self.design, values, tuple(kernels))

    def model(
        self, mixtures: Mixtures, task: Task = SILENT, *, optimise: bool = False
    ) -> MixtureModel:
        """Krige the scores with the grid's kernels, or those of an optimiser started there."""
        if self._time is not None:
            blocks = sizes.FINAL_BLOCKS if optimise else sizes.FOLD_BLOCKS
            surfaces = self._in_time(self._time, mixtures.loadings, False, blocks, task)
            return MixtureModel(self._names, self.scale, mixtures, surfaces)
        scores, grids = (
            self.pollutants @ mixtures.loadings,
            list(self.candidates(mixtures.loadings)),
        )

        def optimised(k: int) -> Estimate:
            starts = grids[k][0].local_maxima(grids[k][1])
            return self.system.maximum_likelihood(
                scores[:, k], self._family, starts, task=self._task
            )

        if optimise:
            estimates = task.map(optimised, range(len(grids)))
        else:
            estimates = [grid.estimate(grid.best(v), v) for grid, v in grids]
        surfaces = Surfaces(self.system, self.design, scores, tuple(e.kernel for e in estimates))
        return MixtureModel(self._names, self.scale, mixtures, surfaces)


class Split:
    """A preparation and some monitors that it has not seen, at which any loading can be kriged."""

    def __init__(self, preparation: Preparation, unseen: Observations, task: Task = SILENT) -> None:
        self._task = task
        self.preparation = preparation
        self.filled = preparation.standardised(unseen) - preparation.levels(unseen)
        self.observed = np.where(np.isnan(unseen.measurements.values), np.nan, self.filled)
        self._xy = unseen.xy
        self._trend = preparation.design.matrix(unseen.places(preparation.design.features).values)
        self._kriged: dict[int, np.ndarray] = {}

    def krige_all(self, loadings: np.ndarray) -> np.ndarray:
        """Return the kriged scores. Loadings with equal covariance parameters share one solve."""
        preparation, scores = self.preparation, []
        for loading, (grid, combination) in zip(loadings.T, preparation.candidates(loadings)):
            index = grid.best(combination)
            if index not in self._kriged:
                self._task.check()
                kernel = grid.estimate(index, combination).kernel
                solver = preparation.site_system.for_tuning().solver(preparation.site_means, kernel)
                self._kriged[index] = solver.mean(self._xy, self._trend)
            scores.append(self._kriged[index] @ loading)
        return np.column_stack(scores)
