"""Which columns and views of the data some words speak of."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import or_

from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import MAIN, Plan
from segmentry.skills.segmentation.features.statistics import (
    LIFE_CYCLE,
    MIX,
    TIMING,
    VALUE,
    VARIETY,
)
from segmentry.skills.segmentation.goal import Subjects
from segmentry.skills.segmentation.wishes.clauses import squashed
from segmentry.skills.words import singular, vocabulary, words

# Words that name a view, and so can ask for it or rule it out.
ASPECTS = {
    VALUE: vocabulary(
        "value revenue spend spending sale money rfm ltv clv frequency volume engagement worth"
    ),
    LIFE_CYCLE: vocabulary("lifecycle recency tenure"),
    TIMING: vocabulary("timing time hour rhythm daypart"),
    MIX: vocabulary("category product assortment taste preference interest basket mix"),
    VARIETY: vocabulary("variety diversity breadth"),
}
# Words of a purpose that one view serves best. "No lapsed customers" rules out no view.
HINTS = {
    VALUE: vocabulary(
        "valuable spender profit profitable vip loyal loyalty upsell frequent engaged whale heavy"
    ),
    LIFE_CYCLE: vocabulary(
        "churn churning lapse lapsing lapsed retention retain reactivate reactivation winback "
        "dormant inactive leaving onboarding newcomer risk"
    ),
    TIMING: vocabulary("weekend weekday morning evening night schedule scheduling staffing"),
    MIX: vocabulary("cross merchandising recommend recommendation"),
    VARIETY: vocabulary("explorer specialist"),
}
_DO = r"(?: (?:do|does|did))?(?: [^ ]+)?"
_ACT = r"(?:buy|purchase|order|shop|spend|pay|come|visit|use|watch|play|read|like|book)(?:s|ed)?"
# Questions that name a view, and the word that stands for each.
PHRASES = {
    rf"how (?:much|often|frequently)(?:{_DO} {_ACT})?": "value",
    rf"how (?:recently|long ago)(?:{_DO} (?:{_ACT}|bought|came))?": "recency",
    rf"(?:when|what time){_DO} {_ACT}|when$": "timing",
    r"times? of (?:the )?day|days? of (?:the )?week": "timing",
    rf"(?:what|which products?){_DO} (?:{_ACT}|bought)": "mix",
    r"win back": "winback",
}
# What a table's columns are called when they hold a theme.
COLUMN_WORDS = {
    VALUE: names.TOTALS | names.PRICES | vocabulary("purchase mnt order payment balance income"),
    LIFE_CYCLE: vocabulary("last since date dt joined"),
}
GOODS = vocabulary("category product item department aisle brand genre article sku")


class Glossary:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.columns = plan.columns
        self.named = {squashed(f.name): Subjects(features={f.name}) for f in plan.features}
        self.named |= {squashed(view): Subjects(views={view}) for view in plan.views}
        for column, entry in plan.roles.dictionary.columns.items():
            self.named[squashed(entry.label or "")] = Subjects(columns={column})
        for column in self.columns:
            for spelling in (re.sub(r"\(.*\)", "", column), column):
                self.named[squashed(spelling)] = Subjects(columns={column})
        for table in (name for name in plan.sources if name != MAIN):  # "ignore tickets"
            views = {f.view for f in plan.forming if f.source == table and not f.column}
            own = {f.column for f in plan.features if f.source == table and f.column}
            self.named[squashed(table)] = Subjects(views=views, columns=own)
        self.named.pop("", None)

    @staticmethod
    def plainly(said: list[str]) -> list[str]:
        text = " ".join(said)
        for phrase, word in PHRASES.items():
            text = re.sub(rf"\b(?:{phrase})\b", word, text)
        return text.split()

    def exactly(self, said: list[str], hints: bool) -> Subjects:
        """What the words name, if every one of them names something."""
        stems = {singular(word) for word in said}
        each = [self.named.get(squashed(word)) for word in said]
        if not all(each):  # "income" for "Annual Income"
            columns = {c for c in self.columns if stems <= {singular(w) for w in words(c)}}
            each = [Subjects(columns=columns)] if columns else [self._word(w, hints) for w in said]
        return union(each) if all(each) else Subjects()

    def loosely(self, said: list[str]) -> Subjects:
        """Whatever any of the words names or hints at. To reduce churn is not to cut on it."""
        columns = union(self.named.get(squashed(word)) for word in said)
        outcomes = Subjects(columns=set(filter(names.is_outcome, columns.columns)))
        hinted = union(self._themes(word, True) for word in said)
        return (columns | hinted) - outcomes

    def _word(self, word: str, hints: bool) -> Subjects:
        return self.named.get(squashed(word)) or self._themes(word, hints)

    def _themes(self, word: str, hints: bool) -> Subjects:
        stem = singular(word)
        return union(
            self._theme(t) for t in ASPECTS if stem in ASPECTS[t] or (hints and stem in HINTS[t])
        )

    def _theme(self, theme: str) -> Subjects:
        plan = self.plan
        if plan.roles.kind == "table":
            known = ASPECTS[theme] | HINTS[theme] | COLUMN_WORDS.get(theme, frozenset())
            plain = {str(f.column) for f in plan.forming if f.kind != "flag"}
            return Subjects(columns={name for name in plain if names.mentions(name, known)})
        if theme == MIX:
            logs = [plan.roles, *(s.roles for s in plan.sources.values() if s.roles)]
            categories = {name for roles in logs for name in roles.categories}
            goods = {name for name in categories if names.mentions(name, GOODS)}
            return Subjects(columns=goods or categories)
        return Subjects(views={theme} & set(plan.views))


def union(parts: Iterable[Subjects | None]) -> Subjects:
    return reduce(or_, filter(None, parts), Subjects())
