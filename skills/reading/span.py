"""The stretch of time that a column of dates really covers."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from segmentry.skills.errors import listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table

CORE = 0.05  # of the rows at either end may lie outside the core
STRAYS = 0.005  # of the rows, or two, may be passed over; more only if they share a day or two
MIN_GAP_DAYS = 30
MIN_ROWS = 30


@dataclass(frozen=True)
class Span:
    first: datetime
    last: datetime
    warnings: list[str]


def span_of(
    db: sql.Connection, table: Table, column: str, until: datetime | None = None
) -> Span | None:
    """A few rows that a long gap parts from all the rest are typos or placeholders."""
    time = sql.name(column)
    within = f"{time} <= {sql.text(until)}::TIMESTAMP" if until else f"{time} IS NOT NULL"
    query = f"SELECT min({time}), max({time}), count(*) FROM {table.relation} WHERE {within}"
    days = db.execute(f"{query} GROUP BY {time}::DATE ORDER BY 1").fetchall()
    if not days:
        return None
    numbers = np.array([first.toordinal() for first, _, _ in days])
    through = np.cumsum([count for _, _, count in days])
    gaps, rows = np.diff(numbers), through[-1]
    low, high = np.searchsorted(through, [CORE * rows + 1, (1 - CORE) * rows]).clip(
        max=len(days) - 1
    )
    core = numbers[high] - numbers[low]
    long = max(MIN_GAP_DAYS, 3 * gaps[low:high].max(initial=0))

    def parts(gap: int, least: float, beyond: int, distinct: int) -> bool:
        few = beyond <= max(2, STRAYS * rows) or (distinct <= 2 and gap > core)
        return rows >= MIN_ROWS and gap > least and few

    # A business may begin slowly, so an early gap must be longer than a late one.
    early = (n + 1 for n in range(low) if parts(gaps[n], max(long, core / 2), through[n], n + 1))
    late = (
        n for n in range(high, len(gaps)) if parts(gaps[n], long, rows - through[n], len(gaps) - n)
    )
    start, end = max(early, default=0), min(late, default=len(gaps))
    strays = days[:start] + days[end + 1 :]
    first, last = days[start][0], days[end][1]
    warning = (
        f"{sum(count for _, _, count in strays):,} row(s) have a {column!r} far from all the rest "
        f"({listing(day.date() for day, _, _ in strays)}). The data is taken to run from "
        f"{first.date()} to {last.date()}. Mend the dates, or set the end with --as-of."
    )
    return Span(first, last, [warning] * bool(strays))
