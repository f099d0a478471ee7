"""A fitted kriging model of one variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ...data.observations import Places
from ...geostat.records import read_surfaces, surfaces_record
from ...geostat.summary import Summary
from ...geostat.surface import Surface
from ...geostat.surfaces import Surfaces
from ...geostat.transforms import TRANSFORMS, Bounds, Transform, single_transforms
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
    def surface(self) -> Surface:
        """The only one of its surfaces."""
        return self.surfaces[0]

    @property
    def summary(self) -> Summary:
        """The nugget, sill and range, on the transform's scale."""
        return self.surface.summary

    @property
    def terms(self) -> dict[str, str]:
        return {"pred": self.variable}

    def outputs(self) -> tuple[Output, ...]:
        """List the prediction, its standard error, and the ends of its 95% interval."""
        return (Output("pred", f"Predicted {self.variable}{self.when}", "value"), *Output.errors())

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Work out the :meth:`outputs` for a new measurement at each place."""
        (posterior,) = self.at(places, task)
        columns = {
            "pred": posterior.mean,
            "pred_se": posterior.sd,
            "pred_lo": posterior.quantile(0.025),
            "pred_hi": posterior.quantile(0.975),
        }
        return Prediction(columns, self.doubts(places), {"pred": posterior})

    def to_record(self) -> dict[str, Any]:
        """Return the entries of its model file."""
        bounds = self.transform.bounds
        return {
            "variable": self.variable,
            "transform": self.transform.name,
            "bounds": bounds and bounds.to_record(),
            "verdict": self.verdict.to_record(),
            **surfaces_record(self.surfaces),
        }

    @classmethod
    def from_record(cls, record: Record) -> KrigingModel:
        """Read and check what :meth:`to_record` wrote."""
        surfaces = read_surfaces(record)
        if len(surfaces) != 1:
            raise record.wrong("surfaces", "a list of one")
        transform = TRANSFORMS[record.choice("transform", single_transforms())]()
        if record.has("bounds"):
            transform = transform.within(Bounds.from_record(record.record("bounds")))
        return cls(record.text("variable"), transform, surfaces, verdict=Verdict.within(record))
