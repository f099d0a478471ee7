"""Random fields as sums of waves (Shinozuka 1971), which can be read at any place in any order.

A grid, scattered addresses and the globe are then all served alike, and a raster can be drawn
block by block. Waves run through three dimensions, of which a planar map is one slice.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...runtime.blas import product
from ...runtime.task import slices
from ..coordinates import Coordinates
from ..kernels import Autoregressive, Field
from ..network import Network
from .series import frequencies_in_time

_WAVES = 1024
"""So many give a variogram to about 3% at any one lag."""

_LONGEST = 2.0**-12
_SHORTEST = 2.0**22
"""Frequencies times the range. Under a millionth of any family's variance lies outside these."""

_TABLE_STEPS = 4000

_EVENNESS = 1 / 3
"""Waves are shared out by this power of the variance, so that fine detail gets enough of them."""

_SPIRAL = 1.324717957244746 ** -np.array([1.0, 2.0])
"""Steps that cover a square most evenly: the powers of the plastic number."""

_PLACES_AT_ONCE = 64


class Waves:
    """Some ``draws`` of a sum of ``fields``, which change over time with any ``fading``.

    The draws have the same waves, and differ in their phases.
    """

    def __init__(
        self,
        fields: Sequence[Field],
        fading: Autoregressive | None,
        network: Network,
        draws: int,
        rng: np.random.Generator,
    ) -> None:
        spacing = network.diameter / np.sqrt(network.site_count)
        frequencies, variances = _share_out(fields, spacing, rng)
        in_space = (_directions(rng) * frequencies)[: network.points.shape[1]]
        in_time = np.zeros(_WAVES)
        if fading is not None:
            chances = (rng.permutation(_WAVES) + rng.random(_WAVES)) / _WAVES
            in_time = frequencies_in_time(fading, chances)
        self._turns = np.vstack([in_space, in_time]) / (2 * np.pi)
        self._origin = network.points[0]

        phases = rng.uniform(0, 2 * np.pi, (_WAVES, draws))
        amplitudes = np.sqrt(2 * variances)[:, None]
        self._of_cosines = (amplitudes * np.cos(phases)).astype(np.float32)
        self._of_sines = (amplitudes * np.sin(phases)).astype(np.float32)

    def at(self, places: Coordinates) -> np.ndarray:
        """Return (places, draws)."""
        points = np.column_stack([places.points - self._origin, places.time])
        values = np.empty((len(points), self._of_sines.shape[1]), dtype=np.float32)
        for rows in slices(len(points), _PLACES_AT_ONCE):
            turns = product(points[rows], self._turns)
            # Without its whole turns, an angle is exact enough in single precision, which is quick.
            turns -= np.rint(turns)
            angles = turns.astype(np.float32)
            angles *= np.float32(2 * np.pi)
            values[rows] = product(np.cos(angles), self._of_cosines)
            values[rows] += product(np.sin(angles), self._of_sines)
        return values


def _share_out(
    fields: Sequence[Field], spacing: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the spectrum into a band for each wave. Return a frequency in each, and its variance."""
    ranges = [field.range for field in fields]
    edges = np.geomspace(_LONGEST / max(ranges), _SHORTEST / min(ranges), _TABLE_STEPS + 1)
    middles = np.sqrt(edges[:-1] * edges[1:])
    variances = np.zeros(_TABLE_STEPS)
    for field in fields:
        in_shell = field.spectrum(middles) * (middles * field.range) ** 3
        variances += field.variance * in_shell / in_shell.sum()

    # Kriging leaves little error from waves that are far longer than the monitors' spacing.
    missed = 1 / (1 + (middles * spacing) ** -4.0)
    deserved = np.append(0, np.cumsum((variances * missed) ** _EVENNESS))
    below = np.append(0, np.cumsum(variances))
    bands = np.interp(np.linspace(0, deserved[-1], _WAVES + 1), deserved, below)
    widths = np.diff(bands)
    frequencies = np.interp(bands[:-1] + widths * rng.random(_WAVES), below, edges)
    return frequencies, widths


def _directions(rng: np.random.Generator) -> np.ndarray:
    """Return (3, waves) of unit vectors. Those of any few neighbouring bands are spread evenly."""
    height, turn = ((rng.random(2) + np.arange(_WAVES)[:, None] * _SPIRAL) % 1).T
    across = np.sqrt(1 - height**2)
    return np.array([across * np.cos(2 * np.pi * turn), across * np.sin(2 * np.pi * turn), height])
