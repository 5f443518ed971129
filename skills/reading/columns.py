"""Summarise each column of a typed table, and say what kind of thing it holds."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

from segmentry.skills.errors import listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.convert import unread
from segmentry.skills.reading.readings import ColumnReading
from segmentry.skills.reading.table import EXACT_ROWS, Column, ColumnType, Hints, Table

CELLS_PER_QUERY = 20_000_000  # an exact count of distinct values holds a hash of each
TEXT_SAMPLE = 20_000
FEW_LEVELS = 60  # a key with no more values than this, such as a store's number, is a category
_EMAIL = r"[^@ ]+@[^@ ]+\.[a-zA-Z]+"
_FULL_NAME = r"\p{Lu}[\pL'.-]+,?( \p{Lu}[\pL'.-]*){1,2}"


def describe_columns(
    db: sql.Connection,
    table: Table,
    readings: dict[str, ColumnReading],
    clocks: dict[int, int],
    hints: Hints,
) -> Table:
    """Return `table` with its columns, and with warnings on what they hold."""
    headings = list(readings)
    kinds = {
        name: "time" if n in clocks.values() else reading.kind
        for n, (name, reading) in enumerate(readings.items())
    }
    wanted = {name.casefold(): kind for name, kind in hints.types.items()}
    columns, warnings = [], [reading.guess for reading in readings.values() if reading.guess]
    for n, column in enumerate(summarise(db, table.relation, table.rows, kinds, has_unread=True)):
        name = column.name
        kind = type_of(db, table, column, kinds[name])
        if kind in ("id", "category", "text") or wanted.get(name.casefold()) == "number":
            kind = wanted.get(name.casefold(), kind) if kind != "empty" else kind
        form, is_set = readings[name].form, readings[name].choices and kind != "empty"
        kind = "category" if is_set else kind
        if n in clocks:
            form += f", with the time of day from {headings[clocks[n]]!r}"
        examples = _examples(db, table, n, name) if column.unreadable else ()
        column = column.but(type=kind, form=form, examples=examples, choices=is_set)
        if kind == "empty" and re.fullmatch(r"unnamed_\d+", name):
            continue
        columns.append(column)
        if column.open_ended:
            warnings.append(
                f"{listing(examples)} in {name!r} is no real date. It counts as having none, which "
                "is a trait of its own."
            )
        elif column.unreadable:
            warnings.append(
                f"{column.unreadable:,} cell(s) of {name!r} could not be read as a {kind}, and "
                "count as missing."
            )
    return table.model_copy(update={"columns": columns, "warnings": table.warnings + warnings})


def summarise(
    db: sql.Connection, relation: str, rows: int, kinds: Mapping[str, str], has_unread: bool = False
) -> Iterator[Column]:
    """Each column's counts and range, by its kind of reading. The caller then sets its type."""
    wanted = [(name, _aggregates(name, kind, rows)) for name, kind in kinds.items()]
    for n, (name, aggregates) in enumerate(wanted if has_unread else ()):
        aggregates["unreadable"] = f"count(CASE WHEN {sql.name(name)} IS NULL THEN {unread(n)} END)"
    width = CELLS_PER_QUERY // min(rows + 1, EXACT_ROWS)
    for start in range(0, len(wanted), width):
        batch = wanted[start : start + width]
        listed = ", ".join(value for _, aggregates in batch for value in aggregates.values())
        values = iter(sql.row(db, f"SELECT {listed} FROM {relation}"))
        for name, aggregates in batch:
            # DuckDB gives text for a time that lies outside Python's years.
            facts = {key: v for key in aggregates if not isinstance(v := next(values), str | None)}
            filled = rows - facts["missing"]
            facts["unique"] = facts["distinct"] >= filled * (1 if rows <= EXACT_ROWS else 0.7)
            facts["distinct"] = min(facts["distinct"], filled)
            yield Column(name=name, type="empty", **facts)


def kind_of(column: Column) -> str:
    """The kind of reading by which a typed column is summarised again."""
    if column.type == "time" or isinstance(column.min, datetime):
        return "time"
    if column.min is None:
        return "key" if column.type in ("id", "empty") else "label"
    return "number"


