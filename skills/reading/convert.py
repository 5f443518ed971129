"""Turn a raw source into typed Parquet in one scan, keeping every cell that could not be read."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median_high
from typing import Any

from segmentry.skills.reading import numbers, sql
from segmentry.skills.reading.layout import Raw
from segmentry.skills.reading.readings import CELL, ISO, NO_VALUE, PLAIN, ColumnReading
from segmentry.skills.reading.table import Pieces
from segmentry.skills.workers import Files, Job, offered

SAMPLE_CELLS = 400_000
DISTINCT_PER_COLUMN = 400  # Python looks at these; DuckDB then holds every cell to the result
# Names of our own columns. The tab keeps them apart from the user's, whose spaces are tidied.
FILLED, DEBRIS = sql.name("\tfilled"), sql.name("\tdebris")
_TOTAL = (
    r"(?i)^((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|gesamtsumme|totale|totaal|average|mean)"
    r"( general| result)?:?$"
)


def unread(position: int) -> str:
    return sql.name(f"\tunread {position}")


@dataclass(frozen=True)
class Sample:
    cells: list[Counter[str]]  # by column
    usual_filled: int  # cells in a typical row


class Converter:
    def __init__(
        self,
        db: sql.Connection,
        raw: Raw,
        names: list[str],
        missing: list[list[str]],
        needed: Collection[str] = (),
    ) -> None:
        """`missing` has, for each column, the values that stand for a blank. If only some columns
        are `needed`, the text of the others is not kept."""
        self.needed = {name.casefold() for name in needed or names}
        self.db, self.raw, self.names, self.missing = db, raw, names, missing
        self.native = [str(kind) for kind in db.sql(f"FROM {raw.relation}").types]

    def _texts(self, relation: str) -> str:
        """The source, with each cell beside its trimmed text, which is NULL for a blank."""
        cells = []
        for n, native in enumerate(self.native):
            cell = f"c{n}::VARCHAR"
            if native == "VARCHAR" and not self.raw.bare:  # asking is cheaper than trimming
                edged = f"ascii(c{n}) NOT BETWEEN 33 AND 126 OR suffix(c{n}, ' ')"
                edged += f" OR suffix(c{n}, '\u00a0') OR suffix(c{n}, chr(9))"
                trimmed = f"nullif(trim(c{n}, ' \u00a0\u3000' || chr(9) || chr(13) || chr(10)), '')"
                cell = f"CASE WHEN {edged} THEN {trimmed} ELSE c{n} END"
            if self.missing[n]:
                cell = f"CASE WHEN {cell} NOT IN ({sql.texts(self.missing[n])}) THEN {cell} END"
            cells.append(f"{cell} AS t{n}")
        return f"(SELECT *, {', '.join(cells)} FROM {relation})"

    def sample(self) -> Sample:
        """The first rows, less those that look like headers, totals or notes."""
        width = len(self.names)
        cells = ", ".join(f"t{n}" for n in range(width))
        limit = min(5_000, max(200, SAMPLE_CELLS // width))
        rows = _run(self.db, f"SELECT {cells} FROM {self._texts(self.raw.relation)} LIMIT {limit}")
        filled = [width - row.count(None) for row in rows]
        usual = median_high([count for count in filled if count] or [0])
        header = tuple(heading or None for heading in self.raw.header)
        rows = [row for row, n in zip(rows, filled, strict=True) if n > usual / 2 and row != header]
        columns = [Counter(filter(None, column)) for column in zip(*rows, strict=True)]
        return Sample([_thinned(cells) for cells in columns or [Counter()] * width], usual)

    def write(self, readings: list[ColumnReading], clocks: dict[int, int], target: Path) -> Pieces:
        """Write `target`; or, where workers can share the work, the pieces that are returned.

        `clocks` maps a column of dates to the column that holds their times of day.

        Row n of the source is row n of the target, and that place is its number from here on. So
        the query may hold no join, subquery or sort. DuckDB's own row_number() would allow them,
        but reads on one thread, which takes twice as long on two cores.
        """
        workers, width = offered(), len(readings)
        if workers is None or len(self.raw.pieces) < 2:
            _copy(self.db, self._query(readings, clocks, self.raw.relation), width, target)
            return []
        jobs = [
            Job(
                partial(_copy_piece, self._query(readings, clocks, piece.relation), width),
                piece.files,
                target.with_suffix("") / str(n),
            )
            for n, piece in enumerate(self.raw.pieces)
        ]
        written = workers.run("Read", jobs)
        starts = accumulate((rows for rows, _ in written), initial=0)
        return [(path, start) for (_, (path,)), start in zip(written, starts, strict=False)]

    def _query(self, readings: list[ColumnReading], clocks: dict[int, int], relation: str) -> str:
        parsed = [f"{self._parsed(n, reading)} AS p{n}" for n, reading in enumerate(readings)]
        values = [f"{self._value(n, reading)} AS v{n}" for n, reading in enumerate(readings)]
        final = {n: f"v{n}" for n in range(len(readings))}
        for n, name in enumerate(self.names):
            if readings[n].kind in ("label", "key") and name.casefold() not in self.needed:
                final[n] = "NULL::VARCHAR"
        for date, clock in clocks.items():
            stamp = f"v{date} + to_seconds(coalesce(round(v{clock} * 3600), 0))"
            final[date] = final[clock] = stamp
        columns = [f"{final[n]} AS {sql.name(name)}" for n, name in enumerate(self.names)]
        columns += [f"{self._unread(n, r)} AS {unread(n)}" for n, r in enumerate(readings)]
        present = [self._present(n) for n in range(len(readings))]
        columns.append(f"{_count(present)}::SMALLINT AS {FILLED}")
        columns.append(f"{self._debris(readings)} AS {DEBRIS}")
        typed = f"(SELECT *, {', '.join(parsed)} FROM {self._texts(relation)})"
        typed = f"(SELECT *, {', '.join(values)} FROM {typed})"
        return f"SELECT {', '.join(columns)} FROM {typed}"

    def _present(self, n: int) -> str:
        return f"{'t' if self.native[n] == 'VARCHAR' else 'c'}{n} IS NOT NULL"

    def _is_native(self, n: int, reading: ColumnReading) -> bool:
        if reading.sql == ISO.sql:
            return self.native[n].startswith(("TIMESTAMP", "DATE"))
        is_number = "INT" in self.native[n] or self.native[n].startswith(("DOUBLE", "DECIMAL"))
        return reading.sql == PLAIN.sql and is_number

    def _parsed(self, n: int, reading: ColumnReading) -> str:
        kind = {"number": "DOUBLE", "clock": "DOUBLE", "time": "TIMESTAMP"}.get(
            reading.kind, "VARCHAR"
        )
        cell = f"c{n}" if self._is_native(n, reading) else reading.sql.replace(CELL, f"t{n}")
        return f"try_cast({cell} AS {kind})"

    def _value(self, n: int, reading: ColumnReading) -> str:
        """What was parsed, unless it is infinite, a placeholder date or a declared code."""
        if reading.kind == "time":
            return f"CASE WHEN p{n} BETWEEN '1700-01-01' AND '2250-01-01' THEN p{n} END"
        if reading.kind != "number":
            return f"p{n}"
        codes = [repr(float(code)) for code in self.missing[n] if numbers.PLAIN.fullmatch(code)]
        declared = f" AND p{n} NOT IN ({', '.join(codes)})" if codes else ""
        return f"CASE WHEN abs(p{n}) < 1e100{declared} THEN p{n} END"

    def _unread(self, n: int, reading: ColumnReading) -> str:
        """The cell's text, where it is filled and the reading does not do it justice."""
        if reading.kind in ("label", "key"):
            return "NULL::VARCHAR"
        failed = f"v{n} IS NULL AND lower(t{n}) NOT IN ({sql.texts(sorted(NO_VALUE))})"
        if reading.kind != "number":
            return f"CASE WHEN {failed} THEN t{n} END"
        failed += f" AND p{n} IS NULL"  # not a declared code
        maybe_code = f"abs(v{n}) >= 1e15"
        if not self._is_native(n, reading):
            maybe_code += f" OR (v{n} >= 1 AND prefix(t{n}, '0'))"
        is_code = f"({maybe_code}) AND regexp_full_match(t{n}, {sql.text(numbers.CODE)})"
        return f"CASE WHEN ({failed}) OR ({is_code}) THEN t{n} END"

    def _debris(self, readings: list[ColumnReading]) -> str:
        """Why a row is not data, wherever it stands; or 'total?' if only its place can tell."""
        if not self.raw.typed_by_hand:
            return "NULL::VARCHAR"
        named = [(n, heading) for n, heading in enumerate(self.raw.header) if heading]
        is_header = " AND ".join(f"t{n} = {sql.text(heading)}" for n, heading in named[:20])
        first = f"coalesce({', '.join(f't{n}' for n in range(min(len(readings), 20)))})"
        texts = [f"t{n} IS NOT NULL" for n, r in enumerate(readings) if r.kind != "number"]
        is_total = f"{first} >= 'A' AND regexp_matches({first}, {sql.text(_TOTAL)})"
        figures = [n for n, r in enumerate(readings) if r.kind in ("number", "time")][:20]
        no_figure = " AND ".join(f"v{n} IS NULL" for n in figures)
        wordy = _count([f"{self._unread(n, readings[n])} IS NOT NULL" for n in figures])
        return f"""CASE
            WHEN {is_header or "false"} THEN 'repeated header'
            WHEN {is_total} AND {_count(texts)} <= 1
                THEN {"'total'" if len(texts) > 1 else "'total?'"}
            WHEN {no_figure or "false"} AND {wordy} >= 2 THEN 'words in place of every figure'
        END"""


