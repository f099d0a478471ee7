"""What a user can ask of a prediction besides its mean: quantiles, a chance, other errors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.doubts import RELIABILITY_FIELDS
from ..data.names import find_name, short_name
from ..data.observations import Places
from ..data.values.spelling import read_number
from ..runtime.errors import InputError, listed
from ..runtime.task import SILENT, Task
from .mixtures.model import MixtureModel
from .protocol import Model, Output, Prediction

MOST_QUANTILES = 19
ERRORS = ("measurement", "surface")
_BOUNDS = {"pred_lo": 0.025, "pred_hi": 0.975}


@dataclass(frozen=True)
class Requested:
    """A model with more outputs. ``percentiles`` are of every variable that has errors.

    ``threshold`` is for the ``variable``. With ``surface``, no error includes the nugget.
    """

    model: Model
    percentiles: tuple[float, ...]
    threshold: float | None
    variable: str
    surface: bool

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    @cached_property
    def _quantiles(self) -> list[tuple[Output, str, float]]:
        taken = [*RELIABILITY_FIELDS, *(output.name for output in self.model.outputs())]
        found = []
        for value, _ in _with_errors(self.model):
            for percentile in self.percentiles:
                suffix = f"_q{percentile:g}".replace(".", "_")
                taken.append(short_name(value.name, taken, suffix))
                label = f"{value.label}, {percentile:g}% quantile"
                quantile = Output(taken[-1], label, "quantile", units=value.units)
                found.append((quantile, value.name, percentile / 100))
        return found

    def outputs(self) -> tuple[Output, ...]:
        outputs = [*self.model.outputs(), *(output for output, _, _ in self._quantiles)]
        if self.threshold is not None:
            (value,) = (output for output in outputs if output.name == self.variable)
            outputs[outputs.index(value)] = replace(value, threshold=self.threshold)
            name = short_name("p_over", [output.name for output in outputs])
            limit = f"{self.threshold:g} {value.units}".rstrip()
            outputs.append(Output(name, f"Chance that {value.subject} is over {limit}", "chance"))
        return tuple(outputs)

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        prediction = self.model.predict(places, task)
        marginals = prediction.marginals
        if self.surface:
            marginals = {name: marginal.of_surface() for name, marginal in marginals.items()}
        columns = self.columns(marginals, task, extras_only=not self.surface)
        return replace(prediction, columns={**prediction.columns, **columns}, marginals=marginals)

    def columns(
        self, distributions: Mapping[str, Any], task: Task, *, extras_only: bool = False
    ) -> dict[str, np.ndarray]:
        """Work out the outputs from each variable's ``Marginals`` or ``Averages``."""
        columns, names = {}, [output.name for output in self.outputs()]
        for value, error in () if extras_only else _with_errors(self.model):
            task.check()
            columns[value.name] = distributions[value.name].mean
            columns[error.name] = distributions[value.name].sd
        if "pred" in distributions and not extras_only:
            bounds = ((name, p) for name, p in _BOUNDS.items() if name in names)
            columns.update({name: distributions["pred"].quantile(p) for name, p in bounds})
            if "pred_class" in names:
                columns["pred_class"] = np.round(columns["pred"])
        for output, name, probability in self._quantiles:
            task.check()
            columns[output.name] = distributions[name].quantile(probability)
        if self.threshold is not None:
            columns[names[-1]] = distributions[self.variable].exceedance(self.threshold)
        return columns


def _with_errors(model: Model) -> list[tuple[Output, Output]]:
    """Pair each variable with its standard error, which follows it."""
    outputs = model.outputs()
    return [(v, e) for v, e in zip(outputs, outputs[1:]) if e.role == "error" and e.applies]


def requested(
    model: Model,
    quantiles: str | Sequence[Any] = (),
    threshold: float | None = None,
    variable: str = "",
    errors: str = "measurement",
) -> Model:
    """Apply QUANTILES, THRESHOLD, VARIABLE and ERRORS."""
    percentiles = _percentiles(quantiles.split(";") if isinstance(quantiles, str) else quantiles)
    if errors not in ERRORS:
        raise InputError(f"ERRORS must be one of {listed(ERRORS)}.")
    if variable and threshold is None:
        raise InputError("VARIABLE says what the THRESHOLD is for; give that too, or neither.")
    if not percentiles and threshold is None and errors == "measurement":
        return model
    if not _with_errors(model):
        raise InputError(
            "This model gives no standard errors, so it has no QUANTILES, THRESHOLD or ERRORS; "
            "leave them out, or use a Mixatlas model of numbers."
        )
    if threshold is not None:
        model, variable = picked(model, variable)
        check_threshold(model, threshold)
    extended: Any = Requested(model, percentiles, threshold, variable, errors == "surface")
    return extended


def _percentiles(items: Sequence[Any]) -> tuple[float, ...]:
    found = []
    for text in filter(None, (str(item).strip() for item in items)):
        number = read_number(text.rstrip("% "))
        if not number or number.below_limit or not 0.01 <= number.value <= 99.99:
            raise InputError(
                f"QUANTILES lists '{text}'; give percentages from 0.01 to 99.99, separated by "
                "semicolons, such as 5;50;95."
            )
        found.append(round(number.value, 2))
    if found and max(found) < 1 and not all("%" in str(item) for item in items):
        raise InputError(
            "QUANTILES are percentages, but these look like shares; write 5;50;95, or add a "
            "percent sign to each if they are meant."
        )
    if len(set(found)) > MOST_QUANTILES:
        raise InputError(f"QUANTILES lists {len(set(found))} and the limit is {MOST_QUANTILES}.")
    return tuple(dict.fromkeys(found))


def check_threshold(model: Model, threshold: float) -> None:
    """Refuse a THRESHOLD that cannot be one of the variable which was :func:`picked`."""
    if not math.isfinite(threshold):
        raise InputError("THRESHOLD must be a number.")
    if not isinstance(model, MixtureModel) or model.singled_out is None:
        return
    if model.scale.transform.compositional and not 0 < threshold < 1:
        raise InputError(
            f"Under TRANSFORM=clr, '{model.pollutants[model.singled_out]}' is predicted as a "
            "share, so THRESHOLD must be between 0 and 1; for a concentration, fit again with "
            "another transform."
        )


def picked(model: Model, variable: str) -> tuple[Model, str]:
    """Return a model that predicts the variable, and the name of its output."""
    if not isinstance(model, MixtureModel):
        own = getattr(model, "variable", None) or getattr(model, "target", "")
        if variable and find_name(variable, ["pred", own]) is None:
            raise InputError(f"VARIABLE is '{variable}', but the model predicts only '{own}'.")
        return model, "pred"
    names, count = [*model.components, *model.pollutants], len(model.components)
    position = find_name(variable, names) if variable else 0 if count == 1 else None
    if position is None and variable:
        position = find_name(variable, [name or c for name, c in zip(model.names, names)])
    if position is None:
        raise InputError(
            f"The model has several variables; set VARIABLE to one of {listed(names, 30)}."
        )
    if position < count:
        return model, names[position]
    shown = tuple(sorted({*model.shown, position - count}))
    model = replace(model, shown=shown, singled_out=position - count)
    return model, model.outputs()[2 * (count + shown.index(position - count))].name
