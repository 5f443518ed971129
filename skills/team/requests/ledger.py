"""The conditions that have been read from a request, and how they combine."""

import re

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.team.analysis.question import Comparison, Filter, Selection
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import CONDITION, LEVEL, NOUN

_LINK = r"(?: (?:who|that|whose|where|with|have|has|are|is|in|from|on|also))*"
_MIXED = "The filter mixes 'and' with 'or'. Ask in two steps, or in SQL."


class Ledger:
    def __init__(self, phrase: Phrase) -> None:
        self.phrase, self.conditions = phrase, list[Selection]()

    def take(self, first_only: bool = False) -> Selection:
        """The conditions as one. A mix of 'and' and 'or' has two readings, and is refused."""
        whole = Selection()
        run = rf"{CONDITION}(?:(?: {NOUN})? (?:, )?(?:and|or|but|,){_LINK} {CONDITION})*"
        pair = rf"{CONDITION}(?: {NOUN})?{_LINK} {CONDITION}"
        if self.phrase.has(rf"{pair} or{_LINK} {pair}"):
            raise NotUnderstood(_MIXED)
        for found in self.phrase.take_all(run):
            members = sum((self[symbol] for symbol in re.findall(CONDITION, found[0])), Selection())
            joints = set(re.findall(r"\b(?:and|or|but)\b", found[0].lower()))
            is_plain = len(members.filters) == found[0].count("?") and not members.group_filters
            if "or" in joints and (len(joints) > 1 or not is_plain):
                raise NotUnderstood(_MIXED)
            either = [one for choice in members.filters for one in choice.any_of]
            whole += Selection(filters=[Filter(any_of=either)]) if "or" in joints else members
            if first_only:
                break
        return whole

    def __getitem__(self, symbol: str) -> Selection:
        return self.conditions[int(symbol[1:])]

    def dates(self, symbol: str) -> list[Comparison]:
        """A condition's comparisons, if it is about time alone."""
        tests = [one for choice in self[symbol].filters for one in choice.any_of]
        times = {column.name for column in self.phrase.columns if column.type == "time"}
        return tests if len(tests) == 1 and tests[0].column in times else []

    def levels(self, text: str, named: str | None = None) -> Comparison | None:
        tokens = [self.phrase[symbol] for symbol in re.findall(LEVEL, text)]
        owners = set.intersection(*({column.name for column, _ in t.levels} for t in tokens))
        owners &= {self.phrase.column(named).name} if named else owners
        if len(owners) > 1:
            raise NotUnderstood(
                f"{tokens[0].raw!r} is a value of {listing(sorted(owners))}. Say which, as in: "
                f"where {min(owners)} is {tokens[0].raw}."
            )
        values = [level for t in tokens for column, level in t.levels if column.name in owners]
        return Comparison(column=owners.pop(), values=values) if values else None
