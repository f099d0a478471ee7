"""Universal kriging of one variable: the model, its estimator and its validation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..data.observations import Observations, Places
from ..data.values.codes import MOST_NONDETECTS
from ..geostat.estimation import FixedParameters
from ..geostat.kernels import KERNELS, Kernel
from ..geostat.network import Network
from ..geostat.surfaces import Surfaces
from ..geostat.system import KrigingSystem, approximation_notes, choose_neighbours
from ..geostat.transforms import TRANSFORMS, Transform, single_transforms
from ..geostat.trends import learn_trend
from ..runtime import sizes
from ..runtime.blas import single_threaded
from ..runtime.errors import DataError, InputError
from ..runtime.record import Record
from ..runtime.task import SILENT, Task
from ..validation.cross_validation import cross_validate
from ..validation.metrics import Accuracy
from ..validation.verdict import THE_MODEL, UNTESTED, Verdict
from .protocol import Output, Prediction
from .spatial import SpatialModel
from .study import Part, SpatialSettings, Study, plan_study


@dataclass(frozen=True)
class KrigingModel(SpatialModel):
    """Predicts ``variable`` in its own units. ``log_likelihood`` and ``notes`` are not saved."""

    kind: ClassVar[str] = "kriging"

    variable: str
    transform: Transform
    surfaces: Surfaces
    log_likelihood: float = float("nan")
    notes: tuple[str, ...] = ()
    verdict: Verdict = UNTESTED

    @property
    def kernel(self) -> Kernel:
        return self.surfaces.kernels[0]

    @property
    def terms(self) -> dict[str, str]:
        return {"pred": self.variable}

    def outputs(self) -> tuple[Output, ...]:
        return (Output("pred", f"Predicted {self.variable}", "value"), *Output.errors())

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        posterior = self.at(places, task)
        arrays = posterior.mean, posterior.sd, posterior.quantile(0.025), posterior.quantile(0.975)
        columns = {output.name: array[:, 0] for output, array in zip(self.outputs(), arrays)}
        return Prediction(columns, self.doubts(places))

    def to_record(self) -> dict[str, Any]:
        return {
            "variable": self.variable,
            "transform": self.transform.name,
            "verdict": self.verdict.to_record(),
            "surfaces": self.surfaces.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> KrigingModel:
        surfaces = Surfaces.from_record(record.record("surfaces"))
        if len(surfaces.kernels) != 1:
            raise record.wrong("surfaces.covariances", "a list of one")
        transform = TRANSFORMS[record.choice("transform", single_transforms())]()
        return cls(record.text("variable"), transform, surfaces, verdict=Verdict.within(record))


@dataclass(frozen=True)
class KrigingSettings(SpatialSettings):
    """``nugget``, ``sill`` and ``range`` are on the transformed scale; ``None`` is estimated."""

    transform: str = "none"
    nugget: float | None = None
    sill: float | None = None
    range: float | None = None
    neighbors: int | None = None


@dataclass(frozen=True)
class KrigingEstimator:
    """Maximum likelihood for the trend and kernel of the observations' one measurement.

    ``settings.neighbors`` is taken as it stands, so that folds predict as the final model does.
    """

    settings: KrigingSettings
    size: sizes.LikelihoodSize = sizes.FINAL

    def fit(self, observations: Observations, task: Task = SILENT) -> KrigingModel:
        settings, monitors = self.settings, observations.take(observations.originals)
        transform, family = TRANSFORMS[settings.transform](), KERNELS[settings.covariance]
        design, trend, notes = learn_trend(
            monitors, settings.covariate_prep, settings.covariate_pcs
        )
        values = transform.forward(monitors.measurements.values)
        network = Network(monitors.xy, monitors.space, monitors.sites)
        system = KrigingSystem(network, trend, settings.neighbors)
        fixed = FixedParameters(settings.nugget, settings.sill, settings.range)
        starts = system.grid(values, family, fixed, task).local_maxima(np.ones(1))
        best = system.maximum_likelihood(values, family, starts, fixed, self.size, task)
        surfaces = Surfaces(system, design, values, (best.kernel,))
        (name,) = monitors.measurements.names
        return KrigingModel(name, transform, surfaces, best.log_likelihood, tuple(notes))


@dataclass(frozen=True)
class KrigingFit:
    """``predicted`` and its ``errors`` are held out, and in own units, at the study's monitors."""

    model: KrigingModel
    settings: KrigingSettings
    study: Study
    observed: np.ndarray
    predicted: np.ndarray
    errors: np.ndarray
    accuracy: Accuracy
    parts: list[Part]
    notes: list[str]

    @property
    def log_likelihood(self) -> float:
        return self.model.log_likelihood


