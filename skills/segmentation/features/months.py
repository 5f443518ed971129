"""A log's features as they were at the end of each past month, all built in one pass."""

from datetime import datetime, time

import numpy as np
import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import build_features
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan

MONTHS = 24
# Entities that are followed: as many as have so many events, counted once for each month.
EVENT_MONTHS, FEWEST, MOST = 3_000_000, 3_000, 10_000
AS_OF = "\tas of"  # no column or feature has a tab in its name
_KEY, _DIGITS = "\tkey", 2


def month_ends(plan: Plan) -> list[datetime]:
    """Those with at least four weeks of the log before them, and one week after."""
    if not (plan.as_of and plan.roles.time and plan.roles.entity and plan.roles.has_habits):
        return []
    today = pd.Timestamp(plan.as_of.date())
    first = today - pd.Timedelta(days=plan.history_days - 27)
    ends = pd.date_range(first, today - pd.Timedelta(days=7), freq="ME")[-MONTHS:]
    return [datetime.combine(end.date(), time.max) for end in ends]


def monthly_features(
    db: sql.Connection, plan: Plan, table: Table, entities: pd.Index, events_each: float
) -> pd.DataFrame:
    """A row for each month and each of the first `entities` that was known by then.

    Each pair is an entity of its own, for which the month's end is the as-of time.
    """
    ends = month_ends(plan)
    count = np.clip(2 * EVENT_MONTHS / (events_each * len(ends)), FEWEST, MOST)
    followed = entities[: int(count)]
    db.register("followed", followed.to_frame(index=False))
    moments = ", ".join(
        f"('{n:0{_DIGITS}}', {sql.text(at)}::TIMESTAMP)" for n, at in enumerate(ends)
    )
    moments = f"(VALUES {moments}) AS moments({sql.name(_KEY)}, {sql.name(AS_OF)})"

    def by_month(name: str, own: Table, number: int) -> Table:
        roles = plan.part(name).roles
        entity, key = roles.entity_sql(own), sql.name(str(roles.entity))
        needed = dict.fromkeys([*plan.sources[name].types, *roles.columns, "file_row_number"])
        present = db.sql(f"FROM {own.relation}").columns
        needed = dict.fromkeys(column for column in needed if column in present)
        cells = ", ".join(
            f"{entity} AS {key}" if column == roles.entity else sql.name(column)
            for column in needed
        )
        theirs = f"SELECT {cells} FROM {own.relation} WHERE {entity} IN (FROM followed)"
        db.execute(f"CREATE OR REPLACE TEMP TABLE theirs{number} AS {theirs}")
        known = f"{sql.name(roles.time)} > {sql.name(AS_OF)}" if roles.time else "false"
        return own.but(
            view=f"""(SELECT * REPLACE ({sql.name(_KEY)} || {key} AS {key})
                FROM theirs{number}, {moments} WHERE NOT coalesce({known}, false))""",
            kept="true",
            columns=[c.but(min=None) if c.name == roles.entity else c for c in own.columns],
        )

    tables = {MAIN: table} | table.sides
    tables = {name: by_month(name, tables[name], n) for n, name in enumerate(plan.sources)}
    paired = tables.pop(MAIN).but(sides=tables)
    features = build_features(db, plan, paired, plan.as_of, end=sql.name(AS_OF)).features
    days = pd.DatetimeIndex(ends).normalize()[features.index.str[:_DIGITS].astype(int)]
    ago = (pd.Timestamp(plan.as_of).normalize() - days).days.to_numpy()
    for feature in (f for f in plan.features if f.statistic == "days_since"):
        features[feature.name] -= ago
    features.index = features.index.str[_DIGITS:].rename(ENTITY)
    features = features.assign(**{AS_OF: days})
    features.attrs = {"followed": len(followed)}
    return features
