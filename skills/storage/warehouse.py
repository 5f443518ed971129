"""Bulk writes, for warehouses whose drivers send a query for each row and may not roll back."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

import pandas as pd
import sqlalchemy as sa
from sqlglot import Dialect, exp

IN_BULK = ("bigquery", "databricks", "redshift")
NO_ROLLBACK = ("bigquery", "databricks")
STATEMENT_BYTES = 900_000  # BigQuery takes a megabyte


def _execute(connection: sa.Connection, statement: str) -> None:
    connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def _name(connection: sa.Connection, table: sa.Table) -> str:
    return connection.dialect.identifier_preparer.format_table(table)


def _columns(connection: sa.Connection, names: Iterable[str], prefix: str = "") -> str:
    return ", ".join(prefix + connection.dialect.identifier_preparer.quote(name) for name in names)


def insert_in_bulk(connection: sa.Connection, table: sa.Table, rows: pd.DataFrame) -> None:
    """The values are written out, since Databricks takes only 256 parameters."""
    writer = Dialect.get_or_raise(connection.dialect.name).generator()
    time = sa.DateTime().compile(connection.dialect)

    def literal(value: object) -> str:
        if isinstance(value, datetime):
            return f"CAST('{value:%Y-%m-%d %H:%M:%S}' AS {time})"
        return writer.sql(exp.convert(None if pd.isna(value) else value))

    opening = f"INSERT INTO {_name(connection, table)} ({_columns(connection, rows)}) VALUES "
    cells = rows.astype(object).itertuples(index=False)
    values = pd.Series([f"({', '.join(map(literal, row))})" for row in cells], dtype=object)
    written = values.map(lambda row: len(row.encode()) + 1).cumsum()
    for _, batch in values.groupby(written // STATEMENT_BYTES):
        _execute(connection, opening + ",".join(batch))


@contextmanager
def beside(connection: sa.Connection, table: sa.Table, *names: str) -> Iterator[sa.Table]:
    """An empty table with these of the table's columns, or all, for the duration."""
    columns = (sa.Column(c.name, c.type) for c in table.c if c.name in names or not names)
    name = f"{table.name}_staging_{secrets.token_hex(4)}"
    staging = sa.Table(name, sa.MetaData(), *columns, schema=table.schema)
    staging.create(connection)
    try:
        yield staging
    finally:
        staging.drop(connection)


@contextmanager
def changing(connection: sa.Connection, table: sa.Table) -> Iterator[sa.Table]:
    """Yield a table to change, so that readers see all of the changes or none.

    With no transactions it is a copy, whose rows then replace the table's in one statement.
    """
    if connection.dialect.name not in NO_ROLLBACK:
        yield table
        return
    with beside(connection, table) as copy:
        connection.execute(copy.insert().from_select(table.c.keys(), table.select()))
        yield copy
        names = table.c.keys()
        _execute(
            connection,
            f"MERGE INTO {_name(connection, table)} AS t USING {_name(connection, copy)} AS s "
            f"ON FALSE WHEN NOT MATCHED THEN INSERT ({_columns(connection, names)}) "
            f"VALUES ({_columns(connection, names, 's.')}) WHEN NOT MATCHED BY SOURCE THEN DELETE",
        )