@single_threaded()
def fit_kriging(
    monitors: Observations,
    settings: KrigingSettings | None = None,
    task: Task = SILENT,
    targets: np.ndarray | None = None,
) -> KrigingFit:
    """Krige the monitors' one measurement. Each fold learns everything again without its rows."""
    settings = settings or KrigingSettings()
    _check_settings(settings)
    (name,) = monitors.measurements.names
    if (share := monitors.measurements.nondetects.get(name, 0)) > MOST_NONDETECTS:
        raise DataError(
            f"{share:.0%} of field '{name}' is below a detection limit, so a map would show the "
            "limits and not the pollutant; choose another field, or map whether it was detected."
        )
    TRANSFORMS[settings.transform]().check_domain(monitors.measurements)
    missing = np.isnan(monitors.measurements.values[:, 0])
    study = plan_study(monitors, settings, {f"{name} is missing": missing}, targets)
    monitors, observed = study.monitors, study.monitors.measurements.values[:, 0]
    conflicting = monitors.sites.max() + 1 < monitors.originals.sum()
    _check_data(name, observed, conflicting, settings)

    settings = replace(settings, neighbors=choose_neighbours(len(monitors), settings.neighbors))
    model = KrigingEstimator(settings).fit(monitors, task.part(0, 0.2))
    notes = [*study.notes, *model.notes]
    notes += approximation_notes(len(model.monitors), settings.neighbors)
    if model.kernel.sill == 0:
        notes.append(f"'{name}' shows no spatial structure, so the trend alone predicts it.")
    if settings.nugget == 0 and conflicting:
        model = replace(model, log_likelihood=np.nan)
        notes.append("With NUGGET=0, different values at one location are averaged.")
    mean, sd, low, high = held_out = np.empty((4, len(monitors)))

    def assess(fold: KrigingModel, held: np.ndarray) -> None:
        at = fold.at(monitors.take(held).places(fold.features), task.worker())
        held_out[:, held] = np.hstack([at.mean, at.sd, at.quantile(0.025), at.quantile(0.975)]).T

    cross_validate(KrigingEstimator(settings, sizes.FOLD), monitors, assess, task.part(0.2, 1))
    columns = observed, mean, low, high
    model = replace(model, verdict=Verdict((study.judge(THE_MODEL, *columns),)))
    accuracy = study.accuracy(name, "pollutant", *columns)
    parts = study.breakdown(name, "pollutant", *columns)
    return KrigingFit(model, settings, study, observed, mean, sd, accuracy, parts, notes)


def _check_settings(settings: KrigingSettings) -> None:
    settings.check_choices(transform=single_transforms())
    if min(settings.nugget or 0, settings.sill or 0) < 0 or settings.nugget == settings.sill == 0:
        raise InputError("NUGGET and SILL cannot be negative or both zero; leave one empty.")
    if settings.range is not None and settings.range <= 0:
        raise InputError("RANGE must be above zero; leave it empty to have it estimated.")


def _check_data(
    name: str, observed: np.ndarray, conflicting: bool, settings: KrigingSettings
) -> None:
    if np.ptp(observed) == 0:
        raise DataError(
            f"field '{name}' is {observed[0]:g} at every monitor, so there is nothing to "
            "interpolate; choose another field."
        )
    estimating = settings.sill is None or settings.range is None
    if settings.nugget == 0 and estimating and conflicting:
        raise DataError(
            f"field '{name}' has different values at the same location, which NUGGET=0 rules "
            "out; leave NUGGET empty."
        )