def _run(db: sql.Connection, query: str) -> list[tuple[Any, ...]]:
    # Our SQL repeats no work, and DuckDB's search for any is quadratic in the columns.
    db.execute(f"SET disabled_optimizers = 'common_subexpressions,{sql.REORDERS}'")
    rows = db.execute(query).fetchall()
    db.execute("RESET disabled_optimizers")
    return rows


def _copy(db: sql.Connection, query: str, width: int, target: Path) -> int:
    rows_per_group = max(2_048, min(122_880, 4_000_000 // width))
    options = f"ROW_GROUP_SIZE {rows_per_group}, DICTIONARY_SIZE_LIMIT 2000, COMPRESSION lz4_raw"
    return int(_run(db, f"COPY ({query}) TO {sql.text(target)} (FORMAT parquet, {options})")[0][0])


def _copy_piece(query: str, width: int, db: sql.Connection, copies: Files, out: Path) -> int:
    return _copy(db, sql.relocated(query, copies), width, out / "table.parquet")


def _count(conditions: list[str]) -> str:
    """SQL for how many conditions hold, as a balanced sum: DuckDB limits an expression's depth."""
    if len(conditions) <= 1:
        return f"({conditions[0]})::INTEGER" if conditions else "0"
    half = len(conditions) // 2
    return f"({_count(conditions[:half])} + {_count(conditions[half:])})"


def _thinned(cells: Counter[str]) -> Counter[str]:
    """Keep a bounded, evenly spread choice of the distinct cells, with their joint weight."""
    if len(cells) <= DISTINCT_PER_COLUMN:
        return cells
    common = dict(cells.most_common(DISTINCT_PER_COLUMN // 4))
    rest = sorted(cell for cell in cells if cell not in common)
    step = -(-len(rest) // (DISTINCT_PER_COLUMN - len(common)))
    return Counter(common | {cell: cells[cell] * step for cell in rest[::step]})
