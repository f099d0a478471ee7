"""The models that a user can ask for. Each is a kernel with priors, and a choice of blocks."""

from __future__ import annotations

from ...runtime.sizes import Effort
from ..anisotropy import Anisotropy
from ..fitting.given import NOTHING_GIVEN, Given
from ..kernels import KERNELS
from .automatic import Automatic
from .over_time import OverTime
from .plain import Plain
from .preset import Estimate, Preset, Training

__all__ = ["Automatic", "Estimate", "OverTime", "Plain", "Preset", "Training", "choose_preset"]


def choose_preset(
    covariance: str,
    effort: Effort,
    *,
    timed: bool,
    anisotropy: Anisotropy | None = None,
    given: Given = NOTHING_GIVEN,
) -> Preset:
    """Return the preset for a COVARIANCE, and for monitors that are ``timed`` or not."""
    family = None if covariance == "auto" else KERNELS[covariance]
    if timed:
        return OverTime(effort, anisotropy, family)
    if family is None:
        return Automatic(effort, anisotropy)
    return Plain(effort, anisotropy, family, given)
