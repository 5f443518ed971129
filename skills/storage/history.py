"""Who was in which segment, from when to when: a slowly changing dimension of type 2."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.storage.tables import exists, insert, mark_of, our_table, rows_of, set_mark
from segmentry.skills.storage.warehouse import changing

OPTION = "--history-table"
TYPES: dict[str, Any] = {
    "entity": sa.String(255),  # not every database can index Text
    "segment": sa.Integer,
    "persona": sa.String(255),
    "valid_from": sa.DateTime,
    "valid_to": sa.DateTime,
    "run": sa.String(255),
}


@dataclass(frozen=True)
class Snapshot:
    table: str
    as_of: datetime
    run: str
    # The former names of segments that are the same as they were. Any other new name is a move.
    renamed: Mapping[int, str] = field(default_factory=dict)
    rewind: bool = False  # undo whatever was recorded for a later time


def tables_of(connection: sa.Connection, table: str) -> tuple[sa.Table, sa.Table]:
    history = our_table(connection, table, TYPES, OPTION)
    if connection.dialect.name in ("sqlite", "postgresql", "mysql", "mariadb", "mssql", "oracle"):
        sa.Index(f"{history.name}_entity", history.c.entity)  # a warehouse has no indexes
    # A run in which nobody moved leaves no trace in the history, so its date is kept beside it.
    return history, mark_of(connection, table, OPTION)


def dates_in(connection: sa.Connection, history: sa.Table, mark: sa.Table) -> list[datetime]:
    """The newest of each column of times. None, if the history has no row."""
    columns = [history.c.valid_from, history.c.valid_to]
    columns += [mark.c.as_of] if exists(connection, mark) else []
    dates = [connection.scalar(sa.select(sa.func.max(column))) for column in columns]
    return list(filter(None, dates)) if dates[0] else []


def record(
    connection: sa.Connection, snapshot: Snapshot, assignments: pd.DataFrame
) -> datetime | None:
    """Bring the history to this snapshot. If it is already past it, return its date instead."""
    history, mark = tables_of(connection, snapshot.table)
    for table in (history, mark):
        table.create(connection, checkfirst=True)
    now = snapshot.as_of.replace(microsecond=0)
    connection.execute(mark.update().where(sa.true()).values(as_of=mark.c.as_of))  # the lock
    dates = dates_in(connection, history, mark)
    if (newest := max(dates, default=now)) > now and not snapshot.rewind:
        return newest
    with changing(connection, history) as table:
        if snapshot.rewind:
            connection.execute(table.delete().where(table.c.valid_from > now))
            connection.execute(table.update().where(table.c.valid_to > now).values(valid_to=None))
        _update(connection, table, snapshot, assignments, again=snapshot.rewind or now in dates)
    set_mark(connection, mark, now)
    return None


def _update(
    connection: sa.Connection,
    history: sa.Table,
    snapshot: Snapshot,
    assignments: pd.DataFrame,
    again: bool,
) -> None:
    """`again` says that the history may already have this moment."""
    row, now = history.c, snapshot.as_of.replace(microsecond=0)
    wanted = assignments.set_index("entity")[["segment", "persona"]]
    is_open, names = row.valid_to.is_(None), dict(wanted.drop_duplicates().to_numpy())
    for segment in snapshot.renamed.keys() & names.keys():
        called = is_open & (row.segment == segment) & (row.persona == snapshot.renamed[segment])
        connection.execute(history.update().where(called).values(persona=names[segment]))
    # A second snapshot of one moment replaces the first, for those on whom the two differ.
    differing = _differing(connection, history, wanted) if again else []
    for own in rows_of(connection, history, differing):
        connection.execute(history.delete().where(own, row.valid_from == now))
        connection.execute(history.update().where(own, row.valid_to == now).values(valid_to=None))
    changed = _differing(connection, history, wanted)
    for own in rows_of(connection, history, changed):
        connection.execute(history.update().where(own, is_open).values(valid_to=now))
    begun = wanted[wanted.index.isin(changed)].reset_index()
    insert(connection, history, begun, valid_from=now, run=snapshot.run)


def _differing(connection: sa.Connection, history: sa.Table, wanted: pd.DataFrame) -> list[str]:
    """Those who have moved, come or gone. A fresh run's segment 0 is not the last one's."""
    rows = connection.execute(history.select().where(history.c.valid_to.is_(None)))
    known = {row.entity: (row.segment, row.persona or "") for row in rows}
    now = {entity: (n, name) for entity, n, name in wanted.fillna({"persona": ""}).itertuples()}
    return sorted(
        entity for entity in known.keys() | now.keys() if known.get(entity) != now.get(entity)
    )
