"""A fitted kriging model of one variable."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ...data.doubts import Doubts
from ...data.observations import Places
from ...data.table import Feature
from ...geostat.posterior import Posterior
from ...geostat.presets import Estimate
from ...geostat.records import read_surfaces, surfaces_record
from ...geostat.summary import Summary
from ...geostat.surface import Surface
from ...geostat.surfaces import Surfaces
from ...geostat.transforms import TRANSFORMS, Bounds, Step, Transform, single_transforms
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.verdict import UNTESTED, Verdict
from ..colours import colours_in
from ..protocol import Output, Prediction
from ..spatial import Span, SpatialModel
from ..units import units_in
from .secondary import Secondaries

_UNLIKELY = 0.1
_CARRIED_BY_A_TAIL = (
    "it is very likely below the detection limit, and is predicted higher only for a small chance "
    "of another plume"
)


@dataclass(frozen=True)
class KrigingModel(SpatialModel):
    """Predicts ``variable`` in its own units.

    Its ``log_likelihood``, ``notes`` and ``estimate`` are the fit's, and are not saved.

    Of values that are 0 or 1, or the first and second of two ``classes``, it predicts a chance.
    ``limit`` is the usual detection limit, if there were non-detects. The ``secondaries`` are
    among the covariates of its surface.
    """

    kind: ClassVar[str] = "kriging"

    variable: str
    transform: Transform
    surfaces: Surfaces
    log_likelihood: float = float("nan")
    notes: tuple[str, ...] = ()
    verdict: Verdict = UNTESTED
    spans: tuple[Span, ...] = ()
    classes: tuple[str, ...] = ()
    limit: float | None = None
    estimate: Estimate | None = None
    secondaries: Secondaries = field(default_factory=Secondaries)
    units: str = ""
    colours: tuple[str, ...] = ()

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

    @property
    def of_chance(self) -> bool:
        """Whether it predicts the chance of a 1."""
        return isinstance(self.transform, Step)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.secondaries.marked(self.surfaces.features)

    @property
    def most_rows(self) -> int:
        return max([super().most_rows, *(v.model.most_rows for v in self.secondaries.variables)])

    def unsolved(self, **changes: Any) -> KrigingModel:
        """Return a copy without its solver's memory, and with any ``changes`` to its surface."""
        return replace(self, surfaces=self.surfaces.holding([replace(self.surface, **changes)]))

    def at(self, places: Places, task: Task = SILENT) -> list[Posterior]:
        return [self.secondaries.posterior(self.surfaces, self.transform, places, task)]

    def explained_at(self, places: Places, task: Task = SILENT) -> Posterior:
        return self.at(places, task)[0]

    def means(self, places: Places, task: Task = SILENT) -> np.ndarray:
        if self.secondaries.variables:
            return self.explained_at(places, task).mean[:, None]
        return super().means(places, task)

    def completed(self, places: Places, task: Task = SILENT) -> Places:
        return self.secondaries.completed(self.surfaces, places, task)

    def local_doubts(self, places: Places) -> Doubts:
        places = self.completed(places)
        return {**super().local_doubts(places), **self.secondaries.doubts(self.surfaces, places)}

    def outputs(self) -> tuple[Output, ...]:
        """List the prediction, its standard error, the ends of its 95% interval, and any class."""
        label = f"Predicted {self.variable}"
        if self.of_chance:
            label = f"Probability that {self.variable} is {self.classes[1] if self.classes else 1}"
        value = Output("pred", label + self.when, "value", units=self.units)
        outputs = (value, *Output.errors(units=self.units))
        if not self.classes:
            return outputs
        return (
            *outputs,
            Output("pred_class", "Likelier class", "class", self.classes, colours=self.colours),
        )

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Work out the :meth:`outputs` for a new measurement at each place.

        A new yes or no can only be 0 or 1, so there the errors are those of its chance.
        """
        (posterior,) = self.at(places, task)
        marginals = posterior.of_surface() if self.of_chance else posterior
        columns = {
            "pred": marginals.mean,
            "pred_se": marginals.sd,
            "pred_lo": marginals.quantile(0.025),
            "pred_hi": marginals.quantile(0.975),
        }
        if self.classes:
            columns["pred_class"] = np.round(marginals.mean)
        doubts = self.doubts(posterior.places, [marginals.mean])
        if self.limit is not None:
            unlikely = marginals.exceedance(self.limit) < _UNLIKELY
            doubts[_CARRIED_BY_A_TAIL] = unlikely & (marginals.mean > self.limit)
        return Prediction(columns, doubts, {"pred": marginals})

    def to_record(self) -> dict[str, Any]:
        """Return the entries of its model file."""
        bounds = self.transform.bounds
        return {
            "variable": self.variable,
            "units": self.units,
            "colours": self.colours,
            "transform": self.transform.name,
            "bounds": bounds and bounds.to_record(),
            "spans": [span._asdict() for span in self.spans],
            "classes": self.classes,
            "limit": self.limit,
            "secondary": self.secondaries.to_record(),
            "verdict": self.verdict.to_record(),
            **surfaces_record(self.surfaces),
        }

    @classmethod
    def from_record(cls, record: Record) -> KrigingModel:
        """Read and check what :meth:`to_record` wrote."""
        surfaces = read_surfaces(record)
        if len(surfaces) != 1:
            raise record.wrong("surfaces", "a list of one")
        name = record.choice("transform", [*single_transforms(), Step.name])
        transform = Step() if name == Step.name else TRANSFORMS[name]()
        if record.has("bounds"):
            transform = transform.within(Bounds.from_record(record.record("bounds"), transform))
        classes = record.texts("classes") if record.has("classes") else ()
        if classes and (len(classes) != 2 or name != Step.name):
            raise record.wrong("classes", f"empty, or two names under the {Step.name} transform")
        return cls(
            variable=record.text("variable"),
            transform=transform,
            surfaces=surfaces,
            verdict=Verdict.within(record),
            spans=Span.within(record, 1),
            classes=classes,
            limit=record.number("limit") if record.has("limit") else None,
            secondaries=Secondaries.within(record, surfaces, cls._of_secondary),
            units=units_in(record),
            colours=colours_in(record, len(classes)),
        )

    @classmethod
    def _of_secondary(cls, record: Record) -> KrigingModel:
        if record.has("secondary"):
            raise record.wrong("secondary", "null in a secondary variable's own model")
        return cls.from_record(record)