def _aggregates(name: str, kind: str, rows: int) -> dict[str, str]:
    column, exact = sql.name(name), rows <= EXACT_ROWS
    counted = f"lower({column})" if kind == "label" else column
    # count(DISTINCT) sets up tables for each column, which takes far longer than filling them.
    hashed = f"CASE WHEN {column} IS NOT NULL THEN hash({counted}) END"
    distinct = f"coalesce(list_unique(list({hashed})), 0)"
    aggregates = {
        "missing": f"{rows} - count({column})",
        "distinct": distinct if exact else f"approx_count_distinct({column})",
    }
    if kind in ("number", "clock", "time"):
        aggregates |= {"min": f"min({column})", "max": f"max({column})"}
    if kind in ("number", "clock"):
        aggregates |= {"mean": f"favg({column})", "whole": f"bool_and({column} = floor({column}))"}
    if kind == "time":  # midnight UTC shown in another zone is still a bare date
        aggregates["has_clock"] = (
            f"max(epoch({column}) % 86400) - min(epoch({column}) % 86400) > 3600"
        )
    return aggregates


def type_of(db: sql.Connection, table: Table, facts: Column, kind: str) -> ColumnType:
    name, filled, distinct = facts.name, table.rows - facts.missing, facts.distinct
    if kind == "time" and (filled or facts.unreadable):
        return "time"
    if kind in ("number", "clock") and (filled or facts.unreadable):
        low, high = facts.min, facts.max
        span = high - low if isinstance(low, float) and isinstance(high, float) else None
        counts_rows = facts.whole and facts.unique and span == filled - 1
        return "id" if counts_rows and filled >= 20 else "number"
    if not filled:
        return "empty"
    few = distinct <= FEW_LEVELS and filled >= 3 * distinct
    if kind == "key":
        few_people = distinct > 10 and names.mentions(name, names.PEOPLE)
        return "category" if few and not few_people else "id"
    column = sql.name(name)
    values = f"SELECT DISTINCT {column} AS cell FROM {table.relation} WHERE cell IS NOT NULL"
    if distinct > TEXT_SAMPLE:
        values = f"SELECT {column} AS cell FROM {table.relation} WHERE cell IS NOT NULL"
    emails, spaces, length, coded, name_like = sql.row(
        db,
        f"""SELECT avg(regexp_matches(cell, '{_EMAIL}')::INT),
            avg(length(cell) - length(replace(cell, ' ', ''))), avg(length(cell)),
            avg(regexp_matches(cell, '[0-9]')::INT),
            avg(regexp_full_match(cell, {sql.text(_FULL_NAME)})::INT)
        FROM ({values} LIMIT {TEXT_SAMPLE})""",
    )
    # Of a name with an unknown bearer, only a few values that many rows share are no person's.
    unclaimed = "name" in names.nouns(name) and not names.mentions(
        name, names.NAMED_THINGS | names.KINDS | {"lineitem"}
    )
    people = (
        names.is_personal(name)
        or (name_like > 0.9 and distinct > FEW_LEVELS)
        or (unclaimed and not few)
    )
    prose = length > 80 or (not few and (spaces >= 2 or names.mentions(name, names.PROSE)))
    if emails > 0.2 or people or prose or (names.mentions(name, names.PROSE) and spaces >= 2):
        return "text"
    if distinct > filled / 2 and distinct > 10:
        return "text" if spaces > 0.5 else "id"
    is_code = coded > 0.9 and distinct > 5 * FEW_LEVELS and not names.is_kind(name)
    return "id" if is_code else "category"


def _examples(db: sql.Connection, table: Table, position: int, name: str) -> tuple[str, ...]:
    query = f"""SELECT left({unread(position)}, 40) AS cell FROM {table.relation}
        WHERE cell IS NOT NULL AND {sql.name(name)} IS NULL
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3"""
    return tuple(cell for (cell,) in db.execute(query).fetchall())
