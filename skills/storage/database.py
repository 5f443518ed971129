"""Write assignments to the user's database."""

from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.reading.database import connected
from segmentry.skills.storage.history import Snapshot, record, tables_of
from segmentry.skills.storage.tables import insert, our_table

ASSIGNMENT_TYPES: dict[str, Any] = {
    "entity": sa.Text,
    "segment": sa.Integer,
    "persona": sa.Text,
    "confidence": sa.Float,
    "outlier": sa.Boolean,
}


def check_targets(
    url: str, password: str | None, table: str | None, history: str | None, create: bool
) -> None:
    """Refuse early what `write_tables` would refuse."""
    with connected(url, password, create) as connection:
        if table:
            our_table(connection, table, ASSIGNMENT_TYPES, "--write-table")
        if history:
            tables_of(connection, history)


def write_tables(
    url: str,
    password: str | None,
    assignments: pd.DataFrame,
    table: str | None,
    snapshot: Snapshot | None = None,
) -> str | None:
    """Replace the table's rows and add to the history, in one transaction.

    Grants, indexes and views stay. Return a warning if the history is newer, and so was left.
    """
    with connected(url, password) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would commit the CREATE
        newer = record(connection, snapshot, assignments) if snapshot else None
        if table:
            target = our_table(connection, table, ASSIGNMENT_TYPES, "--write-table")
            target.create(connection, checkfirst=True)
            connection.execute(target.delete().where(sa.true()))  # BigQuery wants a WHERE
            insert(connection, target, assignments)
        connection.commit()
    if snapshot and newer:
        return (
            f"--history-table was left as it was: it runs to {newer}, and this data to "
            f"{snapshot.as_of}."
        )
    return None
