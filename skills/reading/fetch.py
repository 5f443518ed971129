"""A database's rows into Parquet, through Arrow, with the types that the database gave them."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

ROWS_PER_TRIP = 20_000
# By PostgreSQL's type. Any other comes as text, and is read as a file's cell would be.
_CASTS = {
    **dict.fromkeys(["int2", "int4", "int8", "float8", "text", "varchar"], "{0}"),
    **dict.fromkeys(
        ["date", "timestamp", "timestamptz"], "CASE WHEN isfinite({0}) THEN {0}::timestamp END"
    ),
    "float4": "{0}::text::float8",
    "bytea": "NULL::text",
}


def run(connection: sa.Connection, statement: str) -> sa.CursorResult[Any]:
    options = {"yield_per": ROWS_PER_TRIP, "no_parameters": True}
    return connection.exec_driver_sql(statement, execution_options=options)


def fetch(connection: sa.Connection, statement: str, folder: Path) -> list[str]:
    """Write files, whose names are in order, with columns c0, c1 and so on. Return the header."""
    if connection.dialect.driver == "psycopg" and find_spec("adbc_driver_postgresql"):
        return _by_adbc(connection, statement, folder)
    rows = run(connection, statement)
    for number, batch in enumerate(rows.partitions(ROWS_PER_TRIP)):
        arrays = {f"c{n}": _array(cells) for n, cells in enumerate(zip(*batch, strict=True))}
        # A column with no value here must not decide the type that other batches give it.
        filled = {name: array for name, array in arrays.items() if array.null_count < len(array)}
        pq.write_table(
            pa.table(filled or {"none": pa.nulls(len(batch))}), folder / f"{number:09}.parquet"
        )
    return list(rows.keys())


def _array(cells: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {datetime}:  # the hour on the clock is what a segment's habits are in
        return pa.array([cell and cell.replace(tzinfo=None) for cell in cells])
    if kinds in ({str}, {date}, {float}) or (
        kinds == {int} and all(abs(c or 0) < 2**63 for c in cells)
    ):
        return pa.array(cells)
    return pa.array(map(_text, cells), pa.string())


def _text(cell: object) -> str | None:
    if cell is None or isinstance(cell, bytes | memoryview):
        return None
    return json.dumps(cell, default=str) if isinstance(cell, dict | list) else str(cell)


def _by_adbc(connection: sa.Connection, statement: str, folder: Path) -> list[str]:
    """PostgreSQL's binary COPY, with no Python for a cell."""
    import adbc_driver_postgresql.dbapi as adbc
    from psycopg.conninfo import make_conninfo

    own: Any = connection.connection.driver_connection
    plain = {"no_parameters": True}
    probe = connection.exec_driver_sql(
        f"SELECT * FROM ({statement}\n) AS t LIMIT 0", execution_options=plain
    )
    columns: Any = probe.cursor.description
    cells = []
    for n, column in enumerate(columns):
        known = own.adapters.types.get(column.type_code)  # for an array, its element's type
        kind = known.name if known and known.oid == column.type_code else ""
        cast = (
            "{0}::float8" if kind == "numeric" and column.scale else _CASTS.get(kind, "{0}::text")
        )
        cells.append(f"{cast.format(f'c{n}')} AS c{n}")
    renamed = ", ".join(f"c{n}" for n in range(len(cells)))
    address = make_conninfo(own.info.dsn, password=own.info.password or None)
    try:
        with adbc.connect(address) as fast, fast.cursor() as cursor:
            cursor.executescript("SET TRANSACTION READ ONLY")
            cursor.execute(f"SELECT {', '.join(cells)} FROM ({statement}\n) AS t({renamed})")
            batches = cursor.fetch_record_batch()
            with pq.ParquetWriter(
                folder / "rows.parquet", batches.schema, compression="lz4"
            ) as writer:
                for batch in batches:
                    writer.write_batch(batch, row_group_size=122_880)
    except (adbc.Error, pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # the disk's
            raise
        raise sa.exc.SQLAlchemyError(str(error)) from None
    return [column.name for column in columns]
