"""A model of features alone, whoever trained it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, cast

import numpy as np

from ...data.doubts import Doubts, any_doubt
from ...data.observations import Places
from ...data.space import Space
from ...data.table import UNSEEN, Feature, category_columns
from ...geostat.marginals import Marginals
from ...geostat.transforms import Identity
from ...runtime.errors import DataError, InputError
from ...runtime.record import Record
from ...runtime.task import SILENT, Task, slices
from ...validation.verdict import UNTESTED, Verdict
from ..colours import colours_in
from ..glm import LINKS, apply_link
from ..protocol import Output, Prediction, Probe
from ..units import units_in
from .applicability import UNCHECKED, Applicability
from .errors import Errors
from .fingerprints import Fingerprints, TrainedRows
from .fold_models import FoldModels
from .forest import Forest
from .leaf_finding import Change
from .linear import Linear
from .prepared import SCORERS, Prepared
from .probing import probe_of
from .questions import Question

_PREDICTION_ROWS = 16_384
_SCORERS: dict[str, type[Forest | Linear | Prepared]] = {**SCORERS, "prepared": Prepared}


class Scorer(Protocol):
    @property
    def width(self) -> int: ...

    def margins(self, values: np.ndarray) -> np.ndarray:
        """Map (rows, features) to (rows, width)."""


@dataclass(frozen=True)
class LearnedModel:
    """Predicts a number, the probability of the second of two ``classes``, or that of each.

    :param named: Is false where a file numbers its classes instead of naming them.
    :param applicability: What it was trained on, if that is known.
    :param trained_rows: Those that it must not be scored on.
    :param folds: Answer for its training rows instead, if it has them.
    :param threshold: The probability above which the second of two classes is named.
    :param prevalence: The share of that class which its probabilities assume.
    :param questions: What the file of another library leaves open.
    """

    kind: ClassVar[str] = "learned"
    space: ClassVar[None] = None
    monitors: ClassVar[np.ndarray] = np.empty((0, 2))

    target: str
    features: tuple[Feature, ...]
    scorer: Scorer
    link: str
    classes: tuple[str, ...] = ()
    named: bool = True
    applicability: Applicability | None = None
    trained_rows: TrainedRows = field(default_factory=TrainedRows)
    questions: tuple[Question, ...] = ()
    verdict: Verdict = UNTESTED
    errors: Errors | None = None
    folds: FoldModels = field(default_factory=FoldModels)
    threshold: float = 0.5
    prevalence: float | None = None
    units: str = ""
    colours: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.scorer.width != (len(self.classes) if len(self.classes) > 2 else 1):
            raise DataError("it has several outputs that are not classes, which is not supported")
        if any(scorer.width != self.scorer.width for scorer in self.folds.scorers):
            raise DataError("the models of its folds have other outputs than its own")
        if self.errors is not None and self.classes:
            raise DataError("it has both classes and the errors of a number")
        if len({feature.name for feature in self.features}) < max(len(self.features), 1):
            raise DataError("its features must have different names")

    @property
    def _has_errors(self) -> bool:
        return self.errors is not None or getattr(self.scorer, "spread", None) is not None

    def outputs(self) -> tuple[Output, ...]:
        if len(self.classes) > 2:
            outputs = Output.of_classes(self.target, self.classes, self.colours)
        elif self.classes:
            above = f"Class, {self.classes[1]} above {self.threshold:.2g}"
            outputs = [
                Output("pred", f"Probability that {self.target} is {self.classes[1]}", "value"),
                Output(
                    "pred_class",
                    "Likelier class" if self.threshold == 0.5 else above,
                    "class",
                    self.classes,
                    colours=self.colours,
                ),
            ]
        else:
            outputs = [Output("pred", f"Predicted {self.target}", "value", units=self.units)]
        label = "Dissimilarity from the training rows (1 is the limit)"
        dissimilarity = Output("dissimilarity", label, "distance", applies=bool(self.applicability))
        errors = Output.errors(applies=self._has_errors, units=self.units)
        return (*outputs, *errors, dissimilarity)

    def as_scored(self, values: np.ndarray) -> np.ndarray:
        """An unseen category counts as missing, unless a pipeline has a rule of its own."""
        categories = category_columns(self.features)
        if categories and not isinstance(self.scorer, Prepared):
            values = values.copy()
            values[:, categories] = np.where(
                values[:, categories] == UNSEEN, np.nan, values[:, categories]
            )
        return values

    def estimate(self, values: np.ndarray) -> np.ndarray:
        """Return (rows,), or (rows, classes) past two."""
        return self._linked(self.scorer.margins(self.as_scored(values)))

    def _linked(self, margins: np.ndarray) -> np.ndarray:
        predicted = apply_link(self.link, margins)
        return predicted if len(self.classes) > 2 else predicted[:, 0]

    @property
    def is_wide(self) -> bool:
        return isinstance(self.scorer, Forest) and self.scorer.is_wide

    def estimates_changed(self, values: np.ndarray, changes: Sequence[Change]) -> list[np.ndarray]:
        """For a wide model, do as :meth:`estimate` with each change: (rows, values[, classes])."""
        coded, found = category_columns(self.features), []
        changes = [(j, np.where((new == UNSEEN) & (j in coded), np.nan, new)) for j, new in changes]
        for margins in cast(Forest, self.scorer).margins_changed(self.as_scored(values), changes):
            predicted = apply_link(self.link, margins.reshape(-1, margins.shape[2]))
            found.append(predicted.reshape(margins.shape[: 2 + (len(self.classes) > 2)]))
        return found

    def marginals(self, values: np.ndarray, estimate: np.ndarray) -> Marginals | None:
        """Return the distribution of new values, for a kind of model that knows it."""
        scorer = self.scorer
        if self.errors is not None:
            return self.errors.marginals(self.as_scored(values), estimate)
        if not isinstance(scorer, Linear) or scorer.spread is None:
            return None
        variance = scorer.standard_errors(values) ** 2 + 0 * estimate
        return Marginals(Identity(), estimate, variance, scorer.noise + 0 * variance)

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        return self.prediction(places.values, self.margins(places.values, task))

    def margins(self, values: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Return (rows, outputs) on the scale before the link, such as log-odds."""
        self._require_settled(values)

        def of_piece(rows: slice) -> np.ndarray:
            return self.scorer.margins(self.as_scored(values[rows]))

        pieces = slices(len(values), _PREDICTION_ROWS) or [slice(0)]
        return np.concatenate(task.map(of_piece, pieces))

    def prediction(self, values: np.ndarray, margins: np.ndarray) -> Prediction:
        """Work out the :meth:`outputs` of rows whose :meth:`margins` are known."""
        estimate = self._linked(margins)
        failed = ~np.isfinite(estimate if estimate.ndim == 1 else estimate.sum(axis=1))
        columns = [estimate]
        if self.classes:
            likeliest = estimate > self.threshold if estimate.ndim == 1 else estimate.argmax(axis=1)
            likeliest = np.where(failed, np.nan, likeliest)
            columns = [estimate, likeliest] if estimate.ndim == 1 else [likeliest, *estimate.T]
        own = self.marginals(values, estimate)
        columns += (
            list(np.full((3, len(values)), np.nan))
            if own is None
            else [own.sd, own.quantile(0.025), own.quantile(0.975)]
        )
        dissimilarity, doubts = self._judged(values, failed)
        names = [output.name for output in self.outputs()]
        return Prediction(
            columns=dict(zip(names, [*columns, np.where(failed, np.nan, dissimilarity)])),
            doubts={**self.verdict.doubts(len(values)), **doubts},
            marginals={"pred": own} if own else {},
            unchecked=None if self.applicability else UNCHECKED,
        )

    def _require_settled(self, values: np.ndarray) -> None:
        for question in self.questions:
            if question.matters(self, values):
                raise InputError(question.message)

    def _judged(self, values: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, Doubts]:
        """Return each row's dissimilarity, and all doubts that are about a row."""
        complete = self.applicability.complete if self.applicability else ()
        gaps = np.isnan(values)
        doubts = {}
        for j, feature in enumerate(self.features):
            doubts[f"{feature.name} is missing"] = gaps[:, j] & (failed | (j in complete))
            if feature.levels is not None:
                reason = f"{feature.name} has a category that training did not"
                doubts[reason] = values[:, j] == UNSEEN
        doubts["every feature is missing"] = gaps.all(axis=1) & ~any_doubt(doubts, len(values))
        doubts["the model gives no prediction"] = failed & ~any_doubt(doubts, len(values))
        if self.applicability is None:
            return np.full(len(values), np.nan), doubts
        dissimilarity, doubts = self.applicability.judge(self.features, values, doubts)
        return np.where(gaps.all(axis=1), np.nan, dissimilarity), doubts

    def probe(self, places: Places, task: Task = SILENT) -> Probe:
        """A row that it was trained on is answered by the model of the other folds, or left out."""
        self._require_settled(values := places.values)
        rows = Fingerprints(values, places.xy)
        trained = self.trained_rows.match(rows)
        why_unreliable = self.verdict.why_unreliable()
        # A few training rows can escape their fingerprints.
        flattered = bool(trained.mean() > 0.99 or self.trained_rows.are_all_of(rows))
        if flattered and self.verdict.judgements:
            raise InputError(
                "The model was trained on these very samples, and would flatter itself on "
                "them. Its file has no models of folds, which take HOLDOUT=0 and, for a linear "
                "model, more rows than features in each. Train it again so, give other samples, "
                "or leave MODEL empty and give FEATURES to have a model cross-fitted."
            )
        if flattered:
            trained[:] = False
            why_unreliable = "these are the rows that the model was trained on, which flatter it"
        positions = self.folds.positions(values, places.xy)
        notes = self.trained_rows.notes(trained) if len(self.trained_rows.located) else ()
        if own := int(np.sum(positions < len(self.folds.scorers))):
            notes += (f"Predicted {own:,} training samples by the model of the other folds.",)
        elif self.folds.scorers:
            notes += (
                "No sample has the features or the place of a training row, so all count as new.",
            )
        without = [replace(self, scorer=scorer) for scorer in self.folds.scorers]
        return replace(
            probe_of([*without, self], positions, values),
            left_out={"that the model was trained on": trained},
            notes=notes,
            numbered_classes=not self.named,
            doubts=self._judged(values, np.zeros(len(values), dtype=bool))[1],
            why_unreliable=why_unreliable,
            flattered=flattered,
            threshold=self.threshold,
        )

    @property
    def known_by_place(self) -> Space | None:
        """The coordinates in which it recognises training rows whose features are not their own."""
        rows = (self.trained_rows, *self.folds.places)
        return next((own.space for own in rows if own.space.crs and len(own.common)), None)

    def to_record(self) -> dict[str, Any]:
        if not isinstance(self.scorer, (Forest, Linear, Prepared)):
            raise InputError("An ONNX model cannot be saved again; keep its own file.")
        # Our file cannot hold a question, and these rows raise those that can matter.
        self._require_settled(np.outer([0, 1, 1e6], np.ones(len(self.features))))
        return {
            "target": self.target,
            "units": self.units,
            "colours": self.colours,
            "features": [feature.to_record() for feature in self.features],
            "classes": self.classes,
            "named": self.named,
            "link": self.link,
            "threshold": self.threshold,
            "prevalence": self.prevalence,
            **(self.applicability.to_record() if self.applicability else {}),
            "trained_rows": self.trained_rows.to_record(),
            "verdict": self.verdict.to_record(),
            "errors": self.errors and self.errors.to_record(),
            "folds": self.folds.to_record(),
            "scorer": {"kind": self.scorer.kind, **self.scorer.to_record()},
        }

    @classmethod
    def from_record(cls, record: Record) -> LearnedModel:
        features = tuple(Feature.from_record(entry) for entry in record.records("features"))
        scorer = record.record("scorer")
        if len(record.texts("classes")) == 1:
            raise record.wrong("classes", "empty, or a list of at least two")
        return cls(
            record.text("target"),
            features,
            _SCORERS[scorer.choice("kind", _SCORERS)].from_record(scorer, features),
            record.choice("link", LINKS),
            record.texts("classes"),
            record.flag("named"),
            Applicability.within(record, features),
            TrainedRows.from_record(record.record("trained_rows")),
            verdict=Verdict.within(record),
            units=units_in(record),
            colours=colours_in(record, len(record.texts("classes"))),
            folds=FoldModels.within(record, features),
            threshold=record.number("threshold", 0) if record.has("threshold") else 0.5,
            prevalence=record.positive("prevalence") if record.has("prevalence") else None,
            errors=Errors.from_record(record.record("errors"), features)
            if record.has("errors")
            else None,
        )
