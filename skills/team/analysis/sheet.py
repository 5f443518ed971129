"""A working table: what the data team loads, derives and questions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.columns import EXACT_ROWS, summarise
from segmentry.skills.reading.dictionary.entries import DATA
from segmentry.skills.reading.disclosure import MIN_HOLDERS
from segmentry.skills.reading.meaning.account import changes_by
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.meaning.loading import Given
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import Column, ColumnType, Hints, Schema, Table
from segmentry.skills.team.analysis.derived import derived
from segmentry.skills.team.analysis.recipes import Recipe

MAX_LEVELS = 300  # that a request may name with no quotes
_SHOWN_COLUMNS, _SHOWN_LEVELS = 150, 12


class Sheet(Schema):
    name: str
    rows: int
    origin: str = ""  # which state of which file it comes from
    row: str = ""  # what the dictionary calls one
    recipes: list[Recipe] = []  # noqa: RUF012 (of the columns that were made for a model)

    def figure(self, name: str) -> Column:
        """A column to measure, group or filter by, which may be derived from the others."""
        implied = (column for column in derived(self.columns) if column.name == name)
        return next(implied, None) or self.column(name)

    def outline(self) -> list[dict[str, Any]]:
        """What a language model may see: names, types and levels, and no id or row."""
        return [
            {"name": column.name, "type": column.type, "missing": column.missing}
            | {f"its {key}": said for key, said in column.entry.meaning.items()}
            | ({"levels": levels} if levels and may_group(column, self.rows) else {})
            for column in self.columns[:_SHOWN_COLUMNS]
            for levels in [column.levels[: min(column.common, _SHOWN_LEVELS)]]
        ]


def table_name(source: str) -> str:
    """What SQL calls a loaded file."""
    return re.sub(r"\W+", "_", Path(source).name.split(".")[0]).strip("_").lower() or "data"


def may_group(column: Column, rows: int) -> bool:
    """Levels that hardly repeat, or that name people, would be as good as rows."""
    about_people = names.is_personal(column.name) or names.is_key(column.name)
    repeats = column.type in ("category", "number") and 3 * column.distinct <= rows
    return (repeats or column.type == "time") and not about_people


def load_sheet(
    db: sql.Connection,
    source: str,
    hints: Hints,
    name: str,
    folder: Path,
    password: str | None,
    given: Given | None = None,
) -> tuple[Sheet, Table]:
    """Read any source through the reading layer. Also return its account of the reading.

    It is read as the `given` dictionary says. Nothing is guessed: a request is about the rows.
    """
    describer = Describer(db, given or Given(), guessers=(), of_the_main_log=())
    known_as, path = [DATA, name], folder / "table.parquet"
    table = read_table(db, source, describer.hints(hints, known_as), folder / "read", password)
    try:
        table = describer.described(table, known_as)
        told = list(changes_by(describer.found[DATA].stated))
    except InputError as error:
        if describer.given.parts:
            raise
        told = [f"The run's dictionary does not fit this data, and was not used. {error}"]
    describer.check([name], [name])
    table = table.but(warnings=table.warnings + describer.given.warnings + told)
    sheet = sheet_of(db, table, name, path)
    table.path.unlink()
    return sheet, table


def sheet_of(db: sql.Connection, table: Table, name: str, path: Path) -> Sheet:
    cells = ", ".join(f"{_narrowest(c)} AS {sql.name(c.name)}" for c in table.columns)
    db.execute(f"COPY (SELECT {cells} FROM {table.relation}) TO {sql.text(path)} (FORMAT parquet)")
    sheet = describe(db, path, name, {column.name: column for column in table.columns})
    return sheet.but(row=table.dictionary.table.row or "")


def _narrowest(column: Column) -> str:
    cell = sql.name(column.name)
    ends = [end for end in (column.min, column.max) if isinstance(end, float)]
    return f"{cell}::BIGINT" if column.whole and all(abs(end) < 2**53 for end in ends) else cell


def describe(db: sql.Connection, path: Path, name: str, known: Mapping[str, Column]) -> Sheet:
    """A column keeps the type of its namesake in `known`, as long as its values allow."""
    scan = f"read_parquet({sql.file(path)}, hive_partitioning = false)"
    relation = db.sql(f"FROM {scan}")
    kinds = dict(zip(relation.columns, (_kind(str(t)) for t in relation.types), strict=True))
    (rows,) = sql.row(db, f"SELECT count(*) FROM {scan}")
    columns = []
    for column in summarise(db, scan, rows, kinds):
        before = known.get(column.name)
        kind = _type(column, kinds[column.name], rows, before.type if before else None)
        levels = _levels(db, scan, column.name) if kind == "category" else {}
        told = {
            "type": kind,
            "levels": list(levels)[:MAX_LEVELS],
            "common": sum(count >= MIN_HOLDERS for count in levels.values()),
            "all_levels": 0 < len(levels) <= MAX_LEVELS,
            "filled": before.filled if before else 0,
            "looked_up": before.looked_up if before else "",
            "entry": (before or column).entry,
        }
        if column.unique and rows > EXACT_ROWS:  # it decides what is counted, so no estimate
            (distinct,) = sql.row(db, f"SELECT count(DISTINCT {sql.name(column.name)}) FROM {scan}")
            told |= {"distinct": distinct, "unique": distinct == rows - column.missing}
        no_range = dict.fromkeys(("min", "max", "mean")) if kind == "id" else {}
        columns.append(column.model_copy(update=told | no_range))
    return Sheet(name=name, path=path, rows=rows, columns=columns)


def _kind(storage: str) -> str:
    if storage.startswith(("TIMESTAMP", "DATE")):
        return "time"
    return "number" if re.fullmatch(r"\w*INT|U?INTEGER|DOUBLE|FLOAT", storage) else "text"


def _type(column: Column, kind: str, rows: int, before: ColumnType | None) -> ColumnType:
    name, present = column.name, rows - column.missing
    if not present:
        return "empty"
    if kind == "time":
        return "time"
    if kind == "number":
        is_key = before == "id" or (before is None and names.nouns(name)[-1:] == ["id"])
        return "id" if is_key else "number"
    if before in ("category", "id", "text"):
        return before
    if names.is_key(name):
        return "id"
    few = column.distinct <= max(20, min(MAX_LEVELS, present / 2))
    return "category" if few and not names.is_personal(name) else "text"


def _levels(db: sql.Connection, scan: str, name: str) -> dict[str, int]:
    query = (
        f"SELECT {sql.name(name)}::VARCHAR, count(*) FROM {scan} WHERE {sql.name(name)} IS NOT NULL"
    )
    query += f" GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {MAX_LEVELS + 1}"
    return dict(db.execute(query).fetchall())
