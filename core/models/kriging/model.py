"""A fitted kriging model of one variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...geostat.kernels import Covariance
from ...geostat.surfaces import Surfaces
from ...geostat.transforms import to_own_units
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ..protocol import Output, Prediction, Probe, check_component
from ..spatial import SpatialModel

TRANSFORMS = ("none", "sqrt", "log")


@dataclass(frozen=True)
class KrigingModel(SpatialModel):
    """Predicts ``variable`` in its own units, having kriged it on the ``transform`` scale."""

    kind: ClassVar[str] = "kriging"

    variable: str
    transform: str
    surfaces: Surfaces

    @property
    def covariance(self) -> Covariance:
        return self.surfaces.covariances[0]

    def outputs(self, *, pollutants: bool = False) -> tuple[Output, ...]:
        return (Output("pred", f"Predicted {self.variable}", "value"), *Output.errors())

    def predict(
        self,
        values: np.ndarray,
        xy: np.ndarray,
        *,
        pollutants: bool = False,
        dense: bool = False,
        task: Task = SILENT,
    ) -> Prediction:
        mean, variance = self.surfaces.predict(values, xy, task, dense=dense)
        own = to_own_units(self.transform, mean[:, 0], variance[:, 0])
        columns = {output.name: column for output, column in zip(self.outputs(), own)}
        return Prediction(columns, self.surfaces.doubts(values, xy))

    def probe(
        self, values: np.ndarray, xy: np.ndarray, *, component: int = 1, task: Task = SILENT
    ) -> Probe:
        check_component(component, 1)

        def finish(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
            return to_own_units(self.transform, mean, variance).mean

        return self._probe(values, xy, 0, finish, task)

    def to_record(self) -> dict[str, Any]:
        return {
            "variable": self.variable,
            "transform": self.transform,
            "surfaces": self.surfaces.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> KrigingModel:
        surfaces = Surfaces.from_record(record.record("surfaces"))
        if len(surfaces.covariances) != 1:
            raise record.wrong("surfaces.covariances", "a list of one")
        return cls(record.text("variable"), record.choice("transform", TRANSFORMS), surfaces)
