"""A model's predictions with each feature's contribution, in the form of a model's own outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from ...data.observations import Places
from ...models.learners.model import LearnedModel
from ...models.protocol import Model, Output, Prediction
from ...models.spatial import SpatialModel
from ...runtime.task import SILENT, Task
from ..groups import resolve_groups
from .methods import Background, LearnedShares, SpatialShares

_SCALES = {"logistic": "Log-odds", "exp": "Logarithm", "softmax": "Score"}


class Explainer:
    """``pred`` is ``base`` plus every ``c_``. Where that is a margin, ``response`` is the rest."""

    def __init__(
        self,
        model: Model,
        background: Background,
        groups: Mapping[str, Sequence[str]] | None = None,
        task: Task = SILENT,
    ) -> None:
        self.model = model
        self._shares = (
            LearnedShares(model, background, task)
            if isinstance(model, LearnedModel)
            else SpatialShares(cast(SpatialModel, model))
        )
        names = getattr(self._shares, "names", [feature.name for feature in model.features])
        self._players = resolve_groups(names, (), groups or {})
        self._classes = classes if len(classes := getattr(model, "classes", ())) > 2 else ()
        self._scale = _SCALES.get(getattr(model, "link", ""))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    @property
    def _explained(self) -> Output:
        if self._classes:
            return Output("pred", "Probability of the likeliest class", "value")
        values = [output for output in self.model.outputs() if output.role in ("value", "score")]
        return values[getattr(self.model, "explained", 0)]

    @property
    def summary(self) -> str:
        scale = (
            f" They add up to the {self._scale.lower()}, in pred; response holds the prediction "
            "itself."
            if self._scale
            else ""
        )
        return (
            f"The contributions are Shapley values, {self._shares.method}, against "
            f"{self._shares.against}.{scale}"
        )

    def outputs(self) -> tuple[Output, ...]:
        label, names = self._explained.label, tuple(self._players)
        total = f"{self._scale}: {label}" if self._scale else label
        units = "" if self._scale else self._explained.units
        return (
            Output("pred", total, "value", units=units),
            Output("base", "The same without any feature", "bound", units=units),
            *(
                Output(f"c_{name}", f"Contribution of {name}", "score", units=units)
                for name in names
            ),
            Output("top", "Largest contribution", "class", names),
            Output("top_value", "Its size and sign", "bound", units=units),
            *[Output("response", label, "value", units=self._explained.units)] * bool(self._scale),
            *[Output("pred_class", "Likeliest class", "class", self._classes)]
            * bool(self._classes),
            *(output for output in self.model.outputs() if output.role == "distance"),
        )

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        more: list[np.ndarray] = []
        unchecked = None
        players = list(self._players.values())
        if isinstance(self._shares, SpatialShares):
            spatial = cast(SpatialModel, self.model)
            why = spatial.verdict.why_unreliable(spatial.explained)
            doubts = {
                **({why: np.ones(len(places.xy), bool)} if why else {}),
                **spatial.local_doubts(places),
            }
            predicted, base, parts = self._shares.of(places, players, task)
        else:
            learned = cast(LearnedModel, self.model)
            margins = learned.margins(places.values, task)
            predicted, base, parts = self._shares.of(places, margins, players, task)
            own = learned.prediction(places.values, margins)
            doubts, found = own.doubts, list(own.columns.values())
            response = (
                np.max(found[1 : 1 + len(self._classes)], axis=0) if self._classes else found[0]
            )
            more = [response] * bool(self._scale) + [found[0]] * bool(self._classes)
            more.append(own.columns["dissimilarity"])
            unchecked = own.unchecked
        # What rounding leaves over is spread by size, so that a contribution of 0 stays so.
        sizes, left = np.abs(parts), predicted - base - parts.sum(axis=1)
        parts = parts + sizes * (left / np.maximum(sizes.sum(axis=1), 1e-300))[:, None]
        top = np.nan_to_num(sizes).argmax(axis=1)
        largest = parts[np.arange(len(top)), top]
        columns = [predicted, base + 0 * predicted, *parts.T]
        columns += [np.where(np.abs(largest) > 0, top, np.nan), largest, *more]
        by_name = {output.name: column for output, column in zip(self.outputs(), columns)}
        return Prediction(by_name, doubts, unchecked=unchecked)
