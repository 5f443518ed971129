"""Read any source into one typed table, and account for every row."""

import shutil
from collections import Counter
from pathlib import Path

import duckdb

from segmentry.skills.errors import NoRows
from segmentry.skills.reading import sources, sql
from segmentry.skills.reading.blanks import declared_missing, with_zeros
from segmentry.skills.reading.columns import describe_columns
from segmentry.skills.reading.convert import DEBRIS, FILLED, Converter, unread
from segmentry.skills.reading.dictionary.entries import SOURCE, Dictionary
from segmentry.skills.reading.json_cells import with_json_keys
from segmentry.skills.reading.layout import Raw, unique_names
from segmentry.skills.reading.readings import ColumnReading, infer_all
from segmentry.skills.reading.table import Hints, Table, scan_of
from segmentry.skills.stores import is_database

MAX_SCANS = 3  # the first rows usually tell all; cells that prove them wrong cost another scan
FAILURES_SAMPLED = 300


def read_table(
    db: sql.Connection, source: str, hints: Hints, folder: Path, password: str | None = None
) -> Table:
    """Read a file, folder, glob or SQLAlchemy URL into `folder`/table.parquet."""
    staging, target = folder / "staging", folder / "table.parquet"
    staging.mkdir(parents=True, exist_ok=True)
    try:
        if is_database(source):
            from segmentry.skills.reading.database import open_database

            raw = open_database(db, source, password, hints, staging)
            return _read(db, raw, hints, target, source)
        files = sources.files_of(source)
        origin = files[0].name if len(files) == 1 else source
        try:
            return _read(
                db, sources.open_files(db, files, hints, staging, True), hints, target, origin
            )
        except duckdb.InvalidInputException:  # irregular somewhere past its first lines
            raw = sources.open_files(db, files, hints, staging, False)
        try:
            return _read(db, raw, hints, target, origin)
        except duckdb.InvalidInputException as error:
            raise sources.unreadable(origin, error) from error
    finally:
        shutil.rmtree(staging)


def _read(db: sql.Connection, raw: Raw, hints: Hints, target: Path, origin: str) -> Table:
    converter, warnings = _converter(db, raw, hints)
    sample = converter.sample()
    if (raw := with_json_keys(db, raw, sample.cells, origin)).header != converter.raw.header:
        converter, warnings = _converter(db, raw, hints)
        sample = converter.sample()
    names = converter.names
    cells = dict(zip(names, sample.cells, strict=True))
    readings = list(infer_all(cells, hints, raw.separator).values())
    for scans in range(1, MAX_SCANS + 1):
        clocks = _clocks(readings, list(cells.values()))
        pieces = converter.write(readings, clocks, target)
        scan = scan_of(target, pieces)
        kept, rows_read, set_aside = _account(db, scan, raw, names, readings, sample.usual_filled)
        failures = _failures(db, f"{scan} WHERE {kept}", len(names))
        if not any(failures):
            break
        rows = rows_read - sum(set_aside.values())
        evidence = {
            name: _weighed(cells[name], failed, rows)
            for name, failed in zip(names, failures, strict=True)
        }
        better = list(infer_all(evidence, hints, raw.separator).values())
        settled = [r.sql for r in better] == [r.sql for r in readings]
        if settled or scans < MAX_SCANS:
            cells, readings = evidence, better
        if settled:
            break

    set_aside = raw.set_aside | set_aside
    table = Table(
        path=target,
        pieces=pieces,
        source=raw.source,
        columns=[],
        rows_read=rows_read + sum(raw.set_aside.values()),
        set_aside=set_aside,
        kept=kept,
        dictionary=Dictionary(
            columns={names[n]: entry for n, entry in raw.entries.items() if entry.said}
        ).said_by(SOURCE),
        warnings=raw.warnings + warnings + _set_aside_warnings(set_aside),
        dates=next((r.dates for r in readings if r.dates), hints.dates),
        decimal=next((r.decimal for r in readings if r.decimal), hints.decimal),
    )
    if table.rows == 0:
        raise NoRows(f"{origin} has no data rows. Check the export, the sheet or the query.")
    ignored = {name.casefold() for name in hints.ignored}
    if hints.needed:
        ignored = {name.casefold() for name in names} - {name.casefold() for name in hints.needed}
    for name, reading in zip(names, readings, strict=True):
        if reading.doubt and name.casefold() not in ignored:
            _settle_or_raise(db, table, name, reading)
    by_name = dict(zip(names, readings, strict=True))
    return describe_columns(db, with_zeros(db, table, by_name, hints), by_name, clocks, hints)


def _converter(db: sql.Connection, raw: Raw, hints: Hints) -> tuple[Converter, list[str]]:
    names, renamed = unique_names(raw.header)
    missing, misnamed = declared_missing(names, hints)
    return Converter(db, raw, names, missing, hints.needed), renamed + misnamed


