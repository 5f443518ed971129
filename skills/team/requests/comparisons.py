"""The words for comparing, and SQL that compares a column with a number or a date."""

import re

import pandas as pd

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.sandbox import DATA

_COMPARISONS = {
    ">=": "at least|no less than|(?:greater|more) than or equal to|on or after|since|>=",
    "<=": "at most|no more than|less than or equal to|on or before|up to|until|<=",
    ">": "(?:more|greater|higher|larger|bigger|longer|later|older) than|above|over|exceed(?:s|ing)?"
    "|after|>",
    "<": "(?:less|fewer|lower|smaller|shorter|earlier|younger) than|below|under|before|<",
    "!=": "!=|<>",
    "=": "equals?(?: to)?|exactly|==?",
}
OP = "|".join(_COMPARISONS.values())
NUMBER, DATE = r"-?\d[\d,.]*[k%]?", r"[12]\d{3}(?:-\d\d){0,2}"
MIDDLE = "average|mean|median"


def sign_of(words: str, of_time: bool = False) -> str:
    if of_time and words.lower().startswith(("older", "younger")):  # an older date is a smaller one
        return "<" if words.lower().startswith("older") else ">"
    return next(sign for sign, said in _COMPARISONS.items() if re.fullmatch(said, words, re.I))


def bound(column: Column, sign: str, value: str) -> str | None:
    """A year or a month is a span: after 2023 means from the first of January 2024."""
    cell, value = sql.name(column.name), value.lower().replace(",", "")
    if column.type == "time":
        if not re.fullmatch(DATE, value):
            return None
        try:
            span = pd.Period(value)
        except ValueError:
            raise NotUnderstood(f"{value!r} is not a date. Write it as 2024-06-30.") from None
        start, end = (f"DATE '{period.start_time:%Y-%m-%d}'" for period in (span, span + 1))
        within = f"({cell} >= {start} AND {cell} < {end})"
        edges = {">": f">= {end}", ">=": f">= {start}", "<": f"< {start}", "<=": f"< {end}"}
        return f"{cell} {edges[sign]}" if sign in edges else "NOT " * (sign == "!=") + within
    if column.type != "number":
        return None
    if re.fullmatch(MIDDLE, value):
        function = "median" if value == "median" else "avg"
        return f"{cell} {sign} (SELECT {function}({cell}) FROM {DATA})"
    if not (number := re.fullmatch(r"(-?\d+(?:\.\d+)?|no)([k%]?)", value)):
        return None
    as_share = isinstance(column.max, float) and column.max <= 1
    scale = {"k": 1000, "%": 0.01 if as_share else 1}.get(number[2], 1)
    return f"{cell} {sign} {float(number[1].replace('no', '0')) * scale:.15g}"
