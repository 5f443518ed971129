"""Label new data with a finished run, by replaying its feature plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.roles import require_readable
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import Built, Runner, build_features, run_here
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.planner import last_time, levels_of
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.scoring.drift import MIN_ENTITIES, Drift, measure_drift
from segmentry.skills.segmentation.settings import Dated


@dataclass(frozen=True)
class Scored:
    """`assignments` has a row for each entity: entity, segment, persona, confidence, outlier."""

    assignments: pd.DataFrame
    drift: Drift
    warnings: list[str]
    rows_read: int
    rows_used: int
    set_aside: dict[str, int]
    folder: Path | None = None  # where it was written, if anywhere


def assignments_of(
    assigned: pd.DataFrame, names: Mapping[int, str], numbered: bool
) -> pd.DataFrame:
    """The table that users get, in the order of the ids, or of the rows if those are `numbered`."""
    table = assigned.assign(persona=assigned.segment.map(names).astype("string"))
    table = table.sort_index(key=(lambda ids: ids.astype(int)) if numbered else None)
    return table.rename_axis(ENTITY).reset_index()[
        [ENTITY, "segment", "persona", "confidence", "outlier"]
    ]


def replay(
    db: sql.Connection,
    plan: Plan,
    settings: Dated,
    folder: Path,
    password: str | None,
    runner_for: Callable[[int], Runner] = lambda rows: run_here,
) -> tuple[Table, Built, datetime | None]:
    """Build a plan's features from the data that `settings` name. Also return the as-of time."""
    source = plan.main
    hints = settings.hints().but(
        types=source.types,
        needed=tuple(source.types),
        usual_dates=source.dates,
        usual_decimal=source.decimal,
    )
    table = read_table(db, str(settings.data), hints, folder, password)
    _require_columns(table, plan)
    # A few rows of a table say nothing about today's date.
    known = [last_time(table, plan.roles), plan.as_of if plan.roles.kind == "table" else None]
    as_of = settings.as_of_time or max(filter(None, known), default=plan.as_of)
    built = build_features(db, plan, table, as_of, runner_for(table.rows))
    if built.features.empty:
        raise InputError(
            f"No row can be scored ({listing(built.set_aside)}). Check the data and --as-of."
        )
    return table, built, as_of


def score_source(
    db: sql.Connection,
    run: StoredRun,
    settings: Dated,
    folder: Path,
    password: str | None,
    runner_for: Callable[[int], Runner],
) -> Scored:
    plan = run.plan.only(run.assigner.space.features)
    missing = settings.missing or run.result["settings"].get("missing", [])
    settings = settings.model_copy(update={"missing": missing})
    table, built, as_of = replay(db, plan, settings, folder, password, runner_for)
    assigned = run.assigner.assign(built.features)
    names = {segment: persona.name for segment, persona in run.personas.items()}
    labels = {feature.name: feature.label for feature in plan.features}
    drift = measure_drift(
        run.features, built.features, labels, run.segments, assigned.segment, names
    )
    warnings = [*table.warnings, *_new_levels(db, table, plan)]
    warnings += built.warnings
    by_hour = any(feature.statistic in ("day_part", "mean_hour") for feature in plan.features)
    if (
        by_hour
        and len(assigned) >= MIN_ENTITIES
        and not table.column(str(plan.roles.time)).has_clock
    ):
        warnings.append(
            "The segments use the time of day, and these dates have none. Export it too."
        )
    first = table.column(plan.roles.time).min if plan.roles.time else None
    if isinstance(first, datetime) and as_of and len(assigned) >= MIN_ENTITIES:
        days = (as_of - first).days + 1
        if days < 0.8 * plan.horizon:
            warnings.append(
                f"The data covers {days} day(s), and the segments were fitted on "
                f"{plan.horizon + 1}. Totals and counts will look low: score with as much history."
            )
    return Scored(
        assignments=assignments_of(assigned, names, plan.roles.entity is None),
        drift=drift,
        warnings=warnings,
        rows_read=table.rows_read,
        rows_used=built.rows_used,
        set_aside=table.set_aside | built.set_aside,
    )


def _require_columns(table: Table, plan: Plan) -> None:
    present = {name.casefold() for name in table.names}
    if absent := [name for name in plan.main.types if name.casefold() not in present]:
        raise InputError(
            f"The segments need the column(s) {listing(absent, 20)}, which the data lacks. Add or "
            f"rename them. {nearest(absent[0], table.names)}"
        )
    for name in plan.main.types:
        require_readable(table, table.column(name))


def _new_levels(db: sql.Connection, table: Table, plan: Plan) -> list[str]:
    warnings = []
    for column, levels in plan.main.levels.items():
        known = {level.lower() for level in levels}
        if new := [level for level in levels_of(db, table, column) if level.lower() not in known]:
            warnings.append(
                f"{column!r} has level(s) that the fitted run never saw: {listing(new)}. They "
                "count towards totals only; a refit would give them features."
            )
    return warnings
