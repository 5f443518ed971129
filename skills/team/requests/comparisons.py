"""The words for comparing, and the numbers and dates that are compared with."""

import re
from typing import Any

from segmentry.skills.reading.table import Column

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
NUMBER, DATE = r"-?\d[\d,.]*[k%]?", r"[12]\d{3}(?:Q[1-4]|(?:-\d\d){0,2})"
VALUE = rf"(?:{DATE}|{NUMBER}|zero|average|mean|median)"


def sign_of(words: str, of_time: bool = False) -> str:
    if of_time and words.lower().startswith(("older", "younger")):  # an older date is a smaller one
        return "<" if words.lower().startswith("older") else ">"
    return next(sign for sign, said in _COMPARISONS.items() if re.fullmatch(said, words, re.I))


def value_for(column: Column | None, word: str, is_share: bool = False) -> str | None:
    """The word as a question has it, if the column can be compared with it."""
    word = word.lower().replace(",", "").replace("zero", "0").replace("mean", "average")
    if column and column.type != "number":
        return word.upper() if column.type == "time" and re.fullmatch(DATE, word, re.I) else None
    if not (number := re.fullmatch(r"(-?\d+(?:\.\d+)?)([k%]?)", word)):
        return word if word in ("average", "median") else None
    is_share |= bool(column and isinstance(column.max, float) and column.max <= 1)
    return f"{float(number[1]) * {'k': 1000, '%': 0.01 if is_share else 1}.get(number[2], 1):.15g}"


def bounds(found: re.Match[str], column: Column | None, is_share: bool = False) -> list[Any]:
    """The fields of each test. There are none if a value does not fit the column."""
    parts, of_time = found.groupdict(), bool(column and column.type == "time")
    pairs = [(parts.get(f"op{n}"), [parts.get(f"value{n}")]) for n in ("", "2")]
    said = [(sign_of(op, of_time), words) for op, words in pairs if op]
    tests: list[Any] = [
        {
            "sign": "is" if sign in ("=", "!=") else sign,
            "values": [value_for(column, str(word), is_share) for word in words],
            "negated": bool(parts.get("not")) != (sign == "!="),
        }
        for sign, words in said or [("between", [parts["low"], parts["high"]])]
    ]
    fit = all(None not in test["values"] for test in tests)
    return tests if fit and not (parts.get("not") and tests[1:]) else []
