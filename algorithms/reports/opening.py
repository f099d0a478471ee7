"""The few lines that a report opens with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Opening:
    """What a reader learns in ten seconds. Each line is a sentence or two, and may be empty.

    :param result: What was made or found.
    :param quality: Whether it can be trusted.
    :param weakness: Where it cannot.
    :param advice: What to do about that.
    :param details: The sentences behind those lines. They come after the map.
    """

    result: str = ""
    quality: str = ""
    weakness: str = ""
    advice: str = ""
    details: Sequence[str] = ()

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Each line that says something, after its label."""
        labelled = (
            ("Result", self.result),
            ("How good", self.quality),
            ("Weak spots", self.weakness),
            ("What to do", self.advice),
        )
        return [(label, text) for label, text in labelled if text]

    @property
    def rest(self) -> list[str]:
        """The details that no line has already given."""
        said = " ".join(text for _, text in self.lines)
        return [sentence for sentence in self.details if sentence not in said]
