"""Learn a kriging model from some monitors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...geostat.fitting.given import NOTHING_GIVEN
from ...geostat.kernels import KERNELS
from ...geostat.network import Network
from ...geostat.presets import Preset, Training, choose_preset
from ...geostat.readings.known_errors import on_normal_scale
from ...geostat.readings.readings import BELOW, EXACT, Readings
from ...geostat.readings.screen import Screen
from ...geostat.readings.skew import candidate_transforms, likeliest
from ...geostat.solvers.choice import Solving
from ...geostat.surface_fit import Finish, fit_surface
from ...geostat.surfaces import Surfaces, TimeInput
from ...geostat.transforms import NO_ENDS, TRANSFORMS, Step, Transform
from ...geostat.trends import learn_trend
from ...runtime import sizes
from ...runtime.task import SILENT, Task
from ..instruments import instruments_of, without_offsets
from ..spatial import Span
from .given_scale import transform_of_given
from .model import KrigingModel
from .secondary_fit import fit_secondaries, only
from .settings import KrigingSettings


@dataclass(frozen=True)
class KrigingEstimator:
    """Learns the transform, trend and kernel of the observations' one measurement.

    :param settings: Already resolved.
    :param fold: Whether the model serves only to validate, so that it can be rougher.
    :param scale: Names the transform that the given variances are on, once a fit to all monitors
        has found it.
    :param of_chance: Whether the values are a yes or a no.
    :param start: A model of nearly the same rows. Its kind of transform is kept, and the search
        for the parameters begins at its own, which is several times quicker.
    """

    settings: KrigingSettings
    fold: bool = False
    scale: str | None = None
    of_chance: bool = False
    start: KrigingModel | None = None

    def fit(self, observations: Observations, task: Task = SILENT) -> KrigingModel:
        """Return the model of these ``observations``, of which exact copies count once."""
        monitors = observations.take(observations.originals)
        if monitors.others is None:
            return self._fit(monitors, task)
        settings = self.settings
        automatic = KrigingSettings(covariate_prep=settings.covariate_prep)
        monitors, secondaries = fit_secondaries(
            monitors,
            self._kept_covariates(monitors),
            settings.known_at_targets,
            KrigingEstimator(automatic, self.fold).fit,
            task.part(0, 0.5),
        )
        model = self._fit(monitors, task.part(0.5, 1))
        return replace(model, secondaries=only(secondaries, model.surfaces.design.features))

    def _kept_covariates(self, monitors: Observations) -> list[str]:
        """Name those that the trend does not drop. A secondary variable may use no others."""
        settings = self.settings
        automatic = settings.covariance == "auto"
        design, _, _ = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs, ridge=automatic
        )
        return [feature.name for feature in design.features]

    def _fit(self, monitors: Observations, task: Task) -> KrigingModel:
        settings = self.settings
        preset = choose_preset(
            settings.covariance,
            sizes.FOLD if self.fold else sizes.FINAL,
            timed=monitors.timeline is not None,
            anisotropy=settings.anisotropy,
            given=settings.given,
        )
        design, trend, notes = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs, ridge=preset.flexible
        )
        network = Network.of(monitors, trend)
        solving = Solving(settings.neighbors)
        if self.fold:
            solving = solving.for_fold(network)

        automatic = preset.flexible and not self.of_chance
        suspects = np.zeros(len(monitors), dtype=bool)
        if automatic:
            suspects = _suspects(monitors, network, settings)
        transform = self._transform(preset, monitors, network, suspects, task)
        readings = _readings(monitors, network, transform, suspects)
        if monitors.errors is not None and not settings.takes_errors_as_stated:
            quick = replace(preset, effort=sizes.QUICK)
            as_exact = replace(
                Readings.exact(network, readings.values),
                known_noise=readings.known_noise,
                instruments=readings.instruments,
            )
            first, _, _ = fit_surface(quick, as_exact, design, solving, Finish(), task.worker())
            values, noise = on_normal_scale(
                first, transform, monitors.measurements.values[:, 0], _errors(monitors), task
            )
            readings = replace(readings, values=values, known_noise=noise)

        # Variances on another scale come from a report, whose model had local errors.
        from_report = settings.scale_is_open and not transform.linear
        finish = Finish(local=automatic or from_report, widened=automatic, by_parts=self.fold)
        near = self.start.estimate if self.start else None
        surface, log_likelihood, estimate = fit_surface(
            preset, readings, design, solving, finish, task, near
        )
        surfaces = Surfaces(network, design, (surface,), TimeInput.of(monitors))
        (name,) = monitors.measurements.names
        model = KrigingModel(
            name, transform, surfaces, log_likelihood, tuple(notes), estimate=estimate
        )
        if self.of_chance or self.fold:
            return model
        measured = monitors.measurements.values[:, 0]
        if readings.instruments is not None:
            offsets = surface.offsets[readings.instruments.of_row]
            measured = without_offsets(measured, transform, offsets)
        below = monitors.measurements.below[:, 0]
        limit = float(np.median(measured[below])) if below.any() else None
        return replace(model, spans=(Span.of(measured, below),), limit=limit)

    def _transform(
        self,
        preset: Preset,
        monitors: Observations,
        network: Network,
        suspects: np.ndarray,
        task: Task,
    ) -> Transform:
        settings = self.settings
        measured = monitors.measurements.values[:, 0]
        if self.of_chance:
            return Step()
        if settings.scale_is_open:
            return self._transform_of_given(monitors, network, task)
        if settings.transform == "auto":
            candidates = candidate_transforms(measured, settings.ends)
            kept = [t for t in candidates if self.start and t.name == self.start.transform.name]
            # With few sites, the held-out ones could well have decided it.
            if kept and network.site_count > sizes.FOLD_SITES:
                return kept[0]
            return _likeliest_transform(candidates, preset, monitors, network, suspects, task)
        transform = TRANSFORMS[settings.transform]()
        never_negative = measured.min() >= 0 and measured.any()
        # Plain kriging under a named transform is left unbounded, as gstat has it.
        if (preset.flexible and never_negative) or settings.ends != NO_ENDS:
            return transform.bounded_by(measured, settings.ends, shifted=not never_negative)
        return transform

    def _transform_of_given(
        self, monitors: Observations, network: Network, task: Task
    ) -> Transform:
        settings = self.settings
        measured = monitors.measurements.values[:, 0]
        name = self.scale
        if name is None:
            name = transform_of_given(
                measured,
                monitors.measurements.below[:, 0],
                network.stretched(settings.anisotropy),
                KERNELS[settings.covariance],
                settings.given,
                task,
            ).name
        transform = TRANSFORMS[name]()
        if transform.linear and settings.ends == NO_ENDS:
            return transform
        return transform.bounded_by(measured, settings.ends, shifted=True)


def is_yes_or_no(monitors: Observations, settings: KrigingSettings) -> bool:
    """Say whether the values are all 0 or 1, and nothing asks to have them kriged as numbers."""
    values = monitors.measurements.values
    left_to_us = settings.transform == "auto" and settings.given == NOTHING_GIVEN
    exact = monitors.errors is None and monitors.measurements.nondetects is None
    return left_to_us and exact and np.unique(values[~np.isnan(values)]).tolist() == [0, 1]


def _errors(monitors: Observations) -> np.ndarray:
    """Return each row's known error. That of a non-detect is in its limit already."""
    errors = np.zeros(len(monitors)) if monitors.errors is None else monitors.errors
    return np.where(monitors.measurements.below[:, 0], 0, errors)


