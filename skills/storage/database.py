"""Write assignments to the user's database."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.errors import InputError
from segmentry.skills.reading.database import connected
from segmentry.skills.storage.history import TYPES as HISTORY_TYPES
from segmentry.skills.storage.history import Snapshot, dates_in, record, tables_of
from segmentry.skills.storage.tables import (
    exactly,
    exists,
    insert,
    mark_of,
    our_table,
    rows_of,
    set_mark,
)
from segmentry.skills.storage.warehouse import changing

ASSIGNMENT_TYPES: dict[str, Any] = {
    "entity": sa.Text,
    "segment": sa.Integer,
    "persona": sa.Text,
    "confidence": sa.Float,
    "outlier": sa.Boolean,
}


AUDIENCE_TYPES: dict[str, Any] = {
    **dict.fromkeys(["campaign", "entity", "persona", "group", "action"], sa.Text),
    "segment": sa.Integer,
    "score": sa.Float,
}


def check_audience_table(url: str, password: str | None, table: str, create: bool) -> None:
    with connected(url, password, create) as connection:
        our_table(connection, table, AUDIENCE_TYPES, "--write-table")


def write_audience(
    url: str, password: str | None, table: str, campaign: str, audience: pd.DataFrame
) -> None:
    """Replace this campaign's rows, in one transaction. Those of other campaigns stay."""
    with connected(url, password) as connection:
        target = our_table(connection, table, AUDIENCE_TYPES, "--write-table")
        target.create(connection, checkfirst=True)
        with changing(connection, target) as own:
            connection.execute(own.delete().where(exactly(connection, own.c.campaign) == campaign))
            insert(connection, own, audience.reindex(columns=[*AUDIENCE_TYPES]), campaign=campaign)
        connection.commit()


def erase_rows(url: str, password: str | None, table: str, ids: Sequence[str]) -> int | None:
    """Delete these entities from one of our tables. Return their rows; None if it is not ours."""
    schema, _, name = table.rpartition(".")
    with connected(url, password) as connection:
        if not (catalogue := sa.inspect(connection)).has_table(name, schema or None):
            return None
        found = {column["name"].lower() for column in catalogue.get_columns(name, schema or None)}
        if found not in (set(kind) for kind in (ASSIGNMENT_TYPES, AUDIENCE_TYPES, HISTORY_TYPES)):
            return None
        target = sa.Table(name, sa.MetaData(), sa.Column("entity", sa.Text), schema=schema or None)
        count = 0
        for own in rows_of(connection, target, ids):
            count += (
                connection.scalar(sa.select(sa.func.count()).select_from(target).where(own)) or 0
            )
            connection.execute(target.delete().where(own))
        connection.commit()
    return count


def check_targets(
    url: str, password: str | None, table: str | None, history: str | None, create: bool
) -> None:
    """Refuse early what `write_tables` would refuse."""
    with connected(url, password, create) as connection:
        if table:
            _target(connection, table)
            mark_of(connection, table, "--write-table")
        if history:
            tables_of(connection, history)


def state_of(
    url: str, password: str | None, table: str | None, history: str | None
) -> dict[str, tuple[int, datetime | None]]:
    """For each of the two that exists: the entities that it holds now, and its time if known."""
    found = {}
    with connected(url, password) as connection:
        if table and exists(connection, target := _target(connection, table)):
            mark, count = mark_of(connection, table, "--write-table"), sa.func.count()
            as_of = connection.scalar(mark.select()) if exists(connection, mark) else None
            found[table] = connection.scalar(sa.select(count).select_from(target)) or 0, as_of
        if history and exists(connection, (pair := tables_of(connection, history))[0]):
            is_open = pair[0].c.valid_to.is_(None)
            entities = connection.scalar(sa.select(sa.func.count()).where(is_open)) or 0
            found[history] = entities, max(dates_in(connection, *pair), default=None)
    return found


def changed_since(url: str, password: str | None, history: str, moment: datetime) -> pd.DataFrame:
    """The rows of the history that began or ended at this moment or later."""
    with connected(url, password) as connection:
        table, moment = tables_of(connection, history)[0], moment.replace(microsecond=0)
        if not exists(connection, table):
            return pd.DataFrame(columns=table.c.keys())
        later = (table.c.valid_from >= moment) | (table.c.valid_to >= moment)
        return pd.read_sql(table.select().where(later), connection)


def _target(connection: sa.Connection, table: str) -> sa.Table:
    return our_table(connection, table, ASSIGNMENT_TYPES, "--write-table")


def write_tables(
    url: str,
    password: str | None,
    assignments: pd.DataFrame,
    table: str | None,
    snapshot: Snapshot | None = None,
    as_of: datetime | None = None,
) -> str | None:
    """Replace the table's rows and add to the history, in one transaction if there are any.

    Grants, indexes and views stay. Return a warning if the history is newer, and so was left.
    """
    if table and as_of:
        # A user who may only fill a table that was made for them does without its time.
        with suppress(InputError), connected(url, password) as connection:
            _target(connection, table)
            mark_of(connection, table, "--write-table").create(connection, checkfirst=True)
            connection.commit()
    with connected(url, password) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would commit the CREATE
        if table:  # first, since MySQL and Oracle commit when a table is made
            _target(connection, table).create(connection, checkfirst=True)
        newer = record(connection, snapshot, assignments) if snapshot else None
        if table:
            with changing(connection, _target(connection, table)) as target:
                connection.execute(target.delete().where(sa.true()))  # BigQuery wants a WHERE
                insert(connection, target, assignments)
            if exists(connection, mark := mark_of(connection, table, "--write-table")):
                set_mark(connection, mark, as_of)
        connection.commit()
    if snapshot and newer:
        return (
            f"--history-table was left as it was: it runs to {newer}, and this data to "
            f"{snapshot.as_of}. 'segmentry rollback' takes it back to an earlier result."
        )
    return None
