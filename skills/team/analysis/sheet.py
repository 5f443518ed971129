"""A working table: a Parquet file, and what is known of its columns."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError, nearest
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.columns import COLUMNS_PER_QUERY
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import EXACT_ROWS, Column, ColumnType, Hints, Table

MAX_LEVELS = 300  # that a request may name with no quotes
_YES, _NO = ("yes", "true", "y", "t", "1"), ("no", "false", "n", "f", "0")
_SHOWN_COLUMNS, _SHOWN_LEVELS = 150, 12


class Variable(Frozen):
    name: str
    type: ColumnType
    missing: int = 0
    distinct: int = 0
    unique: bool = False  # no value repeats
    low: float | str | None = None  # a time is ISO text
    high: float | str | None = None
    levels: list[str] = []  # noqa: RUF012 (commonest first)
    all_levels: bool = False  # there are no others
    filled: int = 0  # cells that the cleaner made up

    @property
    def yes(self) -> str | None:
        """The value that means yes, if the column answers a yes-or-no question."""
        if self.type == "number":
            return "1" if (self.low, self.high, self.distinct) == (0, 1, 2) else None
        folded = {level.lower(): level for level in reversed(self.levels)}
        pairs = (yes for yes, no in zip(_YES, _NO, strict=True) if {yes, no} <= folded.keys())
        found = next(pairs, None)
        return folded[found] if found and len(folded) <= (3 if found == "yes" else 2) else None

    def equals(self, level: str) -> str:
        """SQL for 'the cell is this level', in any of its spellings."""
        if self.type == "number":
            return f"{sql.name(self.name)} = {float(level):.15g}"
        spellings = [known for known in self.levels if known.lower() == level.lower()]
        if not (spellings and self.all_levels):
            return f"lower({sql.name(self.name)}) = {sql.text(level.lower())}"
        listed = sql.texts(spellings)
        return sql.name(self.name) + (f" IN ({listed})" if len(spellings) > 1 else f" = {listed}")


class Sheet(Frozen):
    name: str
    path: Path
    rows: int
    columns: list[Variable]
    origin: str = ""  # which state of which file it comes from

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def of_type(self, *types: ColumnType) -> list[Variable]:
        return [column for column in self.columns if column.type in types]

    def column(self, wanted: str) -> Variable:
        for column in self.columns:
            if column.name.casefold() == wanted.casefold():
                return column
        raise InputError(f"There is no column {wanted!r}. {nearest(wanted, self.names)}")

    def outline(self) -> list[dict[str, Any]]:
        """What a language model may see: names, types and levels, and no id or row."""
        return [
            {"name": column.name, "type": column.type, "missing": column.missing}
            | ({"levels": column.levels[:_SHOWN_LEVELS]} if _is_label(column, self.rows) else {})
            for column in self.columns[:_SHOWN_COLUMNS]
        ]


def table_name(source: str) -> str:
    """What SQL calls a loaded file."""
    return re.sub(r"\W+", "_", Path(source).name.split(".")[0]).strip("_").lower() or "data"


def _is_label(column: Variable, rows: int) -> bool:
    """Levels that hardly repeat, or that name people, would be as good as rows."""
    about_people = names.is_personal(column.name) or names.is_key(column.name)
    return column.type == "category" and 3 * column.distinct <= rows and not about_people


def load_sheet(
    db: sql.Connection, source: str, hints: Hints, name: str, folder: Path, password: str | None
) -> tuple[Sheet, Table]:
    """Read any source through the reading layer. Also return its account of the reading."""
    table, path = read_table(db, source, hints, folder / "read", password), folder / "table.parquet"
    cells = ", ".join(f"{_narrowest(c)} AS {sql.name(c.name)}" for c in table.columns)
    db.execute(f"COPY (SELECT {cells} FROM {table.relation}) TO {sql.text(path)} (FORMAT parquet)")
    table.path.unlink()
    known = {c.name: Variable(name=c.name, type=c.type) for c in table.columns}
    return describe(db, path, name, known), table


def _narrowest(column: Column) -> str:
    cell = sql.name(column.name)
    ends = [end for end in (column.min, column.max) if isinstance(end, float)]
    return f"{cell}::BIGINT" if column.whole and all(abs(end) < 2**53 for end in ends) else cell


def describe(db: sql.Connection, path: Path, name: str, known: Mapping[str, Variable]) -> Sheet:
    """A column keeps the type of its namesake in `known`, as long as its values allow."""
    scan = f"read_parquet({sql.file(path)}, hive_partitioning = false)"
    relation = db.sql(f"FROM {scan}")
    stored = list(zip(relation.columns, map(str, relation.types), strict=True))
    (rows,) = sql.row(db, f"SELECT count(*) FROM {scan}")
    distinct = "count(DISTINCT {0})" if rows <= EXACT_ROWS else "approx_count_distinct({0})"
    facts = f"count({{0}}), {distinct}, min({{0}}), max({{0}})"
    columns = []
    for start in range(0, len(stored), COLUMNS_PER_QUERY):
        batch = stored[start : start + COLUMNS_PER_QUERY]
        cells = ", ".join(facts.format(sql.name(heading)) for heading, _ in batch)
        values = sql.row(db, f"SELECT {cells} FROM {scan}")
        for n, (heading, storage) in enumerate(batch):
            present, count, low, high = values[4 * n : 4 * n + 4]
            before = known.get(heading)
            kind = _type(heading, storage, present, count, before.type if before else None)
            bound = {"number": float, "time": str}.get(kind) if present else None
            levels = _levels(db, scan, heading) if kind == "category" else []
            columns.append(
                Variable(
                    name=heading,
                    type=kind,
                    missing=rows - present,
                    distinct=min(count, present),
                    unique=count >= present * (1 if rows <= EXACT_ROWS else 0.7),
                    low=bound(low) if bound else None,
                    high=bound(high) if bound else None,
                    levels=levels[:MAX_LEVELS],
                    all_levels=0 < len(levels) <= MAX_LEVELS,
                    filled=before.filled if before else 0,
                )
            )
    return Sheet(name=name, path=path, rows=rows, columns=columns)


def _type(
    name: str, storage: str, present: int, distinct: int, before: ColumnType | None
) -> ColumnType:
    if not present:
        return "empty"
    if storage.startswith(("TIMESTAMP", "DATE")):
        return "time"
    if "INT" in storage or storage in ("DOUBLE", "FLOAT"):
        is_key = before == "id" or (before is None and names.nouns(name)[-1:] == ["id"])
        return "id" if is_key else "number"
    if before in ("category", "id", "text"):
        return before
    if names.is_key(name):
        return "id"
    few = distinct <= max(20, min(MAX_LEVELS, present / 2))
    return "category" if few and not names.is_personal(name) else "text"


def _levels(db: sql.Connection, scan: str, name: str) -> list[str]:
    query = f"SELECT {sql.name(name)}::VARCHAR FROM {scan} WHERE {sql.name(name)} IS NOT NULL"
    query += f" GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {MAX_LEVELS + 1}"
    return [level for (level,) in db.execute(query).fetchall()]
