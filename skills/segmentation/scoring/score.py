"""Label new data with a finished run, by replaying its feature plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.readings import CHOICE_SEPARATOR
from segmentry.skills.reading.related.catalogue import Catalogue
from segmentry.skills.reading.related.source import read_as_fitted
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import Built, mostly_set_aside
from segmentry.skills.segmentation.features.own import try_out
from segmentry.skills.segmentation.features.partitioned import (
    PartitionedFeatures,
    build_partitioned,
)
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.features.planner import data_span, last_of, levels_of
from segmentry.skills.segmentation.runs.counts import SegmentCounts, count_segments
from segmentry.skills.segmentation.runs.coverage import Coverage, coverage_of, is_dated
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS, Lists
from segmentry.skills.segmentation.runs.members import MEMBERS, key_features
from segmentry.skills.segmentation.runs.scores import write_scores
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.scoring.drift import MIN_ENTITIES, Drift, measure_drift
from segmentry.skills.segmentation.settings import SourceSettings


@dataclass(frozen=True)
class Scored:
    drift: Drift
    warnings: list[str]
    rows_read: int
    rows_used: int
    set_aside: dict[str, int]
    sizes: list[tuple[int, str, int]]  # each segment's number, name and size
    coverage: Coverage
    faults: list[str]  # why these segments should replace no others
    folder: Path | None = None  # where it was written, if anywhere
    as_of: datetime | None = None
    held: pd.DataFrame | None = None  # the assignments, unless they are only in the folder
    held_members: pd.DataFrame | None = None

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """A row for each entity: entity, segment, persona, confidence, outlier."""
        if self.held is None and self.folder:
            return pd.read_parquet(self.folder / ASSIGNMENTS)
        return self.held

    @cached_property
    def members(self) -> pd.DataFrame:
        """The list to act on, with the columns of members.csv."""
        if self.held_members is None and self.folder:
            return pd.read_csv(self.folder / MEMBERS, dtype={ENTITY: str})
        return self.held_members


def read_again(
    db: sql.Connection, plan: Plan, settings: SourceSettings, folder: Path, password: str | None
) -> Table:
    """The data that `settings` name, read as the plan's own was."""
    data, hints, as_of = str(settings.data), settings.hints(), settings.as_of_time
    related = settings.related if plan.join_graph else []
    catalogue = Catalogue(db, data, hints, related, folder, password, as_of)
    if plan.join_graph:
        return read_as_fitted(catalogue, plan.join_graph)
    return catalogue.read_as(plan.main)


def replay(
    db: sql.Connection,
    plan: Plan,
    settings: SourceSettings,
    folder: Path,
    password: str | None,
) -> tuple[Table, PartitionedFeatures, int | None]:
    """Build a plan's features from the data that `settings` name. Also count its days."""
    table = read_again(db, plan, settings, folder, password)
    tables, sides = (
        {MAIN: table} | table.sides,
        {n: s.roles for n, s in plan.sources.items() if s.roles},
    )
    for own in (feature for feature in plan.features if feature.sql):
        try_out(db, own.name, own.sql, tables[own.source], sides.get(own.source, plan.roles))
    span = data_span(db, table, plan.roles, settings.as_of_time)
    table = table.but(warnings=table.warnings + (span.warnings if span else []))
    # A few rows of a table say nothing about today's date.
    known = [
        span.last if span else last_of(db, table.sides, sides),
        plan.as_of if plan.roles.kind == "table" else None,
    ]
    as_of = settings.as_of_time or max(filter(None, known), default=plan.as_of)
    partitioned = build_partitioned(db, plan, table, as_of, folder)
    if not partitioned.count:
        why = listing(partitioned.built.set_aside)
        raise InputError(f"No row can be scored ({why}). Check the data and --as-of.")
    return (
        table,
        partitioned,
        (as_of - span.first).days + 1 if plan.roles.time and span and as_of else None,
    )


