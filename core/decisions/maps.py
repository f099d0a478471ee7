"""Equally likely maps of one variable, in the form of a model that has an output for each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.observations import Places
from ..geostat.draws import Draws
from ..models.protocol import Output, Prediction
from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task, slices
from .variable import Variable

MOST_DRAWS = 1000

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class SimulatedMaps:
    """Predicts ``draws`` of a ``variable``: new measurements, or without ``noise`` the surface."""

    variable: Variable
    draws: Draws
    noise: bool

    @classmethod
    def of(cls, variable: Variable, count: int, seed: int, *, noise: bool) -> SimulatedMaps:
        """Check DRAWS."""
        if not 1 <= count <= MOST_DRAWS:
            raise InputError(
                f"DRAWS is {count:,}, but must be from 1 to {MOST_DRAWS:,}; for more, run again "
                "with another SEED."
            )
        return cls(variable, Draws(count, seed), noise)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.variable.model, name)

    def outputs(self) -> tuple[Output, ...]:
        """List ``draw_1``, ``draw_2`` and so on."""
        count = self.draws.count
        label = f"Simulated {self.variable.output.subject}"
        return tuple(
            replace(self.variable.output, name=f"draw_{k}", label=f"{label}, draw {k} of {count}")
            for k in range(1, count + 1)
        )

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Draw at some places, which are doubted as their predictions are."""
        posterior, doubts = self.variable.at(places, task)
        maps = np.empty((self.draws.count, len(places.xy)), dtype=np.float32)
        for piece in slices(len(places.xy), _VALUES_AT_ONCE // self.draws.count):
            own = posterior.take(np.arange(piece.start, piece.stop))
            maps[:, piece] = own.sample(self.draws, noise=self.noise, task=task.worker())
        columns = {output.name: values for output, values in zip(self.outputs(), maps)}
        return Prediction(columns, {**self.variable.model.model_doubts(len(places.xy)), **doubts})
