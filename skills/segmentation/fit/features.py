"""From a source to a table of features."""

from collections.abc import Sequence
from pathlib import Path

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.roles import Choices, find_roles
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import (
    Built,
    Progress,
    Runner,
    build_features,
    build_halves,
    run_here,
)
from segmentry.skills.segmentation.features.plan import Plan, Recipe
from segmentry.skills.segmentation.features.planner import Survey, make_plan, survey, usual_recipes
from segmentry.skills.segmentation.features.select import measure_reliability
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.settings import FitSettings

MIN_ENTITIES = 10


def choices_of(settings: FitSettings) -> Choices:
    return Choices(**settings.model_dump(include=set(Choices.model_fields)))


def read_source(
    db: sql.Connection, precedent: Precedent, folder: Path, password: str | None
) -> Table:
    settings = precedent.settings
    hints = settings.hints().but(
        types=choices_of(settings).types(), ignored=settings.exclude, **precedent.hints
    )
    return read_table(db, str(settings.data), hints, folder, password)


def require_usable(table: Table) -> None:
    if all(column.distinct <= 1 for column in table.columns):
        raise InputError(
            "Every column is constant: nothing varies, so there is nothing to segment by."
        )
    if not any(column.type in ("number", "time", "category") for column in table.columns):
        raise InputError(
            f"No column holds numbers, dates or categories ({listing(table.names)} hold ids or "
            "free text). 'segmentry inspect' shows how the file was read."
        )


def survey_table(db: sql.Connection, table: Table, precedent: Precedent) -> Survey:
    settings = precedent.settings
    roles = find_roles(db, table, choices_of(settings), precedent.roles)
    roles = roles.but(
        labels={table.column(name, "--label").name: text for name, text in settings.labels.items()}
    )
    return precedent.survey(survey(db, table, roles, settings.as_of_time))


def plan_features(
    data: Survey, precedent: Precedent, recipes: list[Recipe], describe_only: Sequence[str] = ()
) -> Plan:
    given = [data.table.column(n, "--describe-only").name for n in precedent.settings.describe_only]
    plan = precedent.plan(make_plan(data, recipes, [*given, *describe_only]), data.table.names)
    _require_features(plan)
    return plan


def has_more(data: Survey, plan: Plan) -> bool:
    """Whether every statistic of every builder would make more features than these."""
    return len(make_plan(data, usual_recipes(data, detailed=True)).features) > len(plan.features)


def build(
    db: sql.Connection,
    table: Table,
    plan: Plan,
    k: int | None,
    run: Runner = run_here,
    progress: Progress = lambda _: None,
) -> tuple[Built, dict[str, float]]:
    """Return the features, and the reliability of each."""
    built = build_features(db, plan, table, plan.as_of, run, progress)
    _require_entities(built, plan, k)
    is_log = plan.roles.kind == "events"
    halves = build_halves(db, plan, table, built.features.index) if is_log else None
    return built, measure_reliability(plan, built.features, halves)


def _require_features(plan: Plan) -> None:
    if not plan.forming:
        raise InputError(
            "Nothing that varies is left to form segments: every other column is constant, an id, "
            "free text, excluded or describe-only. 'segmentry inspect' shows the columns' roles."
        )


def _require_entities(built: Built, plan: Plan, k: int | None) -> None:
    count = len(built.features)
    if count < MIN_ENTITIES:
        aside = f" Rows set aside: {listing(built.set_aside)}." if built.set_aside else ""
        raise InputError(
            f"There are only {count} entities, too few to segment: it takes {MIN_ENTITIES}.{aside} "
            "Give more data, or check --entity-column."
        )
    distinct = len(built.features[[f.name for f in plan.forming]][:10_000].drop_duplicates())
    if distinct < 2:
        raise InputError(
            "The entities are all alike: no feature varies, so there is nothing to segment by."
        )
    if k and k > min(distinct, count // 2):
        raise InputError(
            f"--k {k} is impossible with {count:,} entities, {distinct:,} of them distinct. "
            f"Ask for {min(distinct, count // 2)} at most."
        )
