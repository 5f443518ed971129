"""Say in one sentence what a question computes."""

import calendar
from collections.abc import Collection

from segmentry.skills.team.analysis.derived import derived
from segmentry.skills.team.analysis.measures import Key, Measure
from segmentry.skills.team.analysis.question import (
    Comparison,
    GroupFilter,
    Occasions,
    Question,
    Selection,
    Test,
)
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import joined, sentence_case

_OF_NUMBERS = {"is": "", "<": "under", "<=": "at most", ">": "over", ">=": "at least"}
_OF_TIMES = {"is": "in", "<": "before", "<=": "in or before", ">": "after", ">=": "in or after"}
_AGGREGATES = {"min": "lowest", "max": "highest", "std": "standard deviation of"}


def sentence(question: Question, sheet: Sheet) -> str:
    times = [c.name for c in (*sheet.columns, *derived(sheet.columns)) if c.type == "time"]
    said = _figures(question, sheet) if question.measures else _listing(question)
    if change := question.change:
        sides = [f"where {_comparison(side, times)}" for side in change.sides]
        sides = sides or ["each period", "the next"]
        way = "decrease" if change.falling else "increase"
        said = f"the {way} in {said}, from {sides[0]} to {sides[1]}"
    if question.part:
        said = f"the percentage of {said} that comes from {_rows(question.part, times)}"
    if keys := [*question.groups, *question.within] * bool(question.measures):
        said += f", for each {_keys(keys)}"
    if question.share and not question.part:
        whole = f"its {_keys(question.within)}" if question.within else "the whole"
        said += f", with its percentage of {whole}"
    if question.rows:
        said += f", {'leaving out' if question.drop else 'out of' if question.part else 'from'} "
        said += _rows(question.rows, times)
    if question.sample is not None:
        said += f", in a random sample of {question.sample}"
    return sentence_case(said.replace("the rows, from the rows", "the rows")) + _order(question)


def _order(question: Question) -> str:
    limit, rank = question.limit, question.rank
    apart = f" in each {_keys(question.within)}" * bool(question.within)
    if rank is None:
        return "." if limit is None else f": the first {limit}{apart}."
    end = "highest" if rank.descending else "lowest"
    by = f"by {rank.by}, " if rank.by else ""
    return f": {by}{end} first." if limit is None else f": {by}the {limit} {end}{apart}."


def _listing(question: Question) -> str:
    if question.columns:
        return "the different values of " * question.distinct + joined(question.columns)
    return "the different rows" if question.distinct else "the rows"


def _figures(question: Question, sheet: Sheet) -> str:
    said = []
    for measure in question.measures:
        if question.grain and measure.aggregate != "distinct":
            how = _AGGREGATES.get(measure.aggregate, measure.aggregate).removesuffix(" of")
            own = _measure(measure.summed(sheet))
            said.append(f"the {how} of each {question.grain.label}'s {own}")
        else:
            said.append(f"the {_measure(measure)}")
    return joined(said)


def _keys(keys: list[Key]) -> str:
    return joined([key.label for key in keys])


def _measure(measure: Measure) -> str:
    aggregate = _AGGREGATES.get(measure.aggregate, measure.aggregate)
    if measure.column is None:
        return "number of rows"
    if measure.over:
        return f"{aggregate} {measure.column} divided by the {aggregate} {measure.over}"
    counts = {"count": "number of rows that have", "distinct": "number of different values of"}
    if aggregate in counts:
        return f"{counts[aggregate]} {measure.column}"
    return measure.label.replace(measure.aggregate, aggregate, 1)


def _rows(rows: Selection, times: Collection[str]) -> str:
    parts = [
        "either " * bool(choice.any_of[1:])
        + " or ".join(_comparison(one, times) for one in choice.any_of)
        for choice in rows.filters
    ]
    parts += map(_occasions, rows.occasions)
    parts += [_group_filter(one, times) for one in rows.group_filters]
    return f"the rows where {' and '.join(parts)}"


def _test(test: Test, signs: dict[str, str] = _OF_NUMBERS) -> str:
    values = [f"the {value}" if value in ("average", "median") else value for value in test.values]
    said = (" and " if test.sign == "between" else " or ").join(values)
    if test.sign in ("contains", "starts with", "ends with"):
        verb = "does not " + test.sign.replace("s ", " ").removesuffix("s")
        return f"{verb if test.negated else test.sign} {said}"
    words = ["is", "not" * test.negated, signs.get(test.sign, test.sign), said]
    return " ".join(filter(None, words))


def _comparison(test: Comparison, times: Collection[str]) -> str:
    if not test.part:
        return f"{test.column} {_test(test, _OF_TIMES if test.column in times else _OF_NUMBERS)}"
    names = {"month": calendar.month_name[:], "weekday": ["", *calendar.day_name]}
    spelled = {str(n): name for n, name in enumerate(names.get(test.part, []))}
    test = test.but(values=[spelled.get(value, value) for value in test.values])
    return f"the {test.part} of {test.column} {_test(test)}"


def _group_filter(test: GroupFilter, times: Collection[str]) -> str:
    among = " and ".join(_comparison(one, times) for one in test.among)
    article = {"is": "no", ">": "a"}.get(test.sign) if test.values == ["0"] else None
    if among and article and not (test.measure.column or test.negated):
        return f"the {_keys(test.per)} has {article} row in which {among}"
    figure = _measure(test.measure) + (f" where {among}" if among else "")
    return f"the {_keys(test.per)}'s {figure} {_test(test)}"


def _occasions(wanted: Occasions) -> str:
    which = "not the first" if wanted.which == "repeat" else f"the {wanted.which}"
    return f"the {wanted.order or wanted.time} is {which} of its {wanted.entity}, by {wanted.time}"
