"""A fitted mixtures model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...data.doubts import RELIABILITY_FIELDS, Doubts
from ...data.names import short_name, unique_name
from ...data.observations import Places
from ...geostat.marginals import Marginals
from ...geostat.posterior import Posterior
from ...geostat.surfaces import Surfaces
from ...geostat.temporal.surfaces import TimeSurfaces, read_surfaces
from ...geostat.transforms import Identity, Transform
from ...runtime.errors import InputError, counted
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.verdict import UNTESTED, Verdict
from ..protocol import Model, Output, Prediction
from ..spatial import SpatialModel
from .pollutants import PollutantScale
from .sparse_pca import Mixtures

_LEADING, _TRIVIAL = 3, 0.25  # The second is a share of the largest loading.


@dataclass(frozen=True)
class MixtureModel(SpatialModel):
    """Kriges each mixture's score, and each standardised pollutant ``alone``.

    A version 1 model predicts the pollutants from its scores instead. Those that are ``shown`` are
    among the outputs. One without skill makes a prediction unreliable only if it is
    ``singled_out``.
    """

    kind: ClassVar[str] = "mixtures"

    pollutants: tuple[str, ...]
    scale: PollutantScale
    mixtures: Mixtures
    surfaces: Surfaces
    alone: Surfaces | None = None
    shown: tuple[int, ...] = ()
    singled_out: int | None = None
    explained: int = 0
    transform: Transform = field(default_factory=Identity)
    verdict: Verdict = UNTESTED
    pollutant_verdict: Verdict = UNTESTED
    names: tuple[str, ...] = ()

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(f"pc{k}" for k in range(1, len(self.surfaces.kernels) + 1))

    @property
    def terms(self) -> dict[str, str]:
        return {name: self.describe(k) for k, name in enumerate(self.components)}

    def describe(self, component: int) -> str:
        """Label a mixture, counted from 0: by name, or by its leading pollutants."""
        if self.names and self.names[component]:
            return f"{self.names[component]} ({self.components[component]})"
        sizes = np.abs(loading := self.mixtures.loadings[:, component])
        leading = np.argsort(-sizes, kind="stable")[:_LEADING]
        names = [
            "−" * int(loading[j] < 0) + self.pollutants[j]
            for j in leading
            if sizes[j] >= _TRIVIAL * sizes.max()
        ]
        return f"{self.components[component]} ({', '.join(names)})"

    def outputs(self) -> tuple[Output, ...]:
        outputs = []
        for k, name in enumerate(self.components):
            own = self.names[k] if self.names else ""
            label = self.describe(k) if own else f"Mixture {self.describe(k)}"
            outputs.append(Output(name, f"{label}{self.when}", "score"))
            outputs.append(
                Output(f"{name}_se", f"Standard error of {label if own else name}", "error")
            )
        for pollutant in (self.pollutants[j] for j in self.shown):
            label = f"share of {pollutant}" if self.scale.transform.compositional else pollutant
            taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
            name = unique_name(pollutant, taken)
            outputs.append(Output(name, f"Predicted {label}{self.when}", "value"))
            name = short_name(pollutant, [*taken, name, *self.pollutants], "_se")
            outputs.append(Output(name, f"Standard error of {label}", "error"))
        return tuple(outputs)

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        scores = self.at(
            places, task.part(0, len(self.terms) / (len(self.terms) + len(self.shown)))
        )
        marginals = [scores.column(k) for k in range(len(self.components))]
        marginals += self._pollutants(scores, task) if self.shown else []
        names, doubts = [output.name for output in self.outputs()], self.doubts(places)
        columns = (column for marginal in marginals for column in (marginal.mean, marginal.sd))
        return Prediction(dict(zip(names, columns)), doubts, dict(zip(names[::2], marginals)))

    def local_doubts(self, places: Places) -> Doubts:
        """Over time, also doubt the periods in which nobody measured a pollutant that is needed."""
        doubts = super().local_doubts(places)
        if isinstance(self.alone, TimeSurfaces):
            for j in sorted({*np.flatnonzero(self.mixtures.loadings.any(axis=1)), *self.shown}):
                reason = f"{self.pollutants[j]} was not measured in its period"
                doubts[reason] = self.alone.unmeasured(j, places)
        return doubts

    def objections(self, rows: int) -> Doubts:
        why = self.singled_out is not None and self.pollutant_verdict.objection(self.singled_out)
        return {**self.verdict.doubts(rows), **({why: np.ones(rows, dtype=bool)} if why else {})}

    def covariances(
        self, places: Places, sets: int, task: Task = SILENT, *, noise: bool = True
    ) -> Iterator[np.ndarray]:
        """A share is taken to be as correlated as its own pollutant."""
        scores = list(self.surfaces.covariances(places, sets, task, noise=noise))
        yield from scores
        if self.alone is None:
            for j in self.shown:
                yield np.tensordot(self.mixtures.regression[:, j] ** 2 + 1e-12, scores, 1)
        elif self.shown:
            for j, joint in enumerate(self._needed.covariances(places, sets, task, noise=noise)):
                if j in self.shown or not self.scale.transform.compositional:
                    yield joint

    def _pollutants(self, scores: Posterior, task: Task) -> list[Marginals]:
        every = self.alone is None or self.scale.transform.compositional
        columns = range(len(self.pollutants)) if every else self.shown
        if self.alone is None:
            noise = scores.noise @ self.mixtures.regression**2
            moments = [*self.mixtures.pollutants(scores.mean, scores.normal_variance), noise]
        else:
            part = task.part(len(self.terms) / (len(self.terms) + len(self.shown)), 1)
            moments = list(self._needed.predict(scores.places, part))
        found = dict(zip(columns, self.scale.marginals(moments, columns)))
        return [found[j] for j in self.shown]

    @cached_property
    def _needed(self) -> Surfaces:
        alone, shown = self.alone or self.surfaces, list(self.shown)
        if self.scale.transform.compositional:
            return alone
        kernels = tuple(alone.kernels[j] for j in shown)
        return replace(alone, values=alone.values[:, shown], kernels=kernels)

    def to_record(self) -> dict[str, Any]:
        return {
            "pollutants": self.pollutants,
            "names": self.names,
            "scale": self.scale.to_record(),
            "loadings": self.mixtures.loadings,
            "regression": self.mixtures.regression,
            "residual_variance": self.mixtures.residual_variance,
            "verdict": self.verdict.to_record(),
            "surfaces": self.surfaces.to_record(),
            "alone": self.alone
            and {
                "verdict": self.pollutant_verdict.to_record(),
                "covariances": [kernel.to_record() for kernel in self.alone.kernels],
                "patches": self.alone.system.patches,
                "shrinkage": self.alone.system.shrinkage,
                "values": np.nan_to_num(self.alone.values),
                "gaps": np.flatnonzero(np.isnan(self.alone.values)),
            },
        }

    @classmethod
    def from_record(cls, record: Record) -> MixtureModel:
        pollutants = record.texts("pollutants")
        surfaces = read_surfaces(record.record("surfaces"))
        count, components = len(pollutants), len(surfaces.kernels)
        mixtures = Mixtures(
            record.array("loadings", count, components),
            record.array("regression", components, count),
            record.array("residual_variance", count),
        )
        if not count or (mixtures.residual_variance < 0).any():
            raise record.wrong("residual_variance", "a list of variances, zero or more")
        scale = PollutantScale.from_record(record.record("scale"), count)
        names = record.texts("names") if record.has("names") else ()
        if len(names) not in (0, components):
            raise record.wrong("names", f"empty, or a list of {components}")
        verdict = Verdict.within(record, components)
        model = cls(pollutants, scale, mixtures, surfaces, verdict=verdict, names=names)
        if not record.has("alone"):
            return model
        entry = record.record("alone")
        kernels = tuple(
            surfaces.read_kernel(c, surfaces.system.trend.shape[1])
            for c in entry.records("covariances")
        )
        if len(kernels) != count:
            raise entry.wrong("covariances", f"a list of {count}")
        system = replace(
            surfaces.system, patches=entry.flag("patches"), shrinkage=entry.number("shrinkage", 0)
        )
        values = entry.array("values", len(model.monitors), count)
        values.flat[entry.indices("gaps", None, 0, values.size)] = np.nan
        if np.isfinite(values).sum(axis=0).min() < 4:
            raise entry.wrong("gaps", "few enough to leave each pollutant four monitors")
        alone = replace(surfaces, system=system, values=values, kernels=kernels)
        return replace(model, alone=alone, pollutant_verdict=Verdict.within(entry, count))


def asked_for(model: Model, *, pollutants: bool = False, component: int = 1) -> Model:
    """Apply POLLUTANTS and COMPONENT, which only a mixtures model has any use for."""
    count = len(model.components) if isinstance(model, MixtureModel) else 1
    if not 1 <= component <= count:
        have = counted(count, "component")
        raise InputError(f"COMPONENT is {component}, but the model has {have}.")
    if not isinstance(model, MixtureModel):
        return model
    shown = tuple(range(len(model.pollutants) * pollutants))
    return replace(model, shown=shown, explained=component - 1)