def _settle_or_raise(db: sql.Connection, table: Table, name: str, reading: ColumnReading) -> None:
    """A doubt from the first rows falls if a later cell could only be read the way it was."""
    column = sql.name(name)
    proof = {
        "dates": f"day({column}) > 12",
        "decimal": f"abs({column} * 1000 - round({column} * 1000)) > 1e-3",
    }.get(getattr(reading.doubt, "setting", ""), "false")
    (settled,) = sql.row(db, f"SELECT bool_or({proof}) FROM {table.relation}")
    if not settled and reading.doubt:
        raise reading.doubt


def _clocks(readings: list[ColumnReading], samples: list[Counter[str]]) -> dict[int, int]:
    """Pair each column of times of day with the nearest column of bare dates."""
    dates = [
        n
        for n, reading in enumerate(readings)
        if reading.kind == "time"
        and not reading.form.startswith("epoch")
        and all(":" not in cell or cell.endswith("00:00:00") for cell in samples[n])
    ]
    pairs = {}
    for clock in (n for n, reading in enumerate(readings) if reading.kind == "clock"):
        if dates:
            date = min(dates, key=lambda n: abs(n - clock + 0.1))
            dates.remove(date)
            pairs[date] = clock
    return pairs


def _account(
    db: sql.Connection,
    scan: str,
    raw: Raw,
    names: list[str],
    readings: list[ColumnReading],
    usual: int,
) -> tuple[str, int, dict[str, int]]:
    """Return the condition for a row of data, the rows read, and those set aside by reason."""
    reason = DEBRIS
    if raw.typed_by_hand:
        unreadable = f"coalesce({', '.join(unread(n) for n in range(min(len(names), 20)))})"
        thin = f"{FILLED} <= {usual / 3} OR ({FILLED} <= {usual / 2} AND {unreadable} IS NOT NULL)"
        solid = f"NOT ({thin}) AND {DEBRIS} IS NULL"
        (last,) = sql.row(db, f"SELECT max(file_row_number) FROM {scan} WHERE {solid}")
        last = -1 if last is None else last
        figures = [name for name, r in zip(names, readings, strict=True) if r.kind == "number"]
        last -= _sums_the_rest(db, scan, figures[:20], last)
        reason = f"""CASE WHEN {DEBRIS} != 'total?' THEN {DEBRIS}
            WHEN file_row_number > {last} THEN 'totals or notes below the table' END"""
    query = f"SELECT {reason}, count(*) FROM {scan} WHERE {FILLED} > 0 GROUP BY 1 ORDER BY 1"
    counts = dict(db.execute(query).fetchall())
    set_aside = {why: count for why, count in counts.items() if why is not None}
    kept = f"{FILLED} > 0" + (f" AND ({reason}) IS NULL" if set_aside else "")
    return kept, sum(counts.values()), set_aside


def _sums_the_rest(db: sql.Connection, scan: str, figures: list[str], last: int) -> bool:
    """Whether the last row is a total with no label."""
    if not figures or last < 10:
        return False
    columns = [sql.name(name) for name in figures]
    own = sql.row(db, f"SELECT {', '.join(columns)} FROM {scan} WHERE file_row_number = {last}")
    sums = ", ".join(f"sum({column})" for column in columns)
    above = sql.row(db, f"SELECT {sums} FROM {scan} WHERE file_row_number < {last}")
    pairs = [(a, b or 0) for a, b in zip(own, above, strict=True) if a]
    return sum(abs(a - b) <= 1e-6 * abs(a) for a, b in pairs) > len(pairs) / 2


def _failures(db: sql.Connection, rows: str, width: int) -> list[Counter[str]]:
    """For each column, a sample of its unreadable cells, weighted to stand for them all."""
    totals = sql.row(
        db, f"SELECT {', '.join(f'count({unread(n)})' for n in range(width))} FROM {rows}"
    )
    failures = []
    for n, total in enumerate(totals):
        query = f"SELECT {unread(n)} AS cell, count(*) FROM {rows} AND cell IS NOT NULL GROUP BY 1 "
        query += f"ORDER BY hash(cell) LIMIT {FAILURES_SAMPLED}"
        cells = Counter(dict(db.execute(query).fetchall()) if total else {})
        failures.append(_scaled(cells, total))
    return failures


def _weighed(sampled: Counter[str], failed: Counter[str], rows: int) -> Counter[str]:
    """Let the first rows' cells stand for all the readable ones, beside the unreadable."""
    if not failed or sampled.total() >= rows - failed.total() or failed.keys() <= sampled.keys():
        return sampled | failed
    return _scaled(sampled, rows - failed.total()) | failed


def _scaled(cells: Counter[str], total: int) -> Counter[str]:
    factor = total / max(cells.total(), 1)
    return Counter({cell: max(1, round(count * factor)) for cell, count in cells.items()})


def _set_aside_warnings(set_aside: dict[str, int]) -> list[str]:
    return [f"{count:,} row(s) were set aside: {reason}." for reason, count in set_aside.items()]
