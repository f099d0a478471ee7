"""Give mixtures' scores and their pollutants surfaces, with the presets that kriging uses."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...data.observations import Observations
from ...geostat.fitting.grid import LikelihoodGrid
from ...geostat.kernels import KERNELS, Exponential
from ...geostat.network import Network
from ...geostat.presets import Plain, Preset, Training, choose_preset
from ...geostat.solvers.choice import ALL_MONITORS, Solving
from ...geostat.surface import Surface
from ...geostat.surfaces import Surfaces, TimeInput
from ...geostat.trends import learn_trend
from ...runtime import sizes
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task
from .search import CovarianceSearch, GridSearch, determines_trend
from .settings import MixtureSettings
from .standardising import Standardisation

_FEWEST_MEASURED = 6
"""A pollutant with fewer values, as in a fold, keeps those that were filled in."""

_NEARLY_ALL = 0.95
"""If this share of a pollutant was measured, the filled values do not sway its covariance."""


class MixtureKriging:
    """Kriges combinations of the ``monitors``' standardised pollutants.

    :param fold: Whether the surfaces serve only to validate, so that they can be rougher.
    :ivar design: The recipe of the plain trend, whose columns the ``network`` has.
    :ivar notes: On what that recipe does to the covariates.
    """

    def __init__(
        self,
        monitors: Observations,
        standardisation: Standardisation,
        settings: MixtureSettings,
        task: Task,
        *,
        fold: bool,
    ) -> None:
        self._monitors = monitors
        self._standardisation = standardisation
        self._settings = settings
        self._task = task
        self._fold = fold
        self.design, trend, self.notes = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs
        )
        self.network = Network.of(monitors, trend)
        self._solving = ALL_MONITORS.for_fold(self.network) if fold else ALL_MONITORS
        # The automatic model is too slow for tuning, so the exponential stands in for it there.
        family = Exponential if settings.covariance == "auto" else KERNELS[settings.covariance]
        self.search = CovarianceSearch(self.network, standardisation.departures, family, task)

    @lazy
    def no_surfaces(self) -> Surfaces:
        """The monitors and their covariates as the preset takes them, with no surface yet."""
        monitors = self._monitors
        settings = self._settings
        design = self.design
        network = self.network
        if self._preset(sizes.FOLD).flexible:
            design, trend, _ = learn_trend(
                monitors, settings.covariate_prep, settings.covariate_pcs, ridge=True
            )
            network = network.with_trend(trend)
        return Surfaces(network, design, (), TimeInput.of(monitors))

    def scores(self, loadings: np.ndarray, task: Task = SILENT, *, final: bool) -> Surfaces:
        """Return a surface for each column of ``loadings``, with full effort if it is ``final``."""
        effort = sizes.FINAL if final else sizes.FOLD
        scores = list((self._values() @ loadings).T)
        if not self._search_is_the_model:
            return self._fit_all(self._preset(effort), scores, self._solving, task)

        # The grid that tuning has made gives the optimiser its starts, or stands in for it.
        preset = Plain(effort, anisotropy=None, family=self.search.family)
        searches = list(self.search.searches(loadings))

        def surface(k: int) -> Surface:
            if final:
                training = Training(self.network, scores[k])
                process = preset.estimate_from(searches[k].peaks(), training, self._task).process
            else:
                process = searches[k].best().process(preset.family)
            return Surface(self.network, scores[k], process, self._solving)

        return self.no_surfaces.holding(task.map(surface, range(len(scores))))

    def pollutants(self, columns: slice = slice(None), task: Task = SILENT) -> Surfaces:
        """Return a surface for each of these pollutants, from the monitors that measured it."""
        gaps = self._standardisation.gaps[:, columns]
        gaps = gaps & ((~gaps).sum(axis=0) >= _FEWEST_MEASURED)
        measured = list(np.where(gaps, np.nan, self._values()[:, columns]).T)
        if not self._search_is_the_model:
            preset = self._preset(sizes.QUICK if self._fold else sizes.FOLD)
            return self._fit_all(preset, measured, self._solving_for_pollutants, task)
        loadings = np.eye(self._standardisation.gaps.shape[1])[:, columns]
        searches = self.search.searches(loadings)
        return self.no_surfaces.holding(map(self._plain_pollutant, measured, searches))

    @property
    def _search_is_the_model(self) -> bool:
        """The search is plain kriging of one period, and for any other model only stands in."""
        return self._settings.covariance != "auto" and self.network.timeline is None

    def _values(self) -> np.ndarray:
        standardisation = self._standardisation
        return standardisation.departures + standardisation.levels_of(self._monitors)

    def _preset(self, effort: sizes.Effort) -> Preset:
        timed = self.network.timeline is not None
        return choose_preset(self._settings.covariance, effort, timed=timed)

    def _fit_all(
        self, preset: Preset, columns: list[np.ndarray], solving: Solving, task: Task
    ) -> Surfaces:
        """Fit a surface to each of the ``columns`` of values, which are NaN at its gaps."""
        shared = self.no_surfaces

        def fit(values: np.ndarray) -> Surface:
            gaps = np.flatnonzero(np.isnan(values))
            training = Training(shared.network.without(gaps), np.delete(values, gaps))
            surface, _ = preset.fit(training, shared.design, self._task, solving)
            return replace(surface, gaps=gaps)

        return shared.holding(task.map(fit, columns))

    def _plain_pollutant(self, values: np.ndarray, search: GridSearch) -> Surface:
        gaps = np.flatnonzero(np.isnan(values))
        network = self.network.without(gaps)
        values = np.delete(values, gaps)
        family = self.search.family
        patchy = len(network) < _NEARLY_ALL * len(self.network)
        if patchy and network.site_count > _FEWEST_MEASURED and determines_trend(network):
            search = GridSearch(
                LikelihoodGrid(network, values, family, task=self._task), np.ones(1)
            )
        # A mild ridge, under which the whole trend is expected to vary as much as the residuals.
        width = network.trend.shape[1]
        process = search.best(evidence=0).process(family).with_ridge(width, strength=width - 1)
        return Surface(network, values, process, self._solving_for_pollutants, gaps=gaps)

    @property
    def _solving_for_pollutants(self) -> Solving:
        """Ask for patches if all pollutants' exact solutions would not fit in memory together."""
        rows, pollutants = self._standardisation.gaps.shape
        patches = 2 * pollutants * rows**2 > sizes.SOLVED_CELLS
        return Solving(self._solving.neighbours, patches)
