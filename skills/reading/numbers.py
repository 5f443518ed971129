"""Numbers as people write them: decimal commas, grouping, currency, percent, (negatives)."""

import re
from collections import Counter

from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import DecimalMark

# The patterns serve both Python, on a sample, and DuckDB, on the whole column.
CURRENCIES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|CZK|HUF|RUB|KRW|SGD|"
    "HKD|TRY|AED"
)
DECORATION = rf"{CURRENCIES}|(?:US|CA|AU|NZ|HK|R|C|A)?\$|Rs\.?|kr\.?|zł|Kč|[€£¥￥₹₩₽₺₪₫%()+−–-]"
CURRENCY = rf"{CURRENCIES}|[$€£¥₹₩₽₺₪₫]"
SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "₹": "INR"}
_GAPS = " '’\u00a0\u202f\u2009"


def _body(decimal: str, group: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2}})*(?:[{group}{_GAPS}][0-9]{{3}})+"
    return rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"


_AROUND = rf"(?:{DECORATION}|[{_GAPS}])*"
PATTERNS: dict[DecimalMark, str] = {
    "point": rf"{_AROUND}((?:{_body('.', ',')})(?:[eE][-+]?[0-9]+)?){_AROUND}",
    "comma": rf"{_AROUND}((?:{_body(',', '.')})(?:[eE][-+]?[0-9]+)?){_AROUND}",
}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in PATTERNS.items()}
PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Digits that are a code: a leading zero, or more of them than a double holds.
CODE = r"0[0-9]+|-?[0-9]{16,}"
_CODE = re.compile(CODE)
_GROUP_OR_DECIMAL = re.compile(r"[0-9][.,][0-9]")


def is_code(cell: str) -> bool:
    return _CODE.fullmatch(cell) is not None


def evidence(cells: Counter[str]) -> Counter[str]:
    """Count the cells that only 'point' reads, only 'comma', 'both' alike, or 'either' unalike."""
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        marks = [mark for mark, pattern in _COMPILED.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            counts[marks[0]] += count
        elif marks:
            counts["either" if _GROUP_OR_DECIMAL.search(cell) else "both"] += count
    return counts


def plain_sql(cell: str) -> str:
    """The quick reading, for columns that DuckDB's own cast reads rightly."""
    return f"CASE WHEN NOT contains({cell}, '_') THEN try_cast({cell} AS DOUBLE) END"


def styled_sql(cell: str, mark: DecimalMark) -> str:
    """Read decorated numbers. A percentage keeps its figure: 12% is 12."""
    digits = f"regexp_extract({cell}, {sql.text(f'^{PATTERNS[mark]}$')}, 1)"
    group = "," if mark == "point" else "."
    bare = f"replace(translate({digits}, {sql.text(group + _GAPS)}, ''), ',', '.')"
    negative = f"regexp_matches({cell}, '^[^0-9]*[(−–-]|[−–-][^0-9]*$')"
    return f"try_cast({bare} AS DOUBLE) * CASE WHEN {negative} THEN -1 ELSE 1 END"