def _sides(monitors: Observations, transform: Transform) -> np.ndarray:
    """A value on a bound is a limit too, unless it has an error like any other reading."""
    on_bounds = transform.sides(monitors.measurements.values[:, 0])
    sides = np.where(_errors(monitors) > 0, EXACT, on_bounds)
    return np.where(monitors.measurements.below[:, 0], BELOW, sides)


def _readings(
    monitors: Observations, network: Network, transform: Transform, suspects: np.ndarray
) -> Readings:
    measured = monitors.measurements.values[:, 0]
    known_noise = np.zeros(len(monitors))
    if monitors.errors is not None:
        known_noise = transform.error_variances(measured, _errors(monitors))
    return Readings(
        network=network,
        values=transform.forward(measured),
        sides=_sides(monitors, transform),
        known_noise=known_noise,
        suspects=suspects,
        instruments=instruments_of(monitors),
    )


def _suspects(monitors: Observations, network: Network, settings: KrigingSettings) -> np.ndarray:
    measured = monitors.measurements.values
    as_they_are, *_ = candidate_transforms(measured[:, 0], settings.ends)
    sides = _sides(monitors, as_they_are)
    screen = Screen(network, instruments_of(monitors))
    return screen.suspicion(measured, sides[:, None])[:, 0] > 1


def _likeliest_transform(
    candidates: list[Transform],
    preset: Preset,
    monitors: Observations,
    network: Network,
    suspects: np.ndarray,
    task: Task,
) -> Transform:
    """The ``suspects`` have no say in it."""
    training = Training(network, monitors.measurements.values[:, 0])
    network = training.with_instruments(instruments_of(monitors)).network
    network = network.without(np.flatnonzero(suspects))
    ordinary = monitors.measurements.take(~suspects)

    def densities(columns: np.ndarray, terms: np.ndarray) -> list[float]:
        estimates = preset.densities(network, columns, task)
        return [e.density + own[e.rows].mean() for e, own in zip(estimates, terms.T)]

    return likeliest(candidates, ordinary.values[:, 0], ordinary.below[:, 0], densities)
