"""The tables that we write in the user's database."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading.fetch import ROWS_PER_TRIP
from segmentry.skills.storage.warehouse import IN_BULK, beside, insert_in_bulk

IDS_PER_STATEMENT = 500


def our_table(
    connection: sa.Connection, table: str, types: Mapping[str, Any], option: str
) -> sa.Table:
    """A name is quoted only where it must be, so that Oracle and Snowflake fold it as usual."""
    schema, _, name = table.rpartition(".")
    catalogue = sa.inspect(connection)
    if catalogue.has_table(name, schema or None):
        found = [column["name"] for column in catalogue.get_columns(name, schema or None)]
        if {column.lower() for column in found} != set(types):
            raise InputError(
                f"The table {table!r} holds something else ({listing(found)}), and will not be "
                f"replaced. Give {option} a new name."
            )
    columns = (sa.Column(column, kind) for column, kind in types.items())
    return sa.Table(name, sa.MetaData(), *columns, schema=schema or None)


def exists(connection: sa.Connection, table: sa.Table) -> bool:
    return sa.inspect(connection).has_table(table.name, table.schema)


def mark_of(connection: sa.Connection, table: str, option: str) -> sa.Table:
    """The table of one row, beside another, with the time of the data that last filled that."""
    return our_table(connection, f"{table}_as_of", {"as_of": sa.DateTime}, option)


def set_mark(connection: sa.Connection, mark: sa.Table, as_of: datetime | None) -> None:
    moment = as_of and as_of.replace(microsecond=0)
    # Not every driver counts the rows that it has updated.
    if connection.scalar(sa.select(sa.func.count()).select_from(mark)):
        connection.execute(mark.update().where(sa.true()).values(as_of=moment))
    else:
        connection.execute(mark.insert().values(as_of=moment))


def exactly(connection: sa.Connection, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """Text, to compare with its case. MySQL and SQL Server ignore that by default."""
    if connection.dialect.name in ("mysql", "mariadb"):
        return sa.cast(column, mysql.CHAR(charset="utf8mb4")).collate("utf8mb4_bin")
    return column.collate("Latin1_General_BIN2") if connection.dialect.name == "mssql" else column


def rows_of(
    connection: sa.Connection, table: sa.Table, ids: Sequence[str]
) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that together find these entities' rows. Each is to be used before the next."""
    entity = table.c.entity
    if ids and connection.dialect.name in IN_BULK:
        with beside(connection, table, entity.name) as listed:
            insert(connection, listed, pd.DataFrame({entity.name: ids}))
            yield entity.in_(listed.select())
        return
    for at in range(0, len(ids), IDS_PER_STATEMENT):
        some, exact = ids[at : at + IDS_PER_STATEMENT], exactly(connection, entity)
        yield entity.in_(some) if exact is entity else entity.in_(some) & exact.in_(some)


def insert(
    connection: sa.Connection, table: sa.Table, rows: pd.DataFrame, **shared: object
) -> None:
    if connection.dialect.name in IN_BULK:
        return insert_in_bulk(connection, table, rows.assign(**shared))
    for start in range(0, len(rows), ROWS_PER_TRIP):
        batch = rows[start : start + ROWS_PER_TRIP].astype(object)
        records = batch.where(batch.notna(), None).to_dict("records")
        connection.execute(table.insert(), [record | shared for record in records])
