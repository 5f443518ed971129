"""The tables that we write in the user's database."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading.fetch import ROWS_PER_TRIP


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
    if not connection.execute(mark.update().where(sa.true()).values(as_of=moment)).rowcount:
        connection.execute(mark.insert().values(as_of=moment))


def insert(
    connection: sa.Connection, table: sa.Table, rows: pd.DataFrame, **shared: object
) -> None:
    for start in range(0, len(rows), ROWS_PER_TRIP):
        batch = rows[start : start + ROWS_PER_TRIP].astype(object)
        records = batch.where(batch.notna(), None).to_dict("records")
        connection.execute(table.insert(), [record | shared for record in records])
