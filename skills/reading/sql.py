"""DuckDB connections, and the quoting that keeps users' text out of SQL."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import duckdb

from segmentry.skills.errors import InputError

Connection = duckdb.DuckDBPyConnection
# Rows keep their order through scans, filters and projections, on any number of threads. This
# optimiser turns a long IN list into a hash join, after which they do not.
REORDERS = "in_clause"


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def text(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def texts(values: Any) -> str:
    return ", ".join(text(value) for value in values)


def file(path: Path | str) -> str:
    """Quote one file's path, so that DuckDB takes no character of it for a wildcard."""
    return text("".join(f"[{char}]" if char in "*?[" else char for char in str(path)))


def files(paths: Iterable[Path]) -> str:
    return f"[{', '.join(map(file, paths))}]"


def relocated(query: str, copies: Mapping[Path, Path]) -> str:
    """The query, over copies of the files that it reads."""
    for path, copy in copies.items():
        query = query.replace(file(path), file(copy))
    return query


def connect(spill: Path, memory_limit: str = "2GB") -> Connection:
    """Open an in-memory database that spills to `spill` past its limit and downloads nothing."""
    config: dict[str, Any] = {
        "temp_directory": str(spill / "spill"),
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    db = duckdb.connect(config=config)
    try:
        db.execute(f"SET memory_limit = {text(memory_limit)}")
    except duckdb.Error as error:
        raise InputError(f"--memory-limit {memory_limit!r} is not a size such as 4GB.") from error
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = true")
    db.execute("SET enable_progress_bar_print = false")  # measured, for us to show
    return db


def row(db: Connection, query: str) -> tuple[Any, ...]:
    """Run a query that gives exactly one row."""
    (only,) = db.execute(query).fetchall()
    return only
