"""Columns that a table lacks, and that its others imply: a date, and the revenue."""

from collections.abc import Sequence
from datetime import datetime

from segmentry.skills.reading import amounts, sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.meanings import MONTHS, calendar_parts
from segmentry.skills.words import joined, words

REVENUE = "revenue"


class Derived(Column):
    expression: str  # SQL
    reading: str  # the same, for the user
    units: tuple[str, ...] = ()  # of a date: those that its columns tell, the longest first


def cell_of(column: Column) -> str:
    return f"({column.expression})" if isinstance(column, Derived) else sql.name(column.name)


def derived(columns: Sequence[Column]) -> list[Derived]:
    return [column for column in (_date(columns), _revenue(columns)) if column]


def _date(columns: Sequence[Column]) -> Derived | None:
    parts = calendar_parts(columns)
    if "year" not in parts or any(column.type == "time" for column in columns):
        return None
    parts = parts if "month" in parts else {"year": parts["year"]}
    cells = {part: sql.name(column.name) for part, column in parts.items()}
    if "month" in parts and parts["month"].type != "number":
        known = sql.texts(month[:3] for month in MONTHS)
        cells["month"] = f"list_position([{known}], lower(left({cells['month']}, 3)))"
    spelled = " || '-' || ".join(
        f"CAST({cells.get(part, 1)} AS INTEGER)" for part in ("year", "month", "day")
    )
    first, last = (int(float(str(end))) for end in (parts["year"].min, parts["year"].max))
    named = joined([column.name for column in parts.values()])
    return Derived(
        name="the date",
        type="time",
        min=datetime(first, 1, 1),
        max=datetime(last, 12, 31),
        expression=f"TRY_CAST({spelled} AS DATE)",
        reading=f"The date is made from {named}.",
        units=tuple(parts),
    )


def _revenue(columns: Sequence[Column]) -> Derived | None:
    """As a run works out a log's value."""
    if any(REVENUE in words(f"{column.name} {column.entry.label or ''}") for column in columns):
        return None
    numbers = [column for column in columns if column.type == "number" and not column.yes]
    value = stated = [column for column in numbers if column.role == "value"]
    value = value or amounts.likeliest_value(numbers, ())[0]
    names = [column.name for column in value]
    if not (stated or names[1:] or amounts.is_total(names)):
        return None
    counting = amounts.counting_by({c.name: c.levels for c in columns if c.all_levels})
    if not (stated or names[1:] or counting.columns):
        return None  # it is a column, and is known by its sense
    marked = (("without", counting.unpaid), ("less", counting.given_back))
    but = "".join(
        f", {how} the rows whose {column} is {' or '.join(levels)}"
        for how, rows in marked
        for column, levels in rows.items()
    )
    return Derived(
        name=REVENUE,
        type="number",
        distinct=max(column.distinct for column in value),
        min=0.0,
        expression=counting.sql(" * ".join(map(sql.name, names))),
        reading=f"The revenue is {' times '.join(names)}{but}.",
    )
