"""Kriging of three or more classes: a yes or no for each, scaled to add up to 1."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ...data.observations import Places
from ...data.table import Feature, Table
from ...geostat.posterior import Posterior
from ...geostat.records import read_surfaces, surfaces_record
from ...geostat.surfaces import Surfaces
from ...geostat.transforms import Step, Transform
from ...runtime.errors import InputError
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy
from ...validation.verdict import UNTESTED, Verdict, judge_classes
from ..colours import colours_in
from ..protocol import Output, Prediction, Probe
from ..spatial import SpatialModel
from ..study import Part, Study
from .fit import fit_study
from .settings import KrigingSettings


@dataclass(frozen=True)
class ClassModel(SpatialModel):
    """Predicts the probability of each of the ``classes`` of a ``variable``, from its surface."""

    kind: ClassVar[str] = "classes"

    variable: str
    classes: tuple[str, ...]
    surfaces: Surfaces
    verdict: Verdict = UNTESTED
    transform: Transform = field(default_factory=Step)
    colours: tuple[str, ...] = ()

    def outputs(self) -> tuple[Output, ...]:
        """List the likeliest class and each one's probability, as a trained model does."""
        of_classes = Output.of_classes(self.variable, self.classes, self.colours)
        return (*of_classes, *Output.errors(applies=False))

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Work out the :meth:`outputs` at each place."""
        moments = self.surfaces.predict(places, task)
        chances = _scaled(self.transform.moments(moments.mean, moments.variance)[0])
        likeliest = np.where(np.isnan(chances[:, 0]), np.nan, chances.argmax(axis=1))
        columns = [likeliest, *chances.T, *np.full((3, len(chances)), np.nan)]
        names = [output.name for output in self.outputs()]
        doubts = {**self.model_doubts(len(chances)), **self.local_doubts(places)}
        return Prediction(dict(zip(names, columns)), doubts)

    @property
    def terms(self) -> dict[str, str]:
        raise self._not_a_number()

    @property
    def driver_names(self) -> tuple[str, ...]:
        raise self._not_a_number()

    def at(self, places: Places, task: Task = SILENT) -> list[Posterior]:
        raise self._not_a_number()

    def probe(self, places: Places, task: Task = SILENT) -> Probe:
        raise self._not_a_number()

    def _not_a_number(self) -> InputError:
        return InputError(
            f"The model predicts {len(self.classes)} classes of '{self.variable}', and this needs "
            "one number; krige a field that is 1 for the class you want and 0 for the others."
        )

    def to_record(self) -> dict[str, Any]:
        """Return the entries of its model file."""
        return {
            "variable": self.variable,
            "classes": self.classes,
            "colours": self.colours,
            "verdict": self.verdict.to_record(),
            **surfaces_record(self.surfaces),
        }

    @classmethod
    def from_record(cls, record: Record) -> ClassModel:
        """Read and check what :meth:`to_record` wrote."""
        surfaces = read_surfaces(record)
        classes = record.texts("classes")
        if len(classes) != len(surfaces) or len(classes) < 3:
            raise record.wrong("classes", "a list of at least three, with one for each surface")
        colours = colours_in(record, len(classes))
        return cls(
            record.text("variable"), classes, surfaces, Verdict.within(record), colours=colours
        )


@dataclass(frozen=True)
class ClassFit:
    """A model of classes, and how well it predicts monitors that it has not seen.

    :param observed: The position of each of the study's monitors' class.
    :param predicted: Their held-out probabilities: (monitors, classes).
    :param accuracies: Of each class's probability, as a prediction of 0 or 1.
    """

    model: ClassModel
    settings: KrigingSettings
    study: Study
    observed: np.ndarray
    predicted: np.ndarray
    accuracies: list[Accuracy]
    parts: list[Part]
    notes: list[str]

    @property
    def brier_score(self) -> float:
        """The mean squared error of the probabilities, halved so that it runs from 0 to 1."""
        return sum(accuracy.mse for accuracy in self.accuracies) / 2

    @property
    def r2(self) -> float:
        """The share of that score which the classes' overall shares have, and the model has not."""
        shares = np.bincount(self.observed) / len(self.observed)
        return float(np.maximum(1 - self.brier_score / (np.sum(shares * (1 - shares)) / 2), 0))


def fit_classes(study: Study, settings: KrigingSettings, task: Task) -> ClassFit:
    """Fit each class that the ``study``'s monitors have against the rest, on the same folds."""
    (feature,) = study.monitors.measurements.features
    codes, observed = np.unique(study.monitors.measurements.values[:, 0], return_inverse=True)
    classes = tuple((feature.levels or ())[int(code)] for code in codes)
    # Rows that differ in their class are no copies, even where both say no to another.
    originals = study.monitors.originals
    fits = []
    for k in range(len(classes)):
        is_own = Table.of([(Feature(feature.name), observed == k)], len(observed))
        own = replace(study.monitors, measurements=is_own, known_originals=originals)
        share = task.part(k / len(classes), (k + 1) / len(classes))
        fits.append(fit_study(replace(study, monitors=own), settings, share))

    predicted = _scaled(np.column_stack([fit.predicted for fit in fits]))
    verdict = Verdict((judge_classes(study.monitors, observed, predicted),))
    surfaces = fits[0].model.surfaces.holding(fit.model.surface for fit in fits)
    scored = [fit.held_out.scored.of_chances(own) for fit, own in zip(fits, predicted.T)]
    return ClassFit(
        model=ClassModel(feature.name, classes, surfaces, verdict),
        settings=settings,
        study=study,
        observed=observed,
        predicted=predicted,
        accuracies=[study.accuracy(name, "class", own) for name, own in zip(classes, scored)],
        parts=[
            p for name, own in zip(classes, scored) for p in study.breakdown(name, "class", own)
        ],
        notes=[*study.notes, *fits[0].model.notes],
    )


def _scaled(chances: np.ndarray) -> np.ndarray:
    chances = np.maximum(chances, 1e-300)
    return chances / chances.sum(axis=1, keepdims=True)
