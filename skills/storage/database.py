"""Write assignments to the user's database."""

from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading.database import connected
from segmentry.skills.reading.fetch import ROWS_PER_TRIP

ASSIGNMENT_TYPES: dict[str, Any] = {
    "entity": sa.Text,
    "segment": sa.Integer,
    "persona": sa.Text,
    "confidence": sa.Float,
    "outlier": sa.Boolean,
}


def check_target(url: str, password: str | None, table: str) -> None:
    """Refuse early a table that `write_assignments` would refuse."""
    with connected(url, password) as connection:
        _target(connection, table)


def _target(connection: sa.Connection, table: str) -> sa.Table:
    schema, _, name = table.rpartition(".")
    catalogue = sa.inspect(connection)
    if catalogue.has_table(name, schema or None):
        found = [column["name"] for column in catalogue.get_columns(name, schema or None)]
        if set(found) != set(ASSIGNMENT_TYPES):
            raise InputError(
                f"The table {table!r} holds something other than assignments ({listing(found)}), "
                "and will not be replaced. Give --write-table a new name."
            )
    columns = (sa.Column(column, kind) for column, kind in ASSIGNMENT_TYPES.items())
    return sa.Table(name, sa.MetaData(), *columns, schema=schema or None)


def write_assignments(
    url: str, password: str | None, table: str, assignments: pd.DataFrame
) -> None:
    """Replace the table's rows in one transaction. Its grants, indexes and views stay."""
    with connected(url, password) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would commit the CREATE
        target = _target(connection, table)
        target.create(connection, checkfirst=True)
        connection.execute(target.delete().where(sa.true()))  # BigQuery wants a WHERE
        for start in range(0, len(assignments), ROWS_PER_TRIP):
            batch = assignments[start : start + ROWS_PER_TRIP].astype(object)
            connection.execute(target.insert(), batch.where(batch.notna(), None).to_dict("records"))
        connection.commit()
