"""Conditions on when a row happened."""

import re
from typing import Any

from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.meanings import calendar_parts, holds_years, main_times
from segmentry.skills.team.analysis.question import Comparison, Selection, passing
from segmentry.skills.team.requests.bounds import bounds
from segmentry.skills.team.requests.comparisons import DATE
from segmentry.skills.team.requests.grammar import Clause
from segmentry.skills.team.requests.grouping import only_time
from segmentry.skills.team.requests.lexicon import CALENDAR
from segmentry.skills.team.requests.phrase import Phrase

_IN_A_CYCLE = {"quarter": 4, "month": 12, "weekday": 7}


def names_years(phrase: Phrase, clause: Clause, column: Column | None = None) -> bool:
    """Whether the clause's numbers are years, of the table's dates and not of this column."""
    years = [int(year) for year in re.findall(r"(?<!\S)([12]\d{3})(?![\d.,k])", clause.text)]
    if not years or (column and holds_years(column)):
        return False
    if (op := (clause["op"] or clause["SINCE"]).lower()) in (
        "since",
        "until",
        "before",
        "after",
        "or later",
    ):
        return True
    times = (column for column in phrase.columns if column.type == "time")
    ends = [int(str(end)[:4]) for time in times for end in (time.min, time.max) if end]
    is_count = op or clause["COUNT"]
    return (
        bool(ends) and not is_count and min(ends) - 2 <= min(years) <= max(years) <= max(ends) + 2
    )


def _time(phrase: Phrase, clause: Clause) -> Column | None:
    """In 'ordered in 2016 but shipped in 2017', the first date is not the one that is named."""
    if not (main := main_times(phrase.columns)):
        return None
    if clause["TIMES"]:
        return phrase.column(clause["TIMES"])
    return only_time(phrase, main if re.search(r"bought (both )?$", clause.before) else None)


def dated(phrase: Phrase, clause: Clause) -> Selection | None:
    is_date = re.fullmatch(DATE, clause.all("value")[-1]) and clause["op"] not in (
        "or more",
        "or less",
    )
    if not (is_date and (time := _time(phrase, clause)) and (tests := bounds(clause, time))):
        return None
    return passing(Comparison(column=time.name, **tests[0]))


def during(phrase: Phrase, clause: Clause) -> Selection | None:
    if clause["LONE_DATE"] and not names_years(phrase, clause):
        return None
    said = clause.all("time") or [clause.text]
    units = [CALENDAR.get(word.lower(), (None, [word])) for word in said]
    (part, *others), values = {part for part, _ in units}, [v for _, own in units for v in own]
    if clause["THROUGH"]:
        if part is None or len(values) != 2:
            return None
        first, last, count = int(values[0]), int(values[1]), _IN_A_CYCLE[part]
        values = [str((first + n - 1) % count + 1) for n in range((last - first) % count + 1)]
    fields: Any = {"values": values, "negated": bool(clause["not"])}
    if not others and (time := _time(phrase, clause)):
        return passing(Comparison(column=time.name, part=part, **fields))  # type: ignore[arg-type]
    own = None if others else calendar_parts(phrase.columns).get(str(part))  # months, with no year
    return passing(Comparison(column=own.name, **fields)) if own and own.type == "number" else None
