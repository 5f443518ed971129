"""What features are called, in the dictionary's words where it has any."""

import re
from collections.abc import Collection

from segmentry.skills.reading import amounts
from segmentry.skills.reading.dictionary.entries import ColumnEntry, number_in
from segmentry.skills.reading.meaning.surveys import LONGEST_SCALE
from segmentry.skills.reading.orders import is_sitting, order_noun
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.table import Column
from segmentry.skills.reading.vocabulary import known
from segmentry.skills.segmentation.features.statistics import STATISTICS
from segmentry.skills.words import plural, singular, spoken, yes_or_no

SPEND, GIVING = "spend", "giving"


def is_money(roles: Roles) -> bool:
    return amounts.is_money(roles.value)


def value_noun(roles: Roles) -> str:
    """Customers spend and donors give. A patient's amount keeps its column's name."""
    if roles.worth:
        return called(roles, roles.worth)
    if label := roles.dictionary.column(roles.value_name).label:
        return label
    who = singular(roles.noun.split()[-1])
    if is_money(roles) and not roles.event and who not in known("not spenders"):
        return GIVING if who in known("givers") else SPEND
    return " times ".join(called(roles, column) for column in roles.value)


def called(roles: Roles, column: str) -> str:
    return roles.dictionary.column(column).label or spoken(column)


def label_of(
    roles: Roles,
    statistic: str,
    column: str | None,
    level: str | None,
    levels: Collection[str],
    period: str,
) -> str:
    """`levels` are all of the column's."""
    entry, value, order = (
        roles.dictionary.column(column),
        value_noun(roles),
        order_noun(roles.order or ""),
    )
    event = {SPEND: "purchase", GIVING: "gift"}.get(value, "event")
    if roles.order:
        is_line = column not in roles.per_order and not is_sitting(roles.order)
        event = "line" if is_line else order if column in roles.per_order else "event"
    event = roles.event or (event != order and roles.dictionary.table.row) or event
    is_value = column is not None and column == roles.value_name
    subject, said = value if is_value else called(roles, column or ""), entry.words(level or "")
    return _template(statistic, said, [*map(entry.words, levels)]).format(
        subject=subject,
        subjects=plural(subject.removesuffix(" id")),
        level=said,
        value=value,
        order=order,
        event=event,
        events=plural(event),
        period=period,
    )


def _template(statistic: str, level: str, levels: Collection[str]) -> str:
    """A statistic's label, in which no raw yes or no is left."""
    label, answer = STATISTICS[statistic].label, yes_or_no(level, levels)
    if statistic == "flag" and level != "1" and answer is not True:
        label, statistic = STATISTICS["is_level"].label, "is_level"
    if answer is not None and statistic != "has_choice":
        return re.sub(r"{subject}( is)? {level}", "{subject}" if answer else "no {subject}", label)
    if statistic == "is_level" and level.lower().startswith("no "):
        return f"no {re.sub('[{}]', '', level[3:])} ({{subject}})"
    return label


def answers_of(column: Column, entry: ColumnEntry) -> dict[float, str]:
    """The words of a scale's values. Where only its ends have any, the rest keep their number."""
    if not (isinstance(column.min, float) and isinstance(column.max, float)):
        ordered = entry.answers.values() if column.role == "scale" else ()
        return {float(place): said for place, said in enumerate(ordered, 1)}
    worded = {n: said for code, said in entry.answers.items() if (n := number_in(code)) is not None}
    if column.role == "number" or len(worded) < 2 or column.distinct > LONGEST_SCALE:
        return {}
    if column.min < min(worded) or column.max > max(worded):
        return {}
    run = range(int(column.min), int(column.max) + 1) if column.distinct > len(worded) else ()
    between = {float(n): str(n) for n in run[:LONGEST_SCALE]}
    return dict(sorted((between | worded).items()))
