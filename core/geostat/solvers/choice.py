"""Choose the solver for a system: exact where that is affordable, and else approximate."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...runtime import sizes
from ...runtime.errors import InputError
from ...runtime.task import SILENT, Task
from ..network import Network
from .exact import ExactKriging
from .local import LocalKriging
from .patched import PatchedKriging, smoother_for
from .solver import KrigingSystem, Solver
from .trend_only import TrendOnly

MOST_NEIGHBOURS = 300

_MOST_SMOOTHER_CELLS = 600_000_000
"""Of all smoothers that are in memory at once: about 5 GB."""


@dataclass(frozen=True)
class Solving:
    """How the predictions of one period are solved. Over time, the smoother needs no choices.

    :param neighbours: Each prediction uses so many monitors. Without it, all or their patches.
    :param patches: Asks for patches even with few monitors, to save memory.
    :param trend_terms: Of the likelihood that gives neighbours and patches their slopes.
    """

    neighbours: int | None = None
    patches: bool = False
    trend_terms: int = sizes.TREND_TERMS

    def solve(self, system: KrigingSystem, task: Task = SILENT, cache_share: float = 1) -> Solver:
        """Return the solver. Patches may keep ``cache_share`` of what a model can."""
        if not system.process.has_structure:
            return TrendOnly(system)
        if system.network.timeline is not None and system.process.components.separable:
            return smoother_for(system, int(cache_share * sizes.SMOOTHED_CELLS), task)
        if self.neighbours is not None:
            return LocalKriging(system, self.neighbours, self.trend_terms)
        if self.patches or len(system.network) > sizes.EXACT_KRIGING:
            return PatchedKriging(system, int(cache_share * sizes.SOLVED_CELLS), self.trend_terms)
        return ExactKriging(system)

    def is_patched(self, network: Network) -> bool:
        """Say whether predictions from these monitors are blended from patches."""
        if network.timeline is not None:
            return network.site_count > sizes.SMOOTHED_SITES
        return self.neighbours is None and (self.patches or len(network) > sizes.EXACT_KRIGING)

    def for_tuning(self, network: Network) -> Solving:
        """Return a way that is quick enough to krige hundreds of candidates."""
        if len(network) <= sizes.GRID.exact:
            return self
        return replace(self, neighbours=sizes.TUNING_NEIGHBOURS, trend_terms=sizes.GRID.terms)

    def for_leaving_out(self, network: Network, exact: int = sizes.EXACT_KRIGING) -> Solving:
        """Return a quick way to predict monitors from the others, of which few are ``exact``."""
        if network.timeline is not None or len(network) <= exact:
            return self
        most = sizes.TUNING_NEIGHBOURS
        return replace(self, neighbours=min(self.neighbours or most, most))

    def for_fold(self, network: Network) -> Solving:
        """Return a way for the few, scattered monitors that a fold has to predict."""
        if self.neighbours is None and len(network) > sizes.PATCHED_FOLDS:
            return replace(self, neighbours=sizes.NEIGHBOURS)
        return self


ALL_MONITORS = Solving()


def choose_neighbours(monitors: int, asked: int | None) -> int | None:
    """Check NEIGHBORS for so many ``monitors``. Return ``None`` if it comes to all of them."""
    if not asked or monitors <= min(asked, sizes.EXACT_KRIGING):
        return None
    if asked > MOST_NEIGHBOURS:
        raise InputError(
            f"NEIGHBORS can be at most {MOST_NEIGHBOURS}; leave it empty to use all samples, up "
            f"to {sizes.EXACT_KRIGING:,} of them."
        )
    return asked


def check_memory(network: Network, surfaces: int) -> None:
    """Refuse to solve more ``surfaces`` over time than fit in memory together."""
    if network.timeline is None or network.site_count > sizes.SMOOTHED_SITES:
        return
    most = _MOST_SMOOTHER_CELLS // (3 * len(network.timeline) * network.site_count**2)
    if surfaces > most:
        raise InputError(
            f"With so many sites and periods, at most {most} surfaces fit in memory, not "
            f"{surfaces}; ask for one pollutant by VARIABLE and THRESHOLD, or fit fewer mixtures "
            "or longer periods."
        )
