"""The notes on missing values, and the one line that sums them up."""

from __future__ import annotations

from collections.abc import Sequence

_MOST_NAMED = 5


class MissingNote(str):
    """A sentence on the field or raster of this ``name``, which lacks so many ``values``."""

    name: str
    values: int

    @classmethod
    def of(cls, subject: str, name: str, values: int, rows: int) -> MissingNote:
        """Write it. The ``subject`` opens the sentence."""
        note = cls(f"{subject}: {values:,} of {rows:,} missing.")
        note.name = name
        note.values = values
        return note


def summed_up(notes: Sequence[str]) -> list[str]:
    """Return the ``notes``, with one line in place of several on missing values."""
    missing = [note for note in notes if isinstance(note, MissingNote)]
    if len(missing) < 2:
        return list(notes)
    missing.sort(key=lambda note: -note.values)
    named = ", ".join(f"{note.values:,} in '{note.name}'" for note in missing[:_MOST_NAMED])
    if rest := missing[_MOST_NAMED:]:
        named += f", and {sum(note.values for note in rest):,} in {len(rest):,} more"
    others = [note for note in notes if not isinstance(note, MissingNote)]
    return [f"Values are missing in {len(missing):,} variables: {named}.", *others]
