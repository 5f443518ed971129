"""Summarise each column of a typed table, and say what kind of thing it holds."""

import re
from collections.abc import Sequence
from typing import Any

from segmentry.skills.errors import listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.convert import unread
from segmentry.skills.reading.readings import Reading
from segmentry.skills.reading.table import EXACT_ROWS, Column, ColumnType, Hints, Table

COLUMNS_PER_QUERY = 100
TEXT_SAMPLE = 20_000
FEW_LEVELS = 60  # a key with no more values than this, such as a store's number, is a category
_EMAIL = r"[^@ ]+@[^@ ]+\.[a-zA-Z]+"
_FULL_NAME = r"\p{Lu}[\pL'.-]+,?( \p{Lu}[\pL'.-]*){1,2}"
_CODE_FOR_MISSING = re.compile(r"-1|-9+|9{2,}|-[1-9]0{2,}|-9+8|9{2,}8")


def describe_columns(
    db: sql.Connection,
    table: Table,
    readings: dict[str, Reading],
    clocks: dict[int, int],
    hints: Hints,
) -> Table:
    """Return `table` with its columns, and with warnings on what they hold."""
    headings = list(readings)
    kinds = [("time" if n in clocks.values() else r.kind) for n, r in enumerate(readings.values())]
    facts = _facts(db, table, headings, kinds)
    wanted = {name.casefold(): kind for name, kind in hints.types.items()}
    columns, warnings = [], [reading.guess for reading in readings.values() if reading.guess]
    for n, (name, reading) in enumerate(readings.items()):
        fact = facts[n]
        kind = _type(db, table, name, kinds[n], fact)
        if kind in ("id", "category", "text") or wanted.get(name.casefold()) == "number":
            kind = wanted.get(name.casefold(), kind) if kind != "empty" else kind
        form = reading.form
        if n in clocks:
            form += f", with the time of day from {headings[clocks[n]]!r}"
        column = Column(
            name=name,
            type=kind,
            form=form,
            missing=table.rows - fact["filled"],
            unreadable=fact["unreadable"],
            examples=_examples(db, table, n, name) if fact["unreadable"] else (),
            distinct=min(fact["distinct"], fact["filled"]),
            **{
                key: fact[key]
                for key in ("min", "max", "mean", "whole", "has_clock")
                if fact.get(key) is not None
            },
        )
        if kind == "empty" and re.fullmatch(r"unnamed_\d+", name):
            continue
        columns.append(column)
        if column.unreadable:
            warnings.append(
                f"{column.unreadable:,} cell(s) of {name!r} could not be read as a {kind}, and "
                "count as missing."
            )
    warnings += _missing_codes(db, table, columns)
    return table.model_copy(update={"columns": columns, "warnings": table.warnings + warnings})


def _facts(
    db: sql.Connection, table: Table, headings: list[str], kinds: Sequence[str]
) -> list[dict[str, Any]]:
    facts: list[dict[str, Any]] = []
    for start in range(0, len(headings), COLUMNS_PER_QUERY):
        positions = range(start, min(start + COLUMNS_PER_QUERY, len(headings)))
        wanted = [_aggregates(n, headings[n], kinds[n], table.rows) for n in positions]
        listed = ", ".join(value for aggregates in wanted for value in aggregates.values())
        values = iter(sql.row(db, f"SELECT {listed} FROM {table.relation}"))
        facts += [{key: next(values) for key in aggregates} for aggregates in wanted]
    return facts


def _aggregates(position: int, name: str, kind: str, rows: int) -> dict[str, str]:
    column = sql.name(name)
    counted = f"lower({column})" if kind == "label" and rows <= EXACT_ROWS else column
    exact = rows <= EXACT_ROWS
    aggregates = {
        "filled": f"count({column})",
        "unreadable": f"count(CASE WHEN {column} IS NULL THEN {unread(position)} END)",
        "distinct": f"count(DISTINCT {counted})" if exact else f"approx_count_distinct({column})",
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


def _type(
    db: sql.Connection, table: Table, name: str, kind: str, fact: dict[str, Any]
) -> ColumnType:
    filled, distinct = fact["filled"], fact["distinct"]
    if kind == "time" and (filled or fact["unreadable"]):
        return "time"
    if kind in ("number", "clock") and (filled or fact["unreadable"]):
        counts_rows = fact["whole"] and filled == fact["max"] - fact["min"] + 1
        counts_rows = counts_rows and table.is_unique(distinct, filled)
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
    people = names.is_personal(name) or (name_like > 0.9 and distinct > FEW_LEVELS)
    prose = length > 80 or (not few and (spaces >= 2 or names.mentions(name, names.PROSE)))
    if emails > 0.2 or people or prose or (names.mentions(name, names.PROSE) and spaces >= 2):
        return "text"
    if distinct > filled / 2 and distinct > 10:
        return "text" if spaces > 0.5 else "id"
    return "id" if coded > 0.9 and distinct > 5 * FEW_LEVELS else "category"


def _examples(db: sql.Connection, table: Table, position: int, name: str) -> tuple[str, ...]:
    query = f"""SELECT left({unread(position)}, 40) AS cell FROM {table.relation}
        WHERE cell IS NOT NULL AND {sql.name(name)} IS NULL
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3"""
    return tuple(cell for (cell,) in db.execute(query).fetchall())


def _missing_codes(db: sql.Connection, table: Table, columns: list[Column]) -> list[str]:
    """Report a value such as -200 or 999 that recurs, far from the rest of its column."""
    suspects: dict[float, list[str]] = {}
    for column in columns:
        for end in (column.min, column.max) if column.type == "number" else ():
            if not isinstance(end, float) or not _CODE_FOR_MISSING.fullmatch(f"{end:.15g}"):
                continue
            cell = sql.name(column.name)
            rest = f"FILTER ({cell} != {end})"
            query = (
                f"SELECT count(*) FILTER ({cell} = {end}), min({cell}) {rest}, max({cell}) {rest}"
            )
            count, low, high = sql.row(db, f"{query} FROM {table.relation}")
            if count < 3 or column.distinct <= 3:
                continue
            if max(low - end, end - high) > (high - low) / 2 or end < 0 <= low:
                suspects.setdefault(end, []).append(column.name)
    return [
        f"{code:.15g} may stand for a missing value in {listing(found)}. "
        f"It was read as a number; --missing={code:.15g} declares it."
        for code, found in suspects.items()
    ]
