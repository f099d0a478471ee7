"""Learn a kriging model from some monitors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...geostat.awkward.calibration import calibrated
from ...geostat.awkward.known_errors import on_normal_scale
from ...geostat.awkward.outliers import clip_outliers
from ...geostat.awkward.skew import choose_transform
from ...geostat.awkward.zeros import often_zero
from ...geostat.kernels import KERNELS
from ...geostat.network import Network
from ...geostat.presets import Preset, Training, choose_preset
from ...geostat.solvers.choice import Solving
from ...geostat.surfaces import Surfaces, TimeInput
from ...geostat.transforms import TRANSFORMS, Transform
from ...geostat.trends import learn_trend
from ...runtime import sizes
from ...runtime.errors import counted
from ...runtime.task import SILENT, Task
from .given_scale import transform_of_given
from .model import KrigingModel
from .settings import KrigingSettings

_MOST_NAMED = 5
"""Outliers in a note."""


@dataclass(frozen=True)
class KrigingEstimator:
    """Learns the transform, trend and kernel of the observations' one measurement.

    :param settings: Already resolved.
    :param fold: Whether the model serves only to validate, so that it can be rougher.
    :param scale: Names the transform that the given variances are on, once a fit to all monitors
        has found it.
    """

    settings: KrigingSettings
    fold: bool = False
    scale: str | None = None

    def fit(self, observations: Observations, task: Task = SILENT) -> KrigingModel:
        """Return the model of these ``observations``, of which exact copies count once."""
        settings = self.settings
        monitors = observations.take(observations.originals)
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

        measured = monitors.measurements.values[:, 0]
        if preset.flexible:
            clipped = clip_outliers(measured, network)
            notes += _outlier_notes(measured[clipped != measured])
            measured = clipped
        transform = self._transform(preset, network, measured, task)
        known_noise = None
        if monitors.errors is not None:
            known_noise = transform.error_variances(measured, monitors.errors)
        training = Training(network, transform.forward(measured), known_noise)

        solving = Solving(settings.neighbors)
        if self.fold:
            solving = solving.for_fold(network)
        censored = often_zero(measured)
        if monitors.errors is not None and not settings.takes_errors_as_stated:
            quick = replace(preset, effort=sizes.QUICK)
            first, _ = quick.fit_uncalibrated(training, design, task.worker(), solving)
            values, noise = on_normal_scale(first, transform, measured, monitors.errors, task)
            training = Training(network, values, noise)
            # A zero that has an error is a reading like any other.
            censored &= not monitors.errors[measured == 0].any()
        surface, log_likelihood = preset.fit(training, design, task, solving, censored=censored)
        if settings.scale_is_open and not transform.linear:
            # Such variances come from a report, whose model also scaled its errors locally.
            surface = calibrated(surface, task)
        surfaces = Surfaces(network, design, (surface,), TimeInput.of(monitors))
        (name,) = monitors.measurements.names
        return KrigingModel(name, transform, surfaces, log_likelihood, tuple(notes))

    def _transform(
        self, preset: Preset, network: Network, measured: np.ndarray, task: Task
    ) -> Transform:
        if self.settings.scale_is_open:
            return self._transform_of_given(network, measured, task)
        if self.settings.transform == "auto":
            return _likeliest_transform(preset, network, measured, task)
        # Plain kriging under a named transform is left unbounded, as gstat has it.
        transform = TRANSFORMS[self.settings.transform]()
        never_negative = measured.min() >= 0 and measured.any()
        return transform.bounded_by(measured) if preset.flexible and never_negative else transform

    def _transform_of_given(self, network: Network, measured: np.ndarray, task: Task) -> Transform:
        settings = self.settings
        name = self.scale
        if name is None:
            stretched = network.stretched(settings.anisotropy)
            family = KERNELS[settings.covariance]
            name = transform_of_given(measured, stretched, family, settings.given, task).name
        transform = TRANSFORMS[name]()
        return transform if transform.linear else transform.bounded_by(measured, shifted=True)


def _likeliest_transform(
    preset: Preset, network: Network, measured: np.ndarray, task: Task
) -> Transform:
    def densities(columns: np.ndarray, slopes: np.ndarray) -> list[float]:
        estimates = preset.densities(network, columns, task)
        return [e.density + own[e.rows].mean() for e, own in zip(estimates, slopes.T)]

    return choose_transform(measured, densities)


def _outlier_notes(outliers: np.ndarray) -> list[str]:
    if not len(outliers):
        return []
    named = ", ".join(f"{value:g}" for value in outliers[:_MOST_NAMED])
    return [
        f"The model takes {counted(len(outliers), 'value')} far outside all others ({named}) as "
        "equal to the nearest of those. If that hides a real hot spot, name a COVARIANCE."
    ]
