"""Table formats whose folders keep deleted and replaced Parquet files beside the live ones."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.reading import sql

LOG = "_delta_log"
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[-\w]+)(\.gz)?\.metadata\.json(\.gz)?")


def delta_table_of(files: list[Path]) -> Path | None:
    """The folder of the Delta table that the files lie in. Iceberg and Hudi are refused."""
    homes = {file.parent for file in files if file.suffix.lower() == ".parquet"}
    for folder in sorted({f for home in map(Path.resolve, homes) for f in (home, *home.parents)}):
        if (folder / LOG).is_dir():
            if not all(file.parent.resolve().is_relative_to(folder) for file in files):
                raise InputError(
                    f"The data mixes the Delta table {folder} with other files. Give one table."
                )
            return folder
        if kind := _other_format(folder):
            raise InputError(
                f"{folder} is an Apache {kind} table, whose files also hold deleted and replaced "
                "rows. Export it to Parquet with the engine that wrote it, or give that engine's "
                "SQLAlchemy URL and --table."
            )
    return None


def _other_format(folder: Path) -> str | None:
    if (folder / ".hoodie").is_dir():
        return "Hudi"
    names = (file.name for file in (folder / "metadata").glob("*.json*"))
    return "Iceberg" if any(map(_ICEBERG_METADATA.fullmatch, names)) else None


def last_commit(table: Path) -> list[Path]:
    """Rows can be deleted or restored with no change to any data file."""
    return sorted((table / LOG).glob("[0-9]*.json"))[-1:]


def stage_delta(db: sql.Connection, table: Path, files: list[Path], target: Path) -> str:
    """Stream the live rows of the partitions that `files` cover into Parquet. Say what was read."""
    require_extra("delta", f"The Delta table {table}", "deltalake")
    import pyarrow as pa
    from deltalake import DeltaTable, QueryBuilder
    from deltalake.exceptions import DeltaError

    try:
        delta = DeltaTable(table)
        live = pa.table(delta.get_add_actions(flatten=True))
        keys = delta.metadata().partition_columns
        wanted = _condition(table, files, keys, live.select(_needed(keys)).to_pylist())
        # With more than one thread, the rows' order would differ from run to run.
        engine = QueryBuilder({"datafusion.execution.target_partitions": "1"})
        rows = engine.register("delta", delta).execute(f"SELECT * FROM delta WHERE {wanted}")
        db.from_arrow(pa.RecordBatchReader.from_stream(rows)).to_parquet(str(target))
    except (DeltaError, FileNotFoundError, duckdb.InvalidInputException) as error:
        raise InputError(
            f"The Delta table {table} cannot be read ({str(error).splitlines()[0][:200]}). "
            "Copy the whole folder again, or export it to Parquet."
        ) from error
    return (
        f"{'' if wanted == 'true' else 'partitions of '}a Delta table, at version {delta.version()}"
    )


def _needed(keys: Iterable[str]) -> list[str]:
    return ["path", *(f"partition.{key}" for key in keys)]


def _condition(table: Path, files: list[Path], keys: list[str], live: list[dict[str, Any]]) -> str:
    """SQL for the rows of `files`, which must be the whole table or whole partitions."""
    given = {file.parent.resolve() / file.name for file in files}
    inside, outside = set(), set()
    for entry in live:
        path = table / unquote(entry["path"])
        partition = tuple(entry[f"partition.{key}"] for key in keys)
        if path in given:
            inside.add(partition)
        elif path.exists():  # a lost file is for the scan to report
            outside.add(partition)
    if not outside:
        return "true"
    if not inside or inside & outside:
        raise InputError(
            f"These files are an outdated or arbitrary part of the Delta table {table}. Give that "
            "folder, or whole partitions that still have rows."
        )
    return " OR ".join(sorted(" AND ".join(map(_equals, keys, values)) for values in inside))


def _equals(key: str, value: object) -> str:
    return sql.name(key) + (" IS NULL" if value is None else f" = {sql.text(value)}")
