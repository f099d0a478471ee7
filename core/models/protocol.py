"""The protocol that every kind of model meets, so that its users need no branch per kind."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from ..data.doubts import RELIABILITY_FIELDS, Doubts
from ..data.names import short_name
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature, Table
from ..geostat.marginals import Marginals
from ..runtime.task import SILENT, Task
from ..validation.verdict import Verdict


@dataclass(frozen=True)
class Output:
    """One predicted column.

    A ``score`` is centred on zero and a ``value`` is not. A ``class`` holds positions in
    ``levels``. An ``amount`` is added up from predictions, as an area or a number of cases is. A
    ``bound`` or a ``count`` gets no style, and the second is a whole number. ``units`` are empty
    unless it is measured as the variable is.
    """

    name: str
    label: str
    role: Literal[
        "score",
        "value",
        "class",
        "error",
        "bound",
        "quantile",
        "chance",
        "amount",
        "distance",
        "count",
    ]
    levels: tuple[str, ...] = ()
    applies: bool = True
    units: str = ""
    colours: tuple[str, ...] = ()
    """Those that the ``levels`` had among the samples, if any. One may be empty."""
    threshold: float | None = None
    """A limit that the user has asked about, at which its map has a break."""

    @property
    def with_units(self) -> str:
        """Its label as a legend shows it, such as ``Predicted zinc (mg/kg)``."""
        return f"{self.label} ({self.units})" if self.units else self.label

    @property
    def is_probability(self) -> bool:
        """Whether it is that of a class."""
        return self.label.startswith("Probability ")

    @property
    def subject(self) -> str:
        """What it is of, such as ``zinc``."""
        return self.label.removeprefix("Predicted ").removeprefix("Mixture ")

    def with_interval(self) -> list[Output]:
        """List it with the ends of its 95% interval."""
        lower = f"{self.label}: 95% interval, lower end"
        upper = f"{self.label}: 95% interval, upper end"
        return [
            self,
            Output(f"{self.name}_lo", lower, "bound", units=self.units),
            Output(f"{self.name}_hi", upper, "bound", units=self.units),
        ]

    @classmethod
    def of_classes(
        cls, target: str, classes: tuple[str, ...], colours: tuple[str, ...]
    ) -> list[Output]:
        """Return the likeliest of three or more ``classes``, and then each one's probability."""
        outputs = [cls("pred", f"Predicted {target}", "class", classes, colours=colours)]
        for name in classes:
            taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
            outputs.append(cls(short_name(f"p_{name}", taken), f"Probability of {name}", "value"))
        return outputs

    @classmethod
    def errors(cls, *, applies: bool = True, units: str = "") -> tuple[Output, ...]:
        """Return the standard error and interval of ``pred``; always NULL if they do not apply."""
        return (
            cls("pred_se", "Standard error", "error", applies=applies, units=units),
            cls("pred_lo", "95% interval, lower end", "bound", applies=applies, units=units),
            cls("pred_hi", "95% interval, upper end", "bound", applies=applies, units=units),
        )


@dataclass(frozen=True)
class Prediction:
    """Columns by output name. NaN stands where nothing could be computed.

    ``marginals`` has the whole distribution of each output that comes with errors. If nothing
    could be checked, ``unchecked`` says why, and a row without doubts is not known to be reliable.
    """

    columns: dict[str, np.ndarray]
    doubts: Doubts
    marginals: Mapping[str, Marginals] = field(default_factory=dict)
    unchecked: str | None = None

    def take(self, rows: np.ndarray | slice) -> Prediction:
        """Return the columns and doubts of some rows."""
        return Prediction(
            {name: column[rows] for name, column in self.columns.items()},
            {reason: marked[rows] for reason, marked in self.doubts.items()},
            unchecked=self.unchecked,
        )


@dataclass(frozen=True)
class Probe:
    """A model bound to samples, ready to have its inputs shuffled.

    ``predict(values, rows)`` gets a matrix like ``values`` and the sample that each of its rows
    stands for, since a held-out prediction uses a model that depends on the sample. It returns
    shape (m,) for numbers and for the probability of the second of two classes, and
    (m, classes) for more. ``left_out`` holds the samples that must not be scored. With
    ``numbered_classes``, the model knows its classes only by their order. ``doubts`` are those
    that the samples' predictions would carry, and ``why_unreliable`` is the model's own want of
    skill, or that it is ``flattered`` by its own training rows. The ``unordered`` columns have no
    higher and lower: categories, and location. A ``shortcut`` does as :meth:`changed` for single
    columns, but faster. The second of two classes is predicted above the ``threshold``.
    """

    names: tuple[str, ...]
    values: np.ndarray
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray]
    classes: tuple[str, ...] = ()
    left_out: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    numbered_classes: bool = False
    doubts: Mapping[str, np.ndarray] = field(default_factory=dict)
    why_unreliable: str | None = None
    flattered: bool = False
    threshold: float = 0.5
    unordered: Collection[int] = ()
    shortcut: Callable[[np.ndarray, Sequence[tuple[int, np.ndarray]]], list[np.ndarray]] | None = (
        None
    )

    def changed(
        self, rows: np.ndarray, changes: Sequence[tuple[Sequence[int], np.ndarray]]
    ) -> list[np.ndarray]:
        """Predict with each change in turn: some columns, and (rows, tries, columns) for them."""
        single = [(own[0], new[:, :, 0]) for own, new in changes if len(own) == 1]
        quick = iter(self.shortcut(rows, single) if self.shortcut and single else ())
        found = []
        for columns, new in changes:
            if self.shortcut and len(columns) == 1:
                found.append(next(quick))
                continue
            repeated = rows.repeat(new.shape[1])
            values = self.values[repeated]
            values[:, list(columns)] = new.reshape(len(repeated), len(columns))
            predicted = np.array(self.predict(values, repeated))
            found.append(predicted.reshape(*new.shape[:2], *predicted.shape[1:]))
        return found

    @property
    def table(self) -> Table:
        return Table(tuple(map(Feature, self.names)), self.values)


class Model(Protocol):
    """What prediction and importance need of a model."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    @property
    def space(self) -> Space | None:
        """The coordinates that ``xy`` must be in, or ``None`` if location plays no part."""

    @property
    def monitors(self) -> np.ndarray:
        """Where the monitors are, (monitors, 2); no rows if location plays no part."""

    @property
    def verdict(self) -> Verdict: ...

    @property
    def units(self) -> str:
        """Those of the variable, such as ``mg/kg``. Classes have none."""

    def outputs(self) -> tuple[Output, ...]: ...

    def predict(self, places: Places, task: Task = SILENT) -> Prediction: ...

    def probe(self, places: Places, task: Task = SILENT) -> Probe: ...
