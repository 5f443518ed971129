"""Which column some words mean, where they do not spell its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.derived import Derived
from segmentry.skills.team.requests import lexicon
from segmentry.skills.words import singular, vocabulary

LINKS = vocabulary("of at on in per")  # inside a name, as in "kids at home"
MAX_RUN = 4
_RATIO = re.compile("per(?:cap(?:ita)?)?")
_MONEY = (names.TOTALS - {"total", "paid"}) | {"spending", "money"}
_KINS = (_MONEY, names.QUANTITIES | {"item"}, *lexicon.SYNONYMS)


def is_spending(word: str) -> bool:
    return singular(word.lower()) in _MONEY


def _forms(word: str, endings: str = "er|ing") -> set[str]:
    noun = singular(word.lower())
    stem = re.sub(f"(?<=....)({endings})$", "", noun)  # spend, spender, spending
    return {noun, stem} | ({stem[:-1], stem + "e", stem + "y"} if "ed" in endings else set())


def _abbreviates(part: str, word: str) -> bool:
    """As pop does population, and cmp campaign. A word of its own, such as age, does not."""
    if not 3 <= len(part) <= min(5, len(word) - 3) or part in lexicon.WHOLE_WORDS:
        return False
    is_skeleton = not re.search("[aeiou]", part[1:]) and re.match(".*".join(part), word)
    return word.startswith(part) or bool(is_skeleton)


@dataclass(frozen=True)
class Namer:
    columns: Sequence[Column]

    @cached_property
    def _parts(self) -> list[tuple[Column, set[str]]]:
        """The words of each name and label. Kidhome beside Teenhome is a kid and a home."""
        own = [
            (column, set(names.nouns(f"{column.name} {column.entry.label or ''}")))
            for column in self.columns
            if not (isinstance(column, Derived) and column.units)
        ]
        every = {part for _, parts in own for part in parts if len(part) > 6}
        for _, parts in own:
            for part, other in ((part, other) for part in parts & every for other in every):
                ending = next(part[n:] for n in range(len(part) + 1) if other.endswith(part[n:]))
                if 4 <= len(ending) <= len(part) - 3:
                    parts.update((part.removesuffix(ending), ending))
        return own

    def partly(self, word: str, endings: str = "er|ing") -> list[Column]:
        forms = _forms(word, endings)
        found = [(c, parts) for c, parts in self._parts if len(word) > 1 and forms & parts]
        # GDP is not GDP per capita.
        return [
            c for c, parts in found if not any(_RATIO.fullmatch(part) for part in parts - forms)
        ]

    def by_sense(self, word: str) -> list[Column]:
        if singular(word.lower()) in ("person", "inhabitant", "resident"):
            has_ids = any(column.type == "id" for column in self.columns)  # a row may be a person
            whole = (c for c, own in self._parts if own in ({"pop"}, {"population"}))
            return [] if has_ids else list(whole)
        same = next((kin - {"item"} for kin in _KINS if _forms(word) & kin), frozenset())
        found = [column for column, parts in self._parts if parts & same and column.distinct != 1]
        if not found and singular(word.lower()) == "signup":  # as Dt_Customer is
            dated = ((column, own) for column, own in self._parts if column.type == "time")
            return [c for c, own in dated if own & (names.BEGINNINGS | names.PEOPLE)]
        return [column for column in found if not isinstance(column, Derived)] or found

    def loosely(self, word: str) -> list[Column]:
        """By a verb, as in "priced under 5", or by the word that a name abbreviates."""
        numbers = [c for c in self.partly(word, "ed") if c.type == "number" and not c.yes]
        noun = singular(word.lower())
        whole = ((column, own) for column, own in self._parts if len(own) == 1)
        return numbers or [column for column, (own,) in whole if _abbreviates(own, noun)]

    def run(self, said: Sequence[str]) -> tuple[int, Column] | None:
        """The one column that the first two or more words all name, and how many they are."""
        for length in range(min(MAX_RUN, len(said)), 1, -1):
            run = [word.lower() for word in said[:length]]
            if run[-1] not in LINKS and all(map(str.isalnum, run)):
                found = [column for column, parts in self._parts if _covers(parts, run)]
                if len(found) == 1:
                    return length, found[0]
        return None


def _covers(parts: set[str], run: list[str]) -> bool:
    """Whether each word has a part of its own. "Per capita" may be percap."""
    if not run:
        return True
    word, *rest = run
    forms = _forms(word, "er|ing|ed|ly")
    own = (part for part in parts if part in forms or _abbreviates(part, singular(word)))
    if any(_covers(parts - {part}, rest) for part in own):
        return True
    both = (p for p in parts if rest and len(p) > len(word) + 2 and (word + rest[0]).startswith(p))
    if any(_covers(parts - {part}, rest[1:]) for part in both):
        return True
    return word in LINKS - {"per"} and _covers(parts, rest)
