"""A fitted mixtures model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ...data.doubts import RELIABILITY_FIELDS
from ...data.names import short_name, unique_name
from ...data.observations import Places
from ...geostat.surfaces import Surfaces
from ...geostat.transforms import Identity, Transform
from ...runtime.errors import InputError, counted
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.verdict import UNTESTED, Verdict
from ..protocol import Model, Output, Prediction
from ..spatial import SpatialModel
from .pollutants import PollutantScale
from .sparse_pca import Mixtures

_LEADING = 3


@dataclass(frozen=True)
class MixtureModel(SpatialModel):
    """Kriges each mixture's score, and from the scores predicts the pollutants."""

    kind: ClassVar[str] = "mixtures"

    pollutants: tuple[str, ...]
    scale: PollutantScale
    mixtures: Mixtures
    surfaces: Surfaces
    with_pollutants: bool = False
    explained: int = 0
    transform: Transform = field(default_factory=Identity)
    verdict: Verdict = UNTESTED

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(f"pc{k}" for k in range(1, len(self.surfaces.kernels) + 1))

    @property
    def terms(self) -> dict[str, str]:
        return {name: self.describe(k) for k, name in enumerate(self.components)}

    def describe(self, component: int) -> str:
        """Name a mixture, counted from 0, by its leading pollutants; a minus marks a contrast."""
        loading = self.mixtures.loadings[:, component]
        leading = np.argsort(-np.abs(loading), kind="stable")[:_LEADING]
        names = [
            ("−" if loading[j] < 0 else "") + self.pollutants[j] for j in leading if loading[j]
        ]
        return f"{self.components[component]} ({', '.join(names)})"

    def outputs(self) -> tuple[Output, ...]:
        outputs = []
        for k, name in enumerate(self.components):
            outputs.append(Output(name, f"Mixture {self.describe(k)}", "score"))
            outputs.append(Output(f"{name}_se", f"Standard error of {name}", "error"))
        for pollutant in self.pollutants if self.with_pollutants else ():
            label = f"share of {pollutant}" if self.scale.transform.compositional else pollutant
            taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
            name = unique_name(pollutant, taken)
            outputs.append(Output(name, f"Predicted {label}", "value"))
            name = short_name(pollutant, [*taken, name, *self.pollutants], "_se")
            outputs.append(Output(name, f"Standard error of {label}", "error"))
        return tuple(outputs)

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        scores = self.at(places, task)
        pairs = list(zip(scores.mean.T, scores.sd.T))
        if self.with_pollutants:
            standardised = self.mixtures.pollutants(scores.mean, scores.normal_variance)
            pairs += zip(*(array.T for array in self.scale.own_units(*standardised)))
        columns = zip(self.outputs(), (column for pair in pairs for column in pair))
        return Prediction({o.name: c for o, c in columns}, self.doubts(places))

    def to_record(self) -> dict[str, Any]:
        return {
            "pollutants": self.pollutants,
            "scale": self.scale.to_record(),
            "loadings": self.mixtures.loadings,
            "regression": self.mixtures.regression,
            "residual_variance": self.mixtures.residual_variance,
            "verdict": self.verdict.to_record(),
            "surfaces": self.surfaces.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> MixtureModel:
        pollutants = record.texts("pollutants")
        surfaces = Surfaces.from_record(record.record("surfaces"))
        count, components = len(pollutants), len(surfaces.kernels)
        mixtures = Mixtures(
            record.array("loadings", count, components),
            record.array("regression", components, count),
            record.array("residual_variance", count),
        )
        if not count or (mixtures.residual_variance < 0).any():
            raise record.wrong("residual_variance", "a list of variances, zero or more")
        scale = PollutantScale.from_record(record.record("scale"), count)
        return cls(
            pollutants, scale, mixtures, surfaces, verdict=Verdict.within(record, components)
        )


def asked_for(model: Model, *, pollutants: bool = False, component: int = 1) -> Model:
    """Apply POLLUTANTS and COMPONENT, which only a mixtures model has any use for."""
    count = len(model.components) if isinstance(model, MixtureModel) else 1
    if not 1 <= component <= count:
        have = counted(count, "component")
        raise InputError(f"COMPONENT is {component}, but the model has {have}.")
    if not isinstance(model, MixtureModel):
        return model
    return replace(model, with_pollutants=pollutants, explained=component - 1)
