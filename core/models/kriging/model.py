"""A fitted kriging model of one variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ...data.observations import Places
from ...geostat.bounded import Bounded
from ...geostat.kernels import Kernel
from ...geostat.surfaces import Surfaces
from ...geostat.temporal.surfaces import read_surfaces
from ...geostat.transforms import TRANSFORMS, Transform, single_transforms
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.verdict import UNTESTED, Verdict
from ..protocol import Output, Prediction
from ..spatial import SpatialModel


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
        return (Output("pred", f"Predicted {self.variable}{self.when}", "value"), *Output.errors())

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        at = self.at(places, task).column(0)
        arrays = at.mean, at.sd, at.quantile(0.025), at.quantile(0.975)
        columns = {output.name: array for output, array in zip(self.outputs(), arrays)}
        return Prediction(columns, self.doubts(places), {"pred": at})

    def to_record(self) -> dict[str, Any]:
        return {
            "variable": self.variable,
            "transform": self.transform.name,
            "bounds": self.transform.to_record() if isinstance(self.transform, Bounded) else None,
            "verdict": self.verdict.to_record(),
            "surfaces": self.surfaces.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> KrigingModel:
        surfaces = read_surfaces(record.record("surfaces"))
        if len(surfaces.kernels) != 1:
            raise record.wrong("surfaces.covariances", "a list of one")
        transform = TRANSFORMS[record.choice("transform", single_transforms())]()
        if record.has("bounds"):
            transform = Bounded.from_record(record.record("bounds"), transform.name)
        return cls(record.text("variable"), transform, surfaces, verdict=Verdict.within(record))
