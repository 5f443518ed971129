"""Columns and their levels, in few enough words for a name."""

import re
from collections import Counter
from collections.abc import Iterator

from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.wording import called
from segmentry.skills.words import NEGATIONS, vocabulary, yes_or_no

MAX_SUBJECT = 4  # words, which leaves two for what is said of it
GRAMMAR = vocabulary(
    "a an the of to in on at for from by with and or how what which who when do does did is are "
    "was were be have has had you your i my me we our it this that would will much many very "
    "please about per"
)
# A short word in capitals may be a code too.
_CODE = re.compile(rf"^({names.CODE}|[A-Z]{{3,7}}\d*)$")
_UNITS = re.compile(r"\s+[(\[].*?[)\]]|[?:]|^q ?\d+\w?\W+")


class FeatureNames:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        columns = {feature.column for feature in plan.features if feature.column}
        plain = {c: _UNITS.sub("", called(plan.roles, c)).strip() or c for c in columns}
        uses = Counter(plain.values())  # brackets stay where only they tell two columns apart
        self.by_column = {c: called(plan.roles, c) if uses[s] > 1 else s for c, s in plain.items()}
        self.uses = Counter(word for s in self.by_column.values() for word in set(s.split()))

    def full(self, feature: Feature) -> str:
        return self.by_column[feature.column] if feature.column else feature.label

    def short(self, feature: Feature) -> str:
        return self.shortened(self.full(feature))

    def shortened(self, text: str, most: int = MAX_SUBJECT) -> str:
        """Keep a negation, the words that other columns lack, and then the last: English ends on
        its subject."""
        said = text.split()
        if len(said) <= most:
            return text
        places = [at for at, word in enumerate(said) if word.lower() not in GRAMMAR] or [0]
        places.sort(key=lambda at: (said[at] not in NEGATIONS, self.uses[said[at]] > 1, -at))
        return " ".join(said[at] for at in sorted(places[: min(most, MAX_SUBJECT - 1)]))

    def levels(self, feature: Feature) -> list[str]:
        """All of its column's, in the dictionary's words."""
        entry = self.plan.roles.dictionary.column(feature.column)
        return [*map(entry.words, self.plan.levels.get(feature.column or "") or entry.answers)]

    def words(self, feature: Feature) -> str:
        """Its own level, in the dictionary's words."""
        return self.plan.roles.dictionary.column(feature.column).words(feature.level or "")

    def codes(self) -> Iterator[tuple[str, str]]:
        """Each column whose name or level is no word, with that code."""
        for feature in (f for f in self.plan.features if f.column and not f.sql):
            column, level = str(feature.column), self.words(feature)
            if self.plan.roles.dictionary.column(column).label is None and _CODE.search(column):
                yield column, self.full(feature)
            is_level = feature.level and feature.statistic != "scale" and level == feature.level
            # One that is plainly a code gives away the column's others, which may look like words.
            is_coded = any(map(_CODE.search, [level, *self.levels(feature)]))
            if is_level and feature.statistic != "flag" and is_coded:
                yield column, level

    def level(self, feature: Feature, level: str | None = None) -> str:
        """A level that can stand alone: 'produce', but 'store 12' and 'non-promo'."""
        level = level or self.words(feature)
        answer = yes_or_no(level, self.levels(feature))
        if answer is not None:
            return "non-" * (not answer) + self.short(feature)
        if is_code(level):
            return f"{self.shortened(self.full(feature), 2)} {level}"
        return self.shortened(in_prose(level))


def is_code(level: str) -> bool:
    return len(level) < 2 or not re.search(r"[^\W\d_]{2}", level)


def in_prose(level: str) -> str:
    """Acronyms keep their capitals, as do names of several words; shouting does not."""
    said = level.replace("_", " ").split()
    if level.isupper() and any(len(word) > 3 for word in said):
        return " ".join(said).lower()
    if level == level.capitalize() and re.search("[ -]", level):
        return " ".join(said).lower()
    return re.sub(r"\b(Yes|No)\b", lambda word: word[0].lower(), " ".join(said))
