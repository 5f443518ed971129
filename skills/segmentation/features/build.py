"""Run a feature plan in DuckDB. Only the table with a row per entity enters pandas."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.recoding import COPY, NOT_KEPT, OTHER_VERSION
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
from segmentry.skills.workers import Progress

DIGITS = 11  # sums differ beyond these with the order of rows and the number of threads


def aggregate(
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
    tallies: Counter[str] = field(default_factory=Counter)  # each key ends a sentence

    @property
    def warnings(self) -> list[str]:
        aside = {f"row(s) were set aside: {why}.": n for why, n in self.set_aside.items()}
        return [f"{n:,} {what}" for what, n in (aside | self.tallies).items() if n]


def mostly_set_aside(rows_read: int, set_aside: dict[str, int]) -> str | None:
    meant = (UNMET, NOT_KEPT, OTHER_VERSION, COPY)
    rows_read -= sum(set_aside.get(why, 0) for why in meant)
    set_aside = {why: count for why, count in set_aside.items() if why not in meant}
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
    progress: Progress = lambda _: None,
    end: str = "",
) -> Built:
    """Rows come in an order that is random, and the same for the same data however it is sorted.

    The first n entities are therefore a fair sample. `end` is SQL for each row's own as-of time.
    """
    features, used, counts = _aggregated(db, plan.part(MAIN), table, as_of, end, progress)
    if plan.roles.kind == "table" and used > len(features):
        counts["repeats an entity's row"], used = used - len(features), len(features)
    parts, tallies = [features], Counter[str]()
    for name in (name for name in plan.sources if name != MAIN):
        part, _, aside = _aggregated(db, plan.part(name), table.sides[name], as_of, end)
        parts.append(part)
        aside.pop("no entity", None)  # its join tells of those
        tallies.update({f"row(s) of {name} were set aside: {why}.": n for why, n in aside.items()})
        if name == table.roster and len(
            idle := part.index.difference([*features.index, *plan.roles.nobody])
        ):
            features = features.reindex(features.index.append(idle))
            tallies[f"{plan.roles.noun} in {name} have no event, and count with none."] = len(idle)
    for space, part in zip(
        plan.texts, text_features(db, plan, table, as_of, features.index), strict=True
    ):
        parts.append(part)
        if space is plan.texts[0]:
            silent = f"{plan.roles.noun} have no usable word in {space.column!r}. Where segments "
            tallies[f"{silent}follow the text, theirs is -1."] = int(part.iloc[:, 0].isna().sum())
    features = finished(pd.concat([part.reindex(features.index) for part in parts], axis=1), plan)
    order = np.argsort(places_of(features, plan), kind="stable")
    return Built(features.iloc[order], used, counts, as_of, tallies)


def places_of(features: pd.DataFrame, plan: Plan) -> np.ndarray:
    """The numbers by which entities are put in their random order."""
    keys = features.index if plan.roles.entity else features.reset_index(drop=True)
    places = pd.util.hash_pandas_object(keys, index=False)
    if plan.roles.entity:
        return np.asarray(places)
    # Rows that are alike must not stay together, or the first n would be no fair sample.
    copies = places.groupby(places).cumcount().to_numpy(dtype="uint64")
    return np.where(copies, pd.util.hash_array(places.to_numpy() + copies), places)


def _aggregated(
    db: sql.Connection,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    end: str,
    progress: Progress = lambda _: None,
) -> tuple[pd.DataFrame, int, dict[str, int]]:
    """One source's features, the rows used, and those set aside by reason."""
    events = events_sql(plan, table, as_of, end)
    counts = dict(
        db.execute(f"SELECT aside, count(*) FROM {events} GROUP BY 1 ORDER BY 1").fetchall()
    )
    used = counts.pop(None, 0)
    usable = f"(FROM {events} WHERE aside IS NULL)" if counts else events
    queries = feature_queries(plan, as_of)
    features = aggregate(db, usable, queries, progress) if queries else pd.DataFrame()
    # These still get a segment, as do those for whom no feature has a value.
    if counts.keys() & {"no time", "older than the history used"} or all(
        f.row.per_level or f.is_text for f in plan.features
    ):
        features = features.reindex(db.execute(everyone_in(events)).df()[ENTITY])
    return features, used, counts


def finished(features: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """The plan's features as rounded floats, with the value of having no event filled in."""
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
