"""A model's words for a segment, and the typed claims that they make."""

import re
from typing import Literal

from pydantic import Field

from segmentry.skills.frozen import Frozen

Says = Literal[
    "high",
    "low",
    "higher",
    "lower",
    "highest",
    "lowest",
    "middle",
    "at_least",
    "at_most",
    "about",
    "times",
    "writes",
]


class Claim(Frozen):
    quote: str = Field(description="The words that make the claim.")
    evidence: list[str] = Field(max_length=8, description="Empty if nothing listed could show it.")
    says: Says
    figure: float | None = None
    members: float | None = Field(None, description="The share of them that it is said of.")


class Draft(Frozen):
    """An empty text stands for the rule's."""

    segment: int
    name: str
    tagline: str
    description: str
    action: str = ""
    # Both by text. Up to format 2 no claims were stored.
    cites: dict[str, list[str]] = {}  # noqa: RUF012
    claims: dict[str, list[Claim]] | None = None

    @property
    def statements(self) -> list[str]:
        """All that would be published as fact."""
        return [*filter(None, [self.name, self.tagline]), *sentences(self.description)]

    @property
    def texts(self) -> list[str]:
        return [*self.statements, *filter(None, [self.action])]

    def reworded(self, changes: dict[str, str]) -> "Draft":
        whole = {part: getattr(self, part) for part in ("name", "tagline", "action")}
        kept = (changes.get(text, text) for text in sentences(self.description))
        return self.but(
            **{part: changes.get(text, text) for part, text in whole.items()},
            description=" ".join(filter(None, kept)),
        )


def sentences(text: str) -> list[str]:
    return [*filter(None, re.split(r"(?<=[.!?])\s+", text.strip()))]
