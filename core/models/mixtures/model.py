"""A fitted mixtures model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...data.doubts import RELIABILITY_FIELDS
from ...data.names import short_name, unique_name
from ...geostat.surfaces import Surfaces
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ..protocol import Output, Prediction, Probe, check_component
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

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(f"pc{k}" for k in range(1, len(self.surfaces.covariances) + 1))

    def describe(self, component: int) -> str:
        """Name a mixture, counted from 0, by its leading pollutants; a minus marks a contrast."""
        loading = self.mixtures.loadings[:, component]
        leading = np.argsort(-np.abs(loading), kind="stable")[:_LEADING]
        names = [
            ("−" if loading[j] < 0 else "") + self.pollutants[j] for j in leading if loading[j]
        ]
        return f"{self.components[component]} ({', '.join(names)})"

    def outputs(self, *, pollutants: bool = False) -> tuple[Output, ...]:
        outputs = []
        for k, name in enumerate(self.components):
            outputs.append(Output(name, f"Mixture {self.describe(k)}", "score"))
            outputs.append(Output(f"{name}_se", f"Standard error of {name}", "error"))
        for pollutant in self.pollutants if pollutants else ():
            label = f"share of {pollutant}" if self.scale.transform == "clr" else pollutant
            taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
            name = unique_name(pollutant, taken)
            outputs.append(Output(name, f"Predicted {label}", "value"))
            name = short_name(pollutant, [*taken, name, *self.pollutants], "_se")
            outputs.append(Output(name, f"Standard error of {label}", "error"))
        return tuple(outputs)

    def predict(
        self,
        values: np.ndarray,
        xy: np.ndarray,
        *,
        pollutants: bool = False,
        dense: bool = False,
        task: Task = SILENT,
    ) -> Prediction:
        scores, variances = self.surfaces.predict(values, xy, task, dense=dense)
        pairs = list(zip(scores.T, np.sqrt(variances.T)))
        if pollutants:
            mean, sd = self.scale.own_units(*self.mixtures.pollutants(scores, variances))
            pairs += zip(mean.T, sd.T)
        names = [output.name for output in self.outputs(pollutants=pollutants)]
        columns = dict(zip(names, (column for pair in pairs for column in pair)))
        return Prediction(columns, self.surfaces.doubts(values, xy))

    def probe(
        self, values: np.ndarray, xy: np.ndarray, *, component: int = 1, task: Task = SILENT
    ) -> Probe:
        check_component(component, len(self.components))
        return self._probe(values, xy, component - 1, lambda mean, _: mean, task)

    def to_record(self) -> dict[str, Any]:
        return {
            "pollutants": self.pollutants,
            "scale": self.scale.to_record(),
            "loadings": self.mixtures.loadings,
            "regression": self.mixtures.regression,
            "residual_variance": self.mixtures.residual_variance,
            "surfaces": self.surfaces.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> MixtureModel:
        pollutants = record.texts("pollutants")
        surfaces = Surfaces.from_record(record.record("surfaces"))
        count, components = len(pollutants), len(surfaces.covariances)
        mixtures = Mixtures(
            record.array("loadings", count, components),
            record.array("regression", components, count),
            record.array("residual_variance", count),
        )
        if not count or (mixtures.residual_variance < 0).any():
            raise record.wrong("residual_variance", "a list of variances, zero or more")
        scale = PollutantScale.from_record(record.record("scale"), count)
        return cls(pollutants, scale, mixtures, surfaces)
