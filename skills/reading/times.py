"""Dates and times as people and programs write them. Hours stay the local ones in the text."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import DateOrder

MONTHS = (
    "january february march april may june july august september october november december".split()
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_ZONE = (
    r" ?(?:z|(?:utc|gmt)? ?[+-][0-9]{2}(?::?[0-9]{2})?(?: [a-z]{3,4})?|utc|gmt|[a-z]{1,3}[sde]t)"
)
# Applied in order to the lower-cased cell, in Python and in DuckDB alike.
TIDYING = (
    (_WEEKDAY, ""),
    ("[\u00a0\u202f ]+", " "),
    (r"([ap])\.m\.", r"\1m"),
    (rf"(:[0-9]{{2}}(?:[.,][0-9]+)?(?: ?[ap]m)?){_ZONE}$", r"\1"),
    (r"(:[0-9]{2}:[0-9]{2})[.,][0-9]+", r"\1"),
    (r"([0-9])(?:st|nd|rd|th)\b", r"\1"),
    (r"\bsept\b", "sep"),
)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?)?")
_CLOCK = r"(?P<h>\d{1,2})(?P<c>[:.])\d\d(?P<s>[:.]\d\d)?(?P<p> ?[ap]m)?"
_PART = r"\d{1,4}|[a-z]{3,9}"
_STAMP = re.compile(
    rf"(?P<x>{_PART})(?P<i>[-/.年] ?| )(?P<y>{_PART})(?:(?P<j>[-/.,月] ?| )(?P<z>\d{{1,4}})"
    rf"(?P<k>日?)(?:(?P<gap>,? |t|:| at | - ){_CLOCK})?)?"
)
_COMPACT = {
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d": "%Y%m%d",
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d": "%Y%m%d%H%M%S",
}
# Counts of time: how many make a second, and the years that make a column of them believable.
EPOCH_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
EPOCH_SECONDS = (3.2e8, 4.1e9)  # 1980 to 2100
SERIAL_DAYS = (7_300, 66_000)  # 1920 to 2080


@dataclass(frozen=True)
class Spellings:
    """The date formats in a sample. In `formats`, {a} and {b} stand for a day and a month."""

    formats: tuple[str, ...]
    readable: int
    day_first: int  # cells that can only be day first
    month_first: int
    open_example: str | None  # a cell that reads differently in the two orders

    def ordered(self, order: DateOrder) -> list[str]:
        a, b = ("%d", "%m") if order == "day-first" else ("%m", "%d")
        # Two-digit years go first, since %Y would read 24 as the year 24.
        return sorted((form.format(a=a, b=b) for form in self.formats), key=lambda f: "%Y" in f)


def tidy(cell: str) -> str:
    cell = cell.lower()
    for pattern, replacement in TIDYING:
        cell = re.sub(pattern, replacement, cell)
    return cell


def spellings(cells: Counter[str]) -> Spellings:
    formats: Counter[str] = Counter()
    day_first = month_first = 0
    example = None
    for cell, count in cells.items():
        stamp = _STAMP.fullmatch(tidy(cell)) if len(cell) < 60 else None
        form = _format(stamp) if stamp else None
        if stamp is None or form is None:
            continue
        formats[form] += count
        if "{a}" in form:
            first, second = int(stamp["x"]), int(stamp["y"])
            day_first += count * (first > 12)
            month_first += count * (second > 12)
            example = example or (cell if first != second else None)
    return Spellings(tuple(sorted(formats)), formats.total(), day_first, month_first, example)


def _format(stamp: re.Match[str]) -> str | None:
    x, y, z = stamp["x"], stamp["y"], stamp["z"]
    if z is None:  # a month: 2024-03, March 2024
        if re.fullmatch(r"(19|20)\d\d[-/](0[1-9]|1[0-2])", stamp[0]):
            return f"%Y{stamp['i']}%m"
        return f"{_month(x)}{stamp['i']}%Y" if _month(x) and len(y) == 4 and y.isdigit() else None
    year = {2: "%y", 4: "%Y"}.get(len(z))
    if len(x) == 4 and x.isdigit() and len(z) <= 2:
        parts = ["%Y", _month(y) or ("%m" if y.isdigit() and int(y) <= 12 else None), "%d"]
    elif x.isdigit() and y.isdigit():
        low, high = sorted((int(x), int(y)))
        parts = ["{a}" if 1 <= low <= 12 and high <= 31 else None, "{b}", year]
    else:
        parts = ["%d", _month(y), year] if x.isdigit() else [_month(x), "%d", year]
    if None in parts:
        return None
    date = f"{parts[0]}{stamp['i']}{parts[1]}{stamp['j']}{parts[2]}{stamp['k']}"
    return date + (stamp["gap"] + _clock_format(stamp) if stamp["h"] else "")


def _month(word: str) -> str | None:
    if word in MONTHS and word != "may":
        return "%B"
    return "%b" if word in (month[:3] for month in MONTHS) else None


def _clock_format(clock: re.Match[str]) -> str:
    seconds = f"{clock['s'][0]}%S" if clock["s"] else ""
    half = f"{clock['p'][:-2]}%p" if clock["p"] else ""
    return f"{'%I' if half else '%H'}{clock['c']}%M{seconds}{half}"


def clock_formats(cells: Counter[str]) -> Counter[str]:
    """Count the cells that are a time of day, by format."""
    formats: Counter[str] = Counter()
    for cell, count in cells.items():
        clock = re.fullmatch(_CLOCK, tidy(cell)) if len(cell) < 30 else None
        if clock and int(clock["h"]) < 24 and (clock["c"] == ":" or clock["s"]):
            formats[_clock_format(clock)] += count
    return formats


def compact_format(cells: Counter[str], share: float) -> str | None:
    """The format of dates written as 19970101, if `share` of the cells are."""
    for pattern, form in _COMPACT.items():
        matching = sum(n for cell, n in cells.items() if re.fullmatch(rf"{pattern}(\.0)?", cell))
        if matching >= share * cells.total():
            return form
    return None


def iso_sql(cell: str) -> str:
    """The quick reading. The cast drops an offset, and so keeps the local hour."""
    return f"CASE WHEN {cell} LIKE '____-%' THEN try_cast({cell} AS TIMESTAMP) END"


def formatted_sql(cell: str, formats: list[str], sample: Counter[str]) -> str:
    """Read with strptime, after only those steps of tidying that the sample needs."""
    tidied, texts = f"lower({cell})", [text.lower() for text in sample]
    for pattern, replacement in TIDYING:
        changed = [re.sub(pattern, replacement, text) for text in texts]
        if changed != texts:
            tidied = f"regexp_replace({tidied}, {sql.text(pattern)}, {sql.text(replacement)}, 'g')"
        texts = changed
    stamp = f"try_strptime({tidied}, [{sql.texts(formats)}])"
    if any("%y" in form for form in formats):  # strptime puts 55 in 2055
        far_ahead = f"year({stamp}) > {datetime.now().year + 15}"
        return f"{stamp} - INTERVAL (CASE WHEN {far_ahead} THEN 100 ELSE 0 END) YEAR"
    return stamp


def counted_sql(cell: str, unit: str) -> str:
    """Read spreadsheet days, or a count since 1970. A count out of range is unreadable."""
    count = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    if unit == "days":
        inside = f"{count} BETWEEN {SERIAL_DAYS[0]} AND {SERIAL_DAYS[1]}"
        seconds = f"round(({count} - 25569) * 86400)"
    else:
        seconds = f"floor({count} / {EPOCH_UNITS[unit]})"
        inside = f"{seconds} BETWEEN {EPOCH_SECONDS[0]} AND {EPOCH_SECONDS[1]}"
    return f"CASE WHEN {inside} THEN make_timestamp(({seconds})::BIGINT * 1000000) END"
