"""Tell the user where many monitors have made a fit approximate."""

from __future__ import annotations

from ..geostat.surface import Surface
from ..runtime import sizes


def approximation_notes(surface: Surface, *, automatic: bool) -> list[str]:
    """Return a sentence for the likelihood and one for the predictions, if either is not exact."""
    network = surface.network
    if network.timeline is not None:
        return []
    notes = []
    monitors = len(network)
    if automatic and monitors > sizes.BLOCK * sizes.FINAL.blocks:
        notes.append(f"With {monitors:,} samples, the likelihood is of a sample of blocks.")
    if not automatic and monitors > sizes.FINAL.size.exact:
        notes.append(f"With {monitors:,} samples, the likelihood is by nearest neighbours.")
    if surface.solving.neighbours:
        notes.append(f"Each prediction uses its {surface.solving.neighbours} nearest samples.")
    elif surface.solving.is_patched(network):
        notes.append("Predictions blend overlapping patches of a few hundred samples.")
    return notes
