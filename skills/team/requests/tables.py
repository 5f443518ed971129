"""Which of several related tables a request is about."""

import re
from collections.abc import Sequence

from segmentry.skills.team.analysis.relating import noun_of
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.reshapes import JOINING
from segmentry.skills.words import singular, words


def table_for(request: str, given: Sheet, related: Sequence[Sheet]) -> Sheet:
    """The one that has most of the request's words, with the fewest joins.

    So each customer counts once in 'average age by region', however many orders they have.
    """
    if not related or _joins_for_itself(request):
        return given
    said, nouns = set(map(singular, words(request))), {noun_of(sheet.name) for sheet in related}

    def fit(sheet: Sheet) -> tuple[int, int, bool, int]:
        known = [t.raw for t in Phrase.about(request, sheet).tokens if t.column or t.levels]
        own = sum(len(words(raw)) for raw in known if singular(raw.lower()) not in nouns)
        is_subject = noun_of(sheet.name) in said or (sheet is given and not known)
        reached = _reached(sheet)
        return own, len(said & set(map(noun_of, reached))), is_subject, -len(reached)

    return max(related, key=fit)


def unreached(request: str, sheet: Sheet, related: Sequence[Sheet]) -> list[str]:
    """The tables whose rows the request names, and that the sheet does not look up."""
    if _joins_for_itself(request):
        return []
    phrase = Phrase.about(request, sheet)
    said = {singular(phrase[noun].raw.lower()) for noun in re.findall(r"#\d+", phrase.text)}
    apart = {other.name for other in related} - _reached(sheet)
    return sorted(name for name in apart if noun_of(name) in said)


def _reached(sheet: Sheet) -> set[str]:
    return {sheet.name, *(column.looked_up for column in sheet.columns if column.looked_up)}


def _joins_for_itself(request: str) -> bool:
    return bool(sql_in(request) or re.match(rf"({JOINING})\b", request, re.I))
