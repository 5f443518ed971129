"""A log's entities as they were at a cut-off, and what they did in the days after it."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import build_features
from segmentry.skills.segmentation.features.compile import events_sql
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.features.planner import MIN_LIFE_CYCLE_DAYS, data_span
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.words import counted

PAST, LATER = "past.parquet", "later.parquet"  # the two periods, beside a run's features
USUAL_HORIZONS = (7, 14, 30, 90)
LEARNT_ENTITIES, BACKTESTED_ENTITIES = 20_000, 5_000
_SPENT = "\tspent"  # no feature has a tab in its name


@dataclass(frozen=True)
class Period:
    cut_off: datetime
    before: int  # days of history
    days: int
    features: pd.DataFrame  # from the events up to the cut-off, in a random order
    spent: pd.Series  # in the days after it; blank for those who did not come back

    def save(self, path: Path) -> Path:
        table = self.features.assign(**{_SPENT: self.spent})
        table.attrs = {"cut_off": self.cut_off.isoformat(), "days": [self.before, self.days]}
        table.to_parquet(path)
        return path

    @classmethod
    def load(cls, path: Path) -> "Period":
        table = pd.read_parquet(path)
        cut_off, days = datetime.fromisoformat(table.attrs["cut_off"]), table.attrs["days"]
        table.attrs = {}
        return cls(cut_off, days[0], days[1], table.drop(columns=_SPENT), table[_SPENT])


def follow(
    db: sql.Connection, table: Table, plan: Plan, features: pd.DataFrame, settings: FitSettings
) -> tuple[Period | None, Period | None]:
    """The last horizon of the history, and the first of any rows that --as-of sets aside."""
    roles, as_of = plan.roles, plan.as_of
    if not (roles.time and as_of):
        if settings.forecasts or settings.horizon:
            raise InputError(
                f"{'--forecast' if settings.forecasts else '--horizon'} needs a log with a column "
                "of dates. For a table, give --outcome the column that holds what happened."
            )
        return None, None
    if settings.forecasts == "spend" and not roles.value:
        raise InputError("--forecast spend needs an amount. Name its column with --value-column.")
    span = data_span(db, table, roles, None) if settings.as_of else None
    last = span.last if span else as_of
    end = min(as_of, last)  # the days past the data's end are no days without events
    history = plan.history_days + 1 - (as_of.date() - end.date()).days
    days = _horizon(history, settings)
    followed = features[: LEARNT_ENTITIES if settings.forecasts else BACKTESTED_ENTITIES]
    if len(followed) < len(features):  # their rows are read once, and then many times from memory
        db.register("followed", followed.index.to_frame(index=False))
        theirs = _where(table, f"{roles.entity_sql(table)} IN (FROM followed)").relation
        needed = ", ".join(map(sql.name, dict.fromkeys([*plan.main.types, "file_row_number"])))
        db.execute(f"CREATE OR REPLACE TEMP TABLE their_rows AS SELECT {needed} FROM {theirs}")
        table = table.but(view="their_rows", kept="true")
    past = later = None
    if days:
        cut_off = datetime.combine(end.date() - timedelta(days), time.max)
        known = _where(table, f"{sql.name(roles.time)} <= {sql.text(as_of)}::TIMESTAMP")
        known = known.but(roster="")  # nothing says who was a customer then, except an event
        shorter = plan.but(history_days=history - days - 1)
        then = build_features(db, shorter, known, cut_off).features
        past = _period(db, shorter, known, then, cut_off, days)
    wanted = days or USUAL_HORIZONS[0]
    ahead = min(wanted, (last.date() - as_of.date()).days)
    if ahead >= min(wanted, USUAL_HORIZONS[0]):
        later = _period(db, plan, table, followed, as_of, ahead)
    return past, later


def _horizon(history: int, settings: FitSettings) -> int | None:
    """There must be as many days before the cut-off as after it, and by default twice as many."""
    days = settings.horizon or max((d for d in USUAL_HORIZONS if 3 * d <= history), default=None)
    longest = min(history // 2, history - MIN_LIFE_CYCLE_DAYS - 1)
    if (days or settings.forecasts) and not (days and days <= longest):
        cure = f"The longest --horizon that would do is {longest}." if longest > 0 else ""
        raise InputError(
            f"The log covers {counted(history, 'day')}, too few to learn what happens in "
            f"{counted(days or USUAL_HORIZONS[0], 'day')}. {cure or 'Give a longer log.'}"
        )
    return days


def _where(table: Table, condition: str) -> Table:
    return table.but(kept=f"({table.kept}) AND {condition}")


def _period(
    db: sql.Connection, plan: Plan, table: Table, then: pd.DataFrame, cut_off: datetime, days: int
) -> Period:
    query = f"""SELECT {ENTITY}, round(coalesce(fsum(v), 0), 6) AS spent
        FROM {events_sql(plan.part(MAIN), table, cut_off)}
        WHERE aside = 'after the as-of time' AND ago >= {-days} GROUP BY 1"""
    spent = db.execute(query).df().set_index(ENTITY).spent
    return Period(cut_off, plan.history_days + 1, days, then, spent.reindex(then.index))
