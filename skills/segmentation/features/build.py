"""Run a feature plan in DuckDB. Only the table with a row per entity enters pandas."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.reading.related.weave import UNMET
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.compile import (
    EVENTS,
    absent_value,
    events_sql,
    everyone_in,
    feature_queries,
)
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.features.written import text_features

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
    notes: list[str] = field(default_factory=list)  # on the related tables

    @property
    def warnings(self) -> list[str]:
        return [
            f"{n:,} row(s) were set aside: {why}." for why, n in self.set_aside.items()
        ] + self.notes


def mostly_set_aside(rows_read: int, set_aside: dict[str, int]) -> str | None:
    rows_read -= set_aside.get(UNMET, 0)  # as was asked
    set_aside = {why: count for why, count in set_aside.items() if why != UNMET}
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
    features, used, counts = _aggregated(db, plan.part(MAIN), table, as_of, run, progress)
    if plan.roles.kind == "table" and used > len(features):
        counts["repeats an entity's row"], used = used - len(features), len(features)
    parts, notes = [features], []
    for name in (name for name in plan.sources if name != MAIN):
        part, _, aside = _aggregated(
            db, plan.part(name), table.sides[name], as_of, run, lambda _: None
        )
        parts.append(part)
        aside.pop("no entity", None)  # its join tells of those
        notes += [f"{n:,} row(s) of {name} were set aside: {why}." for why, n in aside.items()]
        if name == table.roster and len(
            idle := part.index.difference([*features.index, *plan.roles.nobody])
        ):
            features = features.reindex(features.index.append(idle))
            notes.append(
                f"{len(idle):,} {plan.roles.noun} in {name} have no event, and count with none."
            )
    for space, part in zip(
        plan.texts, text_features(db, plan, table, as_of, features.index), strict=True
    ):
        parts.append(part)
        if space is plan.texts[0] and (silent := part.iloc[:, 0].isna().sum()):
            notes.append(
                f"{silent:,} {plan.roles.noun} have no usable word in {space.column!r}. Where "
                "segments follow the text, theirs is -1."
            )
    features = _finished(pd.concat([part.reindex(features.index) for part in parts], axis=1), plan)
    keys = features.index if plan.roles.entity else features.reset_index(drop=True)
    order = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return Built(features.iloc[np.argsort(order, kind="stable")], used, counts, as_of, notes)


def _aggregated(
    db: sql.Connection,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    run: Runner,
    progress: Progress,
) -> tuple[pd.DataFrame, int, dict[str, int]]:
    """One source's features, the rows used, and those set aside by reason."""
    events = events_sql(plan, table, as_of)
    counts = dict(
        db.execute(f"SELECT aside, count(*) FROM {events} GROUP BY 1 ORDER BY 1").fetchall()
    )
    used = counts.pop(None, 0)
    usable = f"(FROM {events} WHERE aside IS NULL)" if counts else events
    queries = feature_queries(plan, as_of)
    features = run(db, usable, queries, progress) if queries else pd.DataFrame()
    # These still get a segment, as do those for whom no feature has a value.
    if counts.keys() & {"no time", "older than the history used"} or all(
        f.row.per_level or f.is_text for f in plan.features
    ):
        features = features.reindex(db.execute(everyone_in(events)).df()[ENTITY])
    return features, used, counts


def build_halves(
    db: sql.Connection, plan: Plan, table: Table, entities: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Build the logs' features for a sample, twice: each time from half of an entity's days.

    Days are halved, not rows: the lines of one order agree with each other whatever the customer.
    """
    db.register("sampled", pd.DataFrame({ENTITY: entities[:HALVED_ENTITIES]}))
    plan = plan.but(features=[feature for feature in plan.features if not feature.is_text])
    parts = {name: plan.part(name) for name in plan.sources}
    logs = {
        name: part for name, part in parts.items() if part.roles.kind == "events" and part.features
    }
    if not logs:
        return None
    tables = {MAIN: table} | table.sides
    halved = [_halved(db, part, tables[name]) for name, part in logs.items()]
    both = pd.concat([part.reindex(halved[0].index) for part in halved], axis=1)
    both = _finished(both, plan.but(features=[f for f in plan.features if f.source in logs]))
    first, second = (both[both.index.str[0] == half].rename(lambda key: key[1:]) for half in "01")
    shared = first.index.intersection(second.index).sort_values()
    return first.loc[shared], second.loc[shared]


def _halved(db: sql.Connection, plan: Plan, table: Table) -> pd.DataFrame:
    """Each entity's id gets a 0 or a 1 in front."""
    events = events_sql(plan, table, plan.as_of)
    occasion = "ago" if plan.horizon and plan.roles.time else "line"
    chosen = f"FROM {events} SEMI JOIN sampled USING ({ENTITY}) WHERE aside IS NULL"
    halved = f"SELECT * REPLACE (((hash({ENTITY}, {occasion}) >> 20) % 2) || {ENTITY} AS {ENTITY})"
    lines = f"SELECT *, hash(rows) AS line FROM (SELECT * {chosen}) AS rows"
    db.execute(f"CREATE OR REPLACE TEMP TABLE halved AS {halved} FROM ({lines})")
    return run_here(db, "halved", feature_queries(plan, plan.as_of))


def _finished(features: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    values = np.empty((len(features), len(plan.features)), order="F")
    for position, feature in enumerate(plan.features):
        column = features[feature.name].to_numpy(dtype=float, na_value=np.nan)
        if feature.builder != "static_attributes":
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
