"""The bounds that a clause sets, as a question has them."""

import re
from typing import Any

from segmentry.skills.reading.table import Column
from segmentry.skills.team.requests.comparisons import DATE, sign_of
from segmentry.skills.team.requests.grammar import Clause

_THOUSANDS = r"(?<![a-z])(?:k|thousands?)(?![a-z])|(?<!\d)000s?(?!\d)"  # as in Income (k$)
_VALUES = {"zero": "0", "one": "1", "mean": "average"}


def value_for(column: Column | None, word: str, is_share: bool = False) -> str | None:
    """The word as a question has it, if the column can be compared with it."""
    word = _VALUES.get(word.lower(), word.lower().replace(",", ""))
    if column and column.type != "number":
        return word.upper() if column.type == "time" and re.fullmatch(DATE, word, re.I) else None
    if not (number := re.fullmatch(r"(-?\d+(?:\.\d+)?)([k%]?)", word)):
        return word if word in ("average", "median") else None
    is_share |= bool(column and isinstance(column.max, float) and column.max <= 1)
    in_thousands = column and re.search(_THOUSANDS, f"{column.name} {column.entry.unit}", re.I)
    k = 1 if in_thousands else 1000
    return f"{float(number[1]) * {'k': k, '%': 0.01 if is_share else 1}.get(number[2], 1):.15g}"


def said_bounds(clause: Clause, of_time: bool = False) -> list[tuple[str, list[str]]]:
    """Each sign, with the words that it compares with."""
    values = [_VALUES.get(word.lower(), word) for word in clause.all("value")] or ["0"]
    if ops := clause.all("op") or clause.all("SINCE"):
        return [(sign_of(op, of_time), [value]) for op, value in zip(ops, values, strict=True)]
    sign = {"negative": "<", "positive": ">"}.get(clause["SIGN"].lower(), "=")
    return [("between" if values[1:] else sign, values)]


def bounds(clause: Clause, column: Column | None, is_share: bool = False) -> list[Any]:
    """The fields of each test. There are none if a value does not fit the column."""
    tests: list[Any] = [
        {
            "sign": "is" if sign in ("=", "!=") else sign,
            "values": [value_for(column, word, is_share) for word in words],
            "negated": bool(clause["not"]) != (sign == "!="),
        }
        for sign, words in said_bounds(clause, bool(column and column.type == "time"))
    ]
    fit = all(None not in test["values"] for test in tests)
    return tests if fit and not (clause["not"] and tests[1:]) else []