def score_source(
    db: sql.Connection,
    run: StoredRun,
    settings: SourceSettings,
    folder: Path,
    password: str | None,
    also: Sequence[str] = (),
) -> tuple[Scored, Lists]:
    """The lists can be made while `db` and the working `folder` last. `also` are more features."""
    fitted = run.assigner.preprocessor.features
    # A table's value is one more column, which the data need not have.
    listed = [] if run.plan.roles.worth else [f.name for f in key_features(run.plan).values()]
    model = run.propensity
    plan = run.plan.only([*fitted, *listed, *also, *(model.features if model else ())])
    missing = settings.missing or run.result["settings"].get("missing", [])
    settings = settings.model_copy(update={"missing": missing}).relating(run.result["settings"])
    table, partitioned, days = replay(db, plan, settings, folder, password)
    built = partitioned.built
    counts = count_segments(partitioned.parts, plan, run.assigner, None, folder / "assigned")
    names = {segment: persona.name for segment, persona in run.personas.items()}
    labels = {feature.name: feature.label for feature in plan.only(fitted).features}
    drift = measure_drift(run.held, built.features, labels, run.sizes, counts.sizes, names)
    warnings = [*table.warnings, *_new_levels(db, table, plan)]
    warnings += partitioned.warnings
    if {*settings.related} - {"none"} and not (
        run.plan.join_graph and run.plan.join_graph.members[1:]
    ):
        warnings.append("--related was not used: the segments were fitted on one table.")
    by_hour = any(f.statistic in ("day_part", "mean_hour") for f in plan.part(MAIN).features)
    if (
        by_hour
        and counts.count >= MIN_ENTITIES
        and not table.column(str(plan.roles.time)).has_clock
    ):
        warnings.append(
            "The segments use the time of day, and these dates have none. Export it too."
        )
    if days and days < 0.8 * plan.history_days and counts.count >= MIN_ENTITIES:
        warnings.append(
            f"The data covers {days} day(s), and the segments were fitted on "
            f"{plan.history_days + 1}. Totals and counts will look low: score with as much history."
        )
    tables = {MAIN: table} | table.sides
    dated = settings.as_of or is_dated([(tables[n], plan.part(n).roles) for n in plan.sources])
    coverage = coverage_of(db, table, plan.roles, built.as_of if dated else None, counts.count)
    # A few entities may all lack a value by chance.
    judged = run.columns if counts.count >= MIN_ENTITIES else []
    blank = coverage.emptier_than(run.coverage, judged)
    faults = [_unsound(run, built, counts, table), blank and f"{blank}. Check the export."]
    warnings += filter(None, faults)
    scored = Scored(
        sizes=[(n, names.get(n, "In no segment"), size) for n, size in counts.sizes.items()],
        as_of=built.as_of,
        drift=drift,
        warnings=warnings,
        coverage=coverage,
        faults=[fault.removesuffix(".") for fault in faults if fault],
        rows_read=table.rows_read,
        rows_used=built.rows_used,
        set_aside=table.set_aside | built.set_aside,
    )
    scores = model and write_scores(partitioned.parts, plan, model, folder / "scores.parquet")
    return scored, Lists(db, counts, plan, names, run.folder, scores or None)


def _unsound(run: StoredRun, built: Built, counts: SegmentCounts, table: Table) -> str | None:
    if 2 * counts.outliers > counts.count:
        beyond = {
            t.feature: t.extreme(built.features).mean() for t in run.assigner.preprocessor.scalers
        }
        worst = run.plan.by_name[max(beyond, key=beyond.__getitem__)]
        return (
            f"{counts.outliers:,} of the {counts.count:,} scored lie far outside what was "
            f"fitted, most of all in {worst.label}. "
            "Check the units, and the period that the data covers."
        )
    # A log that has grown sheds its old rows, and still has as many as were fitted.
    enough = 2 * built.rows_used >= run.result["input"]["rows_used"]
    return None if enough else mostly_set_aside(table.rows_read, table.set_aside | built.set_aside)


def _new_levels(db: sql.Connection, table: Table, plan: Plan) -> list[str]:
    warnings = []
    for column, levels in plan.levels.items():
        home = next((side for side in table.sides.values() if column in side.names), table)
        known = {level.lower() for level in levels}
        split = any((f.statistic, f.column) == ("has_choice", column) for f in plan.features)
        found = levels_of(db, home, column, split)
        if split:  # a choice may hold a comma, and few rows may not show which do
            known = {part for level in known for part in re.split(CHOICE_SEPARATOR, level)}
            found = [part for level in found for part in re.split(CHOICE_SEPARATOR, level)]
        if new := [level for level in found if level.lower() not in known]:
            warnings.append(
                f"{column!r} has level(s) that the fitted run never saw: {listing(new)}. They "
                "count towards totals only; a refit would give them features."
            )
    return warnings
