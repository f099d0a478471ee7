"""The one variable of a spatial model that a decision is about."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..data.doubts import Doubts
from ..data.observations import Places
from ..geostat.posterior import Posterior
from ..models.averaging import spatial
from ..models.protocol import Model, Output
from ..models.requests import picked
from ..models.spatial import SpatialModel
from ..runtime.task import SILENT, Task
from ..validation.verdict import Judgement, Verdict


class Estimate(NamedTuple):
    """A variable's ``posterior`` at some places, and the reasons to doubt it at each of them."""

    posterior: Posterior
    doubts: Doubts


@dataclass(frozen=True)
class Variable:
    """An ``output`` of a ``model``: what kriging predicts, a mixture's score, or a pollutant."""

    model: SpatialModel
    output: Output
    judgement: Judgement | None

    @classmethod
    def of(cls, model: Model, name: str = "") -> Variable:
        """Apply VARIABLE, which a model of several mixtures needs."""
        model, name = picked(spatial(model), name)
        (output,) = (output for output in model.outputs() if output.name == name)
        own = spatial(model)
        return cls(own, output, own.judgement_of(name))

    @property
    def verdict(self) -> Verdict:
        """Its own judgement, after any others that make all of the model's results unreliable."""
        own = [self.judgement] if self.judgement else []
        others = [j for j in self.model.verdict.judgements if j.why_unreliable and j not in own]
        return Verdict((*others, *own))

    def at(self, places: Places, task: Task = SILENT) -> Estimate:
        """Predict it. The doubts leave out those of the whole model."""
        each = self.model.posteriors(places, task)
        return Estimate(each[self.output.name], self.model.place_doubts(each.values()))
