"""Which cells are blank, and what a blank means."""

import re
from collections.abc import Mapping

from segmentry.skills.errors import listing, nearest
from segmentry.skills.reading import names, numbers, sql
from segmentry.skills.reading.readings import ColumnReading
from segmentry.skills.reading.table import Hints, Table
from segmentry.skills.reading.times import MONTHS

MIN_PERIODS = 3
_MONTH = "|".join([*MONTHS, *(month[:3] for month in MONTHS), "sept"])
_PERIOD = re.compile(
    rf"(?<![a-z])({_MONTH}|(week|wk|month)[ _-]?\d+)(?![a-z])|(?<!\d)(19|20)\d\d(\d\d)?(?!\d)", re.I
)


def declared_missing(columns: list[str], hints: Hints) -> tuple[list[list[str]], list[str]]:
    """For each column, the values that `--missing` declares; and warnings.

    A bare number spares ids: customer 99 is somebody, whatever 99 means in an answer.
    """
    by_folded = {name.casefold(): name for name in columns}
    declared: dict[str, list[str]] = {name: [] for name in columns}
    ids = {name.casefold() for name, kind in hints.types.items() if kind == "id"}
    warnings = []
    for entry in hints.missing:
        column, named, value = entry.rpartition("=")
        if column.strip().casefold() in by_folded:
            declared[by_folded[column.strip().casefold()]].append(value.strip())
            continue
        if named and column and not hints.needed:
            warnings.append(
                f"--missing {entry!r} names no column, so it was taken whole for a value. "
                + nearest(column, columns)
            )
        for name in columns:
            is_id = names.is_key(name) or name.casefold() in ids
            declared[name] += [] if is_id and numbers.PLAIN.fullmatch(entry) else [entry]
    return list(declared.values()), warnings


def with_zeros(
    db: sql.Connection, table: Table, readings: Mapping[str, ColumnReading], hints: Hints
) -> Table:
    """A pivot has a column for each period, and leaves a blank where it would have a 0."""
    figures = [name for name, reading in readings.items() if reading.kind == "number"]
    if hints.blanks:
        return table.but(zeros=figures if hints.blanks == "zero" else ())
    if hints.zeros is not None:
        settled = {name.casefold() for name in hints.zeros}
        return table.but(zeros=[name for name in figures if name.casefold() in settled])
    periods = [name for name in figures if _PERIOD.search(name)]
    if len(periods) < MIN_PERIODS:
        return table
    cells = ", ".join(map(sql.name, periods))
    query = (
        f"SELECT count(*) - count(cell), count_if(cell = 0) FROM (SELECT unnest([{cells}]) AS cell"
    )
    blanks, zeros = sql.row(db, f"{query} FROM {table.relation})")
    if zeros or not blanks:
        return table
    warning = (
        f"{blanks:,} blank(s) in {listing(periods, 3)} were read as 0, as in a pivot table. "
        "--blanks missing takes them for unknown."
    )
    return table.but(zeros=periods, warnings=[*table.warnings, warning])
