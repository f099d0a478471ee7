"""A block is some rows whose likelihood is worked out together, apart from other blocks'."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_matrix

from ...runtime.blas import cholesky, product
from ..coordinates import Coordinates
from ..kernels import Gradient, Kernel
from ..kernels.kernel import Backward, Combination
from ..kernels.pairs import Pairs, diagonal
from ..least_squares import inverse_of_upper, log_determinant_of
from ..process import Process
from .stretch import Stretch

_ROWS_PER_SITE = 1.5
"""From this many on average, it is quicker to work out a spatial kernel by site than by row."""


class Sums(NamedTuple):
    """All that a likelihood needs of rows with the covariance K and the columns M."""

    gram: np.ndarray
    """MᵀK⁻¹M."""
    log_determinant: float
    """log|K|."""


class Slopes(NamedTuple):
    """The slopes in each estimated parameter of the kernel, of the noise and of the stretch."""

    kernel: list[float]
    noise: list[float]
    stretch: list[float]


BlockBackward = Callable[[np.ndarray], Slopes]
"""Takes a matrix T, and returns the slopes of log|K| + trace(Tᵀ gram T)."""


class Block(Protocol):
    """What a likelihood asks of each of its blocks."""

    def __len__(self) -> int:
        """The number of rows whose density it holds."""

    def sums(self, process: Process, stretch: Stretch | None) -> Sums:
        """Return the block's part of the likelihood."""

    def differentiate(
        self, process: Process, stretch: Stretch | None
    ) -> tuple[Sums, BlockBackward]:
        """Return :meth:`sums`, and the way to their slopes."""


class StretchedPairs:
    """The pairs among some places under any stretch. Without one, their distances are kept."""

    def __init__(self, places: Coordinates) -> None:
        self._places = places.embedded()
        self._unstretched = Pairs.among(self._places)

    def under(self, stretch: Stretch | None) -> Pairs:
        """Return the pairs at the distances that a ``stretch`` gives them."""
        if stretch is None:
            return self._unstretched
        return self._unstretched.moved_to(stretch.apply(self._places.points))

    def gradient(self, stretch: Stretch | None, pairs: Pairs, of_kernel: Gradient) -> list[float]:
        """Return the slopes in the ``stretch``, from those of a kernel at ``pairs`` under it."""
        if stretch is None:
            return []
        return stretch.gradient(self._places.points, pairs.distance, of_kernel.ranges)


class DenseBlock:
    """Uses every pair of some ``rows``. ``places`` and ``columns`` have all monitors' rows."""

    def __init__(self, places: Coordinates, columns: np.ndarray, rows: np.ndarray) -> None:
        self._rows = rows
        self._columns = columns[rows]
        places = places.take(rows)
        self._pairs = StretchedPairs(places)
        _, first_rows, sites = np.unique(places.sites, return_index=True, return_inverse=True)
        self._sites = None
        if len(rows) >= _ROWS_PER_SITE * len(first_rows):
            self._sites = _Sites(StretchedPairs(places.take(first_rows)), sites)

    def __len__(self) -> int:
        return len(self._rows)

    def sums(self, process: Process, stretch: Stretch | None) -> Sums:
        """Return the block's part of the likelihood."""
        factor = cholesky(process.covariance_of_rows(self._pairs.under(stretch), self._rows))
        white = solve_triangular(factor, self._columns, lower=True, check_finite=False)
        return Sums(product(white.T, white), log_determinant_of(factor))

    def differentiate(
        self, process: Process, stretch: Stretch | None
    ) -> tuple[Sums, BlockBackward]:
        """Return :meth:`sums`, and the way to their slopes."""
        kernel = process.kernel
        pairs = self._pairs.under(stretch)
        # These are the pairs whose distances the kernel looks at.
        spatial = self._pairs
        spatial_pairs = pairs
        if self._sites is not None:
            spatial = self._sites.pairs
            spatial_pairs = spatial.under(stretch)
            kernel = _by_site(kernel, self._sites, spatial_pairs)

        covariance, kernel_backward = kernel.differentiate(pairs)
        factor = _factor_with_noise(covariance, process, self._rows)
        root = inverse_of_upper(factor.T)
        precision = product(root, root.T)
        solved = product(precision, self._columns)

        def backward(combinations: np.ndarray) -> Slopes:
            # The slope in any parameter is the sum of these weights times the slope of K.
            combined = product(solved, combinations)
            weights = precision - product(combined, combined.T)
            of_kernel = kernel_backward(weights)
            return Slopes(
                kernel=of_kernel.parameters,
                noise=process.noise.gradient(diagonal(weights)),
                stretch=spatial.gradient(stretch, spatial_pairs, of_kernel),
            )

        return Sums(product(self._columns.T, solved), log_determinant_of(factor)), backward


def _factor_with_noise(covariance: np.ndarray, process: Process, rows: np.ndarray) -> np.ndarray:
    """Return the Cholesky factor with the noise added, and leave ``covariance`` as it was."""
    variances = diagonal(covariance).copy()
    factor = cholesky(process.add_noise(covariance, rows))
    diagonal(covariance)[...] = variances
    return factor


class _Sites:
    """The sites of a block's rows. ``of_row`` numbers each row's."""

    def __init__(self, pairs: StretchedPairs, of_row: np.ndarray) -> None:
        self.pairs = pairs
        self._of_row = of_row
        self._members = csr_matrix((np.ones(len(of_row)), (of_row, np.arange(len(of_row)))))

    def spread(self, by_site: np.ndarray) -> np.ndarray:
        """Give each pair of rows the entry of their pair of sites."""
        return by_site.take(self._of_row, axis=1).take(self._of_row, axis=0)

    def gather(self, by_row: np.ndarray) -> np.ndarray:
        """Give each pair of sites the sum over their pairs of rows."""
        return np.asarray(self._members @ (self._members @ by_row).T).T


@dataclass(frozen=True)
class _KernelBySite(Kernel):
    """Stands in for a spatial kernel, and works it out once for each pair of sites."""

    kernel: Kernel
    sites: _Sites
    site_pairs: Pairs

    def differentiate(self, pairs: Pairs) -> tuple[np.ndarray, Backward]:
        covariance, backward = self.kernel.differentiate(self.site_pairs)
        return self.sites.spread(covariance), lambda weights: backward(self.sites.gather(weights))


def _by_site(kernel: Kernel, sites: _Sites, site_pairs: Pairs) -> Kernel:
    """Replace each spatial part of a kernel by its stand-in."""
    if kernel.spatial:
        return _KernelBySite(kernel, sites, site_pairs)
    if isinstance(kernel, Combination):
        left = _by_site(kernel.left, sites, site_pairs)
        right = _by_site(kernel.right, sites, site_pairs)
        return type(kernel)(left, right)
    return kernel
