"""The settings of kriging, and how a model is learnt from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.observations import Observations
from ...geostat.anisotropy import SMALLEST_RATIO, Anisotropy
from ...geostat.automatic.fitting import calibrated, fit_automatic
from ...geostat.automatic.scale import (
    choose_transform,
    often_zero,
    plain_densities,
    plain_trend,
    tamed,
)
from ...geostat.bounded import BOUNDABLE, Bounded
from ...geostat.estimation import NOTHING_FIXED, Estimate, FixedParameters
from ...geostat.kernels import KERNELS, Exponential, Kernel
from ...geostat.network import Network
from ...geostat.surfaces import Surfaces
from ...geostat.system import KrigingSystem, choose_neighbours
from ...geostat.temporal.fitting import densities_in_time, fit_in_time, time_of
from ...geostat.temporal.surfaces import Time
from ...geostat.transforms import TRANSFORMS, Transform, single_transforms
from ...geostat.trends import learn_trend
from ...runtime import sizes
from ...runtime.errors import InputError, counted
from ...runtime.task import SILENT, Task
from ..study import SpatialSettings
from .given_scale import transform_of_given
from .model import KrigingModel

_MOST_NAMED = 5


@dataclass(frozen=True)
class KrigingSettings(SpatialSettings):
    """``nugget``, ``sill`` and ``range`` are on the transformed scale; ``None`` is estimated."""

    covariance: str = "auto"
    transform: str = "auto"
    nugget: float | None = None
    sill: float | None = None
    range: float | None = None
    angle: float | None = None
    ratio: float | None = None
    neighbors: int | None = None

    def resolved(self, monitors: int) -> KrigingSettings:
        """Check the settings. NUGGET, SILL or RANGE asks for plain kriging."""
        self.check_choices(transform=[*single_transforms(), "auto"], covariance=[*KERNELS, "auto"])
        for name in ("nugget", "sill", "range", "angle", "ratio"):
            if not np.isfinite(getattr(self, name) or 0):
                raise InputError(f"{name.upper()} must be a number, or empty.")
        if min(self.nugget or 0, self.sill or 0) < 0 or self.nugget == self.sill == 0:
            raise InputError("NUGGET and SILL cannot be negative or both zero; leave one empty.")
        if self.range is not None and self.range <= 0:
            raise InputError("RANGE must be above zero; leave it empty to have it estimated.")
        if self.angle is not None and self.ratio is None:
            raise InputError(
                "ANGLE needs a RATIO: the shortest range over the longest, such as 0.5."
            )
        if self.ratio is not None and not SMALLEST_RATIO <= self.ratio <= 1:
            raise InputError(
                f"RATIO is the shortest range over the longest, from {SMALLEST_RATIO:g} to 1."
            )
        if self.ratio not in (None, 1) and self.angle is None:
            raise InputError(
                "RATIO needs an ANGLE: that of the longest range, clockwise from north."
            )
        settings = replace(self, neighbors=choose_neighbours(monitors, self.neighbors))
        if self.fixed == NOTHING_FIXED:
            return settings
        # A variance shows which scale it is on. A range, or a nugget of zero, does not.
        unscaled = self.transform == "auto" and not self.scale_is_open
        return replace(
            settings,
            covariance=Exponential.name if self.covariance == "auto" else self.covariance,
            transform="none" if unscaled else self.transform,
        )

    @property
    def fixed(self) -> FixedParameters:
        return FixedParameters(self.nugget, self.sill, self.range)

    @property
    def finds_class_codes(self) -> bool:
        """Plain kriging under a named transform takes its covariates as gstat does."""
        plain = self.covariance != "auto" or self.fixed != NOTHING_FIXED
        return super().finds_class_codes and not (plain and self.transform != "auto")

    @property
    def scale_is_open(self) -> bool:
        """Whether variances are given, without the transform that they are on."""
        return self.transform == "auto" and bool(self.nugget or self.sill)

    @property
    def anisotropy(self) -> Anisotropy | None:
        return None if self.ratio is None else Anisotropy((self.angle or 0) % 180, self.ratio)


@dataclass(frozen=True)
class KrigingEstimator:
    """Learns the transform, trend and kernel of the observations' one measurement.

    The ``settings`` are resolved. For a ``fold``, large likelihoods are cheaper. ``scale`` names
    the transform that the given variances are on, once a fit to all monitors has found it.
    """

    settings: KrigingSettings
    fold: bool = False
    scale: str | None = None

    def fit(self, observations: Observations, task: Task = SILENT) -> KrigingModel:
        settings, monitors = self.settings, observations.take(observations.originals)
        automatic, measured = settings.covariance == "auto", monitors.measurements.values[:, 0]
        design, trend, notes = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs, ridge=automatic
        )
        network, neighbours = (
            Network(monitors.xy, monitors.space, monitors.sites),
            settings.neighbors,
        )
        if self.fold and len(network) > sizes.PATCHED_FOLDS:
            neighbours = neighbours or sizes.NEIGHBOURS
        system = KrigingSystem(network, trend, neighbours, anisotropy=settings.anisotropy)
        if automatic:
            measured = _tamed(measured, system, notes)
        time = time_of(monitors)
        transform = self._transform(system, time, measured, task)
        values = transform.forward(measured)
        blocks = sizes.FOLD_BLOCKS if self.fold else sizes.FINAL_BLOCKS
        censored = often_zero(measured)
        if time is not None:
            family = None if automatic else KERNELS[settings.covariance]
            surfaces, log_likelihood = fit_in_time(
                system, design, time, values, family, blocks, task, censored=censored
            )
        elif automatic:
            surfaces, log_likelihood = fit_automatic(
                system, design, values, blocks, task, censored=censored
            )
        else:
            best = self._plain(system, values[:, None], task)
            surfaces = Surfaces(system, design, values[:, None], (best.kernel,))
            log_likelihood = best.log_likelihood
            if settings.scale_is_open and transform.name != "none":
                # Such variances come from a report, whose model also scaled its errors locally.
                surfaces = calibrated(surfaces, task, censored=False)
        (name,) = monitors.measurements.names
        return KrigingModel(name, transform, surfaces, log_likelihood, tuple(notes))

    def _transform(
        self, system: KrigingSystem, time: Time | None, measured: np.ndarray, task: Task
    ) -> Transform:
        """Plain kriging under a named transform is left unbounded, as gstat has it."""
        name, automatic = self.settings.transform, self.settings.covariance == "auto"
        if name != "auto":
            bounded = automatic and name in BOUNDABLE and measured.min() >= 0 and measured.any()
            return Bounded.around(TRANSFORMS[name](), measured) if bounded else TRANSFORMS[name]()
        family = Exponential if automatic else KERNELS[self.settings.covariance]
        if self.settings.scale_is_open:
            return self._given_transform(system, family, measured, task)
        if automatic:
            system = replace(system, trend=plain_trend(system.trend))
        densities = plain_densities if time is None else partial(densities_in_time, time)
        return choose_transform(measured, partial(densities, system, family, task))

    def _given_transform(
        self, system: KrigingSystem, family: type[Kernel], measured: np.ndarray, task: Task
    ) -> Transform:
        fixed = self.settings.fixed
        scale = self.scale or transform_of_given(measured, system, family, fixed, task).name
        if scale == "none":
            return TRANSFORMS[scale]()
        return Bounded.around(TRANSFORMS[scale](), measured, shifted=True)

    def _plain(self, system: KrigingSystem, values: np.ndarray, task: Task) -> Estimate:
        family, fixed = KERNELS[self.settings.covariance], self.settings.fixed
        starts = system.grid(values, family, fixed, task).local_maxima(np.ones(1))
        size = sizes.FOLD if self.fold else sizes.FINAL
        return system.maximum_likelihood(values, family, starts, fixed, size, task)


def _tamed(measured: np.ndarray, system: KrigingSystem, notes: list[str]) -> np.ndarray:
    values = tamed(measured, system)
    if len(wild := measured[values != measured]):
        named = ", ".join(f"{value:g}" for value in wild[:_MOST_NAMED])
        notes.append(
            f"The model takes {counted(len(wild), 'value')} far outside all others ({named}) as "
            "equal to the nearest of those. If that hides a real hot spot, name a COVARIANCE."
        )
    return values
