"""Who was in which segment, from when to when: a slowly changing dimension of type 2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from segmentry.skills.storage.tables import insert, our_table

OPTION = "--history-table"
TYPES: dict[str, Any] = {
    "entity": sa.String(255),  # not every database can index Text
    "segment": sa.Integer,
    "persona": sa.String(255),
    "valid_from": sa.DateTime,
    "valid_to": sa.DateTime,
    "run": sa.String(255),
}
# A run in which nobody moved leaves no trace in the history, so its date is kept beside it.
MARK, MARK_TYPES = "{}_as_of", {"as_of": sa.DateTime}
IDS_PER_STATEMENT = 500


@dataclass(frozen=True)
class Snapshot:
    table: str
    as_of: datetime
    run: str


def tables_of(connection: sa.Connection, table: str) -> tuple[sa.Table, sa.Table]:
    history = our_table(connection, table, TYPES, OPTION)
    if connection.dialect.name in ("sqlite", "postgresql", "mysql", "mariadb", "mssql", "oracle"):
        sa.Index(f"{history.name}_entity", history.c.entity)  # a warehouse has no indexes
    return history, our_table(connection, MARK.format(table), MARK_TYPES, OPTION)


def record(
    connection: sa.Connection, snapshot: Snapshot, assignments: pd.DataFrame
) -> datetime | None:
    """Bring the history to this snapshot. If it is already past it, return its date instead."""
    history, mark = tables_of(connection, snapshot.table)
    for table in (history, mark):
        table.create(connection, checkfirst=True)
    row, now = history.c, snapshot.as_of.replace(microsecond=0)
    connection.execute(mark.update().where(sa.true()).values(as_of=mark.c.as_of))  # the lock
    dates = [
        connection.scalar(sa.select(sa.func.max(c)))
        for c in (row.valid_from, row.valid_to, mark.c.as_of)
    ]
    if dates[0] and (newest := max(filter(None, dates))) > now:
        return newest
    if not connection.execute(mark.update().where(sa.true()).values(as_of=now)).rowcount:
        connection.execute(mark.insert().values(as_of=now))

    wanted = assignments.set_index("entity")[["segment", "persona"]]
    is_open = row.valid_to.is_(None)
    # A second snapshot of one moment replaces the first, for those on whom the two differ.
    for ids in _chunks(_differing(connection, history, wanted) if now in dates else []):
        connection.execute(
            history.delete().where(ids_in := row.entity.in_(ids), row.valid_from == now)
        )
        connection.execute(
            history.update().where(ids_in, row.valid_to == now).values(valid_to=None)
        )
    changed = _differing(connection, history, wanted)
    for ids in _chunks(changed):
        connection.execute(
            history.update().where(row.entity.in_(ids), is_open).values(valid_to=now)
        )
    begun = wanted[wanted.index.isin(changed)].reset_index()
    insert(connection, history, begun, valid_from=now, run=snapshot.run)
    for segment, name in wanted.dropna().drop_duplicates().itertuples(index=False):
        # A renaming is no move.
        renamed = history.update().where(is_open, row.segment == int(segment), row.persona != name)
        connection.execute(renamed.values(persona=name))
    return None


def _differing(connection: sa.Connection, history: sa.Table, wanted: pd.DataFrame) -> list[str]:
    """Those who have moved, come or gone."""
    query = sa.select(history.c.entity, history.c.segment).where(history.c.valid_to.is_(None))
    known = {row.entity: row.segment for row in connection.execute(query)}
    now = wanted.segment.to_dict()
    return sorted(
        entity for entity in known.keys() | now.keys() if known.get(entity) != now.get(entity)
    )


def _chunks(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[at : at + IDS_PER_STATEMENT] for at in range(0, len(ids), IDS_PER_STATEMENT))
