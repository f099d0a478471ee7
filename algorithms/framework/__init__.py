"""What an algorithm is made of: its base class, its parameters and a run."""

from typing import TYPE_CHECKING, Any

from .base import Algorithm
from .parameters import Declare

if TYPE_CHECKING:
    from .run import Run
else:
    Run = Any  # Only for annotations: a real run needs NumPy, which QGIS's start-up must not load.

__all__ = ["Algorithm", "Declare", "Run"]
