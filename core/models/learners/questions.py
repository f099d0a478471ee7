"""What another library's file does not say about how that library would predict."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

CellsOf = Callable[[str], Sequence[Any]]
"""Gives the cells of a feature's field, by the feature's name."""


@dataclass(frozen=True, eq=False)
class Question:
    """A model refuses to predict rows for which one of its questions ``matters(model, values)``.

    Each of the ``answers`` turns the model into one reading of the file. With ``cells_settle``, a
    wrong reading shows in the cells, so that no predictions of the user's are needed.
    """

    cause: str
    remedy: str
    matters: Callable[[Any, np.ndarray], bool]
    answers: Mapping[str, Callable[[Any, CellsOf], Any]]
    cells_settle: bool = False

    @property
    def message(self) -> str:
        return (
            f"The model file cannot tell how its library would predict: {self.cause}. Name a field "
            f"of your own predictions as CHECK_FIELD, or {self.remedy}."
        )
