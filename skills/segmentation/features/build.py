"""Run a feature plan in DuckDB. Only the table with a row per entity enters pandas."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.compile import (
    EVENTS,
    absent_value,
    events_sql,
    feature_queries,
)
from segmentry.skills.segmentation.features.plan import ENTITY, Plan

DIGITS = 11  # sums differ beyond these with the order of rows and the number of threads
HALVED_ENTITIES = 4_000

Progress = Callable[[float], None]  # is told the share of the work that is done
Runner = Callable[[sql.Connection, str, list[str], Progress], pd.DataFrame]


def run_here(
    db: sql.Connection, events: str, queries: list[str], progress: Progress = lambda _: None
) -> pd.DataFrame:
    """Run the plan's queries over the relation `events`, and join their answers."""
    db.execute(f"CREATE OR REPLACE TEMP VIEW {EVENTS} AS FROM {events}")
    parts = []
    for done, query in enumerate(queries, start=1):
        parts.append(db.execute(query).df().set_index(ENTITY))
        progress(done / len(queries))
    return pd.concat(parts, axis=1)


@dataclass(frozen=True)
class Built:
    features: pd.DataFrame  # indexed by entity
    rows_used: int
    set_aside: dict[str, int]
    as_of: datetime | None

    @property
    def warnings(self) -> list[str]:
        return [f"{n:,} row(s) were set aside: {why}." for why, n in self.set_aside.items()]


def mostly_set_aside(rows_read: int, set_aside: dict[str, int]) -> str | None:
    if 2 * sum(set_aside.values()) <= rows_read:
        return None
    return (
        f"{sum(set_aside.values()):,} of the {rows_read:,} rows were set aside "
        f"({max(set_aside, key=set_aside.__getitem__)}). Give only the rows that are meant."
    )


def build_features(
    db: sql.Connection,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    run: Runner = run_here,
    progress: Progress = lambda _: None,
) -> Built:
    """Rows come in an order that is random, and the same for the same data however it is sorted.

    The first n entities are therefore a fair sample.
    """
    events = events_sql(plan, table, as_of)
    counts = dict(
        db.execute(f"SELECT aside, count(*) FROM {events} GROUP BY 1 ORDER BY 1").fetchall()
    )
    used = counts.pop(None, 0)
    usable = f"(FROM {events} WHERE aside IS NULL)" if counts else events
    features = run(db, usable, feature_queries(plan, as_of), progress)
    if counts.keys() & {"no time", "older than the history used"}:  # they still get a segment
        everyone = f"SELECT DISTINCT {ENTITY} FROM {events} WHERE aside IS DISTINCT FROM "
        everyone += f"'after the as-of time' AND {ENTITY} IS NOT NULL"
        features = features.reindex(db.execute(everyone).df()[ENTITY])
    features = _finished(features, plan)
    if plan.roles.kind == "table" and used > len(features):
        counts["repeats an entity's row"], used = used - len(features), len(features)
    keys = features.index if plan.roles.entity else features.reset_index(drop=True)
    order = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return Built(features.iloc[np.argsort(order, kind="stable")], used, counts, as_of)


def build_halves(
    db: sql.Connection, plan: Plan, table: Table, entities: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build every feature twice, each time from half of an entity's days, for a sample of entities.

    Days are halved, not rows: the lines of one order agree with each other whatever the customer.
    """
    db.register("sampled", pd.DataFrame({ENTITY: entities[:HALVED_ENTITIES]}))
    events = events_sql(plan, table, plan.as_of)
    occasion = "ago" if plan.horizon else "line"
    chosen = f"FROM {events} SEMI JOIN sampled USING ({ENTITY}) WHERE aside IS NULL"
    halved = f"SELECT * REPLACE (((hash({ENTITY}, {occasion}) >> 20) % 2) || {ENTITY} AS {ENTITY})"
    lines = f"SELECT *, hash(rows) AS line FROM (SELECT * {chosen}) AS rows"
    db.execute(f"CREATE OR REPLACE TEMP TABLE halved AS {halved} FROM ({lines})")
    both = _finished(run_here(db, "halved", feature_queries(plan, plan.as_of)), plan)
    first, second = (both[both.index.str[0] == half].rename(lambda key: key[1:]) for half in "01")
    shared = first.index.intersection(second.index).sort_values()
    return first.loc[shared], second.loc[shared]


def _finished(features: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    values = np.empty((len(features), len(plan.features)), order="F")
    for position, feature in enumerate(plan.features):
        column = features[feature.name].to_numpy(dtype=float, na_value=np.nan)
        if plan.roles.kind == "events" and feature.builder != "static_attributes":
            column = _rounded(column)
        absent = absent_value(plan, feature)
        values[:, position] = np.where(
            np.isfinite(column), column, np.nan if absent is None else absent
        )
    index = pd.Index(features.index.astype(str), name=ENTITY)
    return pd.DataFrame(values, index, list(plan.by_name), copy=False)


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        scale = 10.0 ** (DIGITS - np.ceil(np.log10(np.abs(values))))
        return np.where(values == 0, 0.0, np.round(values * scale) / scale)
