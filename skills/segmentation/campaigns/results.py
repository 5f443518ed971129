"""What happened to each one in a campaign's audience: from a table, or from a later log."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.campaigns.options import Measuring
from segmentry.skills.segmentation.features.compile import events_sql
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.features.planner import data_span
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.words import counted, yes_or_no

EARLY = 7  # days, where no horizon says what is too early


@dataclass(frozen=True)
class Results:
    """The first outcome is the main one. Each is blank for those of whom nothing is known."""

    outcomes: dict[str, pd.Series]
    period: str = ""
    warnings: list[str] = field(default_factory=list)


def id_column(table: Table, wanted: str | None, usual: str | None, cure: str) -> str:
    """The one that is `wanted`; else the run's `usual` one, ours, or the only one."""
    if wanted:
        return table.column(wanted, "--entity-column").name
    known = {name.casefold(): name for name in table.names}
    found = known.get((usual or ENTITY).casefold()) or known.get(ENTITY)
    if not found and table.names[1:]:
        raise InputError(
            f"There is no column {usual or ENTITY!r} in {listing(table.names)}. {cure}"
        )
    return found or table.names[0]


def ids_sql(table: Table, column: str) -> str:
    return sql.name(column) + "::HUGEINT::VARCHAR" * (table.column(column).min is not None)


def from_table(
    db: sql.Connection, table: Table, key: str, audience: pd.Index, wanted: Measuring, folded: bool
) -> Results:
    """With `folded`, the run read its ids in lower case."""
    given, level = str(wanted.outcome), ""
    if given.casefold() not in map(str.casefold, table.names):
        given, _, level = given.partition("=")
    column, ids = table.column(given, "--outcome").name, ids_sql(table, key)
    query = f"SELECT {f'lower({ids})' if folded else ids} AS id, {sql.name(column)} AS y"
    rows = db.execute(f"{query} FROM {table.relation}").df().dropna(subset="id")
    rows["y"] = _as_numbers(rows.y, column, level.strip())
    rows = rows[rows.id.isin(audience)]
    if rows.empty:
        raise InputError(
            f"No id in {key!r} is in the audience, whose ids look like {listing(audience[:3])}. "
            "Check the file, and --entity-column."
        )
    if rows.id.duplicated().any():
        twice = rows.id[rows.id.duplicated()]
        if not rows.y.dropna().isin([0, 1]).all():
            raise InputError(
                f"{counted(twice.nunique(), 'id')} have several rows, such as {twice.iloc[0]!r}. "
                "Give one row each. For a log's spend, leave --outcome out."
            )
        rows = rows.groupby("id", as_index=False).y.max()  # it happened, if any row says so
    y = rows.set_index("id").y.reindex(audience)
    if wanted.absent is None and (
        y.isna().mean() > 0.5 or (y.isna().any() and y.min() > 0 == y.std())
    ):
        raise InputError(
            f"{y.isna().sum():,} of the {len(y):,} in the audience have no {column!r}. If nothing "
            "happened to them, give --absent zero. If it is not known, give --absent unknown."
        )
    label = f"{column} being {level.strip()}" if level else column
    return Results({label: y.fillna(0) if wanted.absent == "zero" else y})


def _as_numbers(cells: pd.Series, column: str, level: str) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells) and not level:
        return cells.astype(float)
    words = cells.map(lambda cell: f"{cell:g}" if isinstance(cell, float) else str(cell), "ignore")
    levels = sorted(words.dropna().astype(str).str.casefold().unique())
    meanings = {own: own == level.casefold() if level else yes_or_no(own, levels) for own in levels}
    if None in meanings.values() or (level and level.casefold() not in levels):
        raise InputError(
            f"The outcome {column!r} has the levels {listing(levels)}. Name one, as in --outcome "
            f"'{column}={levels[-1] if levels else 'yes'}'."
        )
    return words.map(lambda word: float(bool(meanings[word.casefold()])), "ignore").astype(float)


def from_log(
    db: sql.Connection,
    table: Table,
    plan: Plan,
    audience: pd.Index,
    after: datetime,
    days: int | None,
    end: datetime | None,
) -> Results:
    """Whoever has no event after that moment has not come back, and has spent nothing."""
    span = data_span(db, table, plan.roles, None)
    last = min(span.last, end or span.last) if span else after
    if span is None or last <= after:
        raise InputError(
            f"It is too early: this log ends on {last:%Y-%m-%d}, and the campaign counts from "
            f"{after:%Y-%m-%d %H:%M}. Give a later log."
        )
    covered, warnings = (last.date() - after.date()).days, [*span.warnings]
    if days and days <= covered:
        last, covered = datetime.combine(after.date() + timedelta(days), datetime.max.time()), days
    elif covered < (days or EARLY):
        warnings.append(
            f"It is early: the log covers {counted(covered, 'day')} since the campaign"
            f"{f', of the {days} asked for' if days else ''}. What shows so far may only be "
            "purchases that were brought forward."
        )
    if (gap := (span.first.date() - after.date()).days - 1) > 1:
        warnings.append(f"The log lacks the first {gap} days. If they do not count, give --start.")
    when = sql.name(str(plan.roles.time))
    known = table.but(kept=f"({table.kept}) AND {when} <= {sql.text(last)}::TIMESTAMP")
    query = f"""SELECT {ENTITY}, round(coalesce(fsum(v), 0), 6) AS spent
        FROM {events_sql(plan.part(MAIN), known, after)} WHERE aside = 'after the as-of time'
        GROUP BY 1"""
    spent = db.execute(query).df().set_index(ENTITY).spent.reindex(audience)
    if spent.isna().all():
        raise InputError(
            f"Nobody in the audience has an event after {after:%Y-%m-%d}. Its ids look like "
            f"{listing(audience[:3])}: check that this log has the same, or give a later one."
        )
    outcomes = {value_noun(plan.roles): spent.fillna(0)} if plan.roles.value else {}
    outcomes["return"] = pd.Series(np.where(spent.notna(), 1.0, 0.0), audience)
    return Results(outcomes, f"the {counted(covered, 'day')} to {last:%Y-%m-%d}", warnings)
