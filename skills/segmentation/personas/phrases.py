"""The parts of a name, and how they are put together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from segmentry.skills.words import joined, sentence_case

MAX_WORDS = 6
# "New | frequent | weekend | wine | big spenders", and then a tail, by the word that links it:
# "with | low income", "who | chose email", "| favouring wine". A mark links to no noun: "tasty".
Slot = Literal["stage", "state", "habit", "taste", "head", "with", "who", "plain", "mark"]
_FRONT: tuple[Slot, ...] = ("stage", "state", "habit", "taste")


class Lead(StrEnum):
    """The leads that have a grammar of their own. Any other is plain text."""

    NO = "no"
    NOT = "not"
    SKIPPING = "skipping"
    MOSTLY = "mostly"


class Activity(StrEnum):
    """How often and how lately they come. Some of these follow from others."""

    ONE_TIME = "one-time"
    OCCASIONAL = "occasional"
    LESS_FREQUENT = "less frequent"
    MODERATE = "moderately active"
    REPEAT = "repeat"
    MORE_FREQUENT = "more frequent"
    FREQUENT = "frequent"
    VERY_FREQUENT = "very frequent"
    HIGH_VOLUME = "high-volume"
    NEW = "new"
    NEWER = "newer"
    LONG_STANDING = "long-standing"
    RECENT = "recently active"
    QUIET = "quiet"
    LAPSED = "lapsed"


@dataclass(frozen=True)
class NamePart:
    slot: Slot
    text: Activity | str
    clause: str  # the same, to follow "Most"
    lead: Lead | str = ""  # what tails can share: "high | income and savings"

    @property
    def activity(self) -> Activity | None:
        """A user's own level may be called "new" too, and is none."""
        return self.text if isinstance(self.text, Activity) else None

    @property
    def is_negative(self) -> bool:
        return isinstance(self.lead, Lead) and self.lead is not Lead.MOSTLY


def compose(phrases: Sequence[NamePart], noun: str) -> str | None:
    """The fullest wording that is short enough, and does not look numbered."""
    for name in _wordings(phrases, noun):
        if len(name.split()) <= MAX_WORDS and not name.rstrip(")")[-1:].isdigit():
            return "“" + sentence_case(name[1:]) if name[0] == "“" else sentence_case(name)
    return None


def _wordings(phrases: Sequence[NamePart], noun: str) -> Iterator[str]:
    front = [p.text for slot in _FRONT for p in phrases if p.slot == slot]
    head = [p.text for p in phrases if p.slot == "head"]
    tails: dict[tuple[str, str], list[str]] = {}
    for phrase in sorted(phrases, key=lambda p: p.is_negative):
        if phrase.slot not in (*_FRONT, "head"):
            tails.setdefault((phrase.slot, phrase.lead), []).append(phrase.text)
    said = [
        f"{lead} {' or '.join(texts) if lead in (Lead.NO, Lead.NOT) else joined(texts)}".strip()
        for (_, lead), texts in tails.items()
    ]
    terse = ", ".join([*front, *said])
    # "Channel 1, region 3", and "Recently active, repeat customers"
    front = [text + "," * (" " in text) for text in front[:-1]] + front[-1:]
    who, slots = " ".join([*front, *(head or [noun])]), {slot for slot, _ in tails}
    if not said:
        yield who
        return
    terse = ", ".join([who, *said]) if head else terse
    stands_alone = len(terse.split()) > 1
    if stands_alone and noun == "records":  # a noun that says nothing
        yield terse
    if slots == {"with"} and (len(said) == 1 or front or head):
        yield f"{who} with {' and '.join(said)}"
    elif len(said) == 1 and "mark" not in slots:
        yield f"{who} {'who ' * ('who' in slots)}{said[0]}"
    if front:
        yield ", ".join([who, *said])
    if stands_alone:
        yield terse
    yield ", ".join([*said, who]) if front else f"“{terse}” {noun}"
