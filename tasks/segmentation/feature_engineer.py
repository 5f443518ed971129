"""FeatureEngineer: find the columns' roles, plan the features, and have DuckDB build them."""

from pathlib import Path

import pandas as pd
from pydantic import Field

from segmentry.skills.errors import InputError, UnclearInput, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.roles import find_roles
from segmentry.skills.segmentation.clustering.assigner import Assigner
from segmentry.skills.segmentation.features.build import Built, build_features, build_halves
from segmentry.skills.segmentation.features.plan import ENTITY, Plan, Recipe
from segmentry.skills.segmentation.features.planner import Survey, make_plan, survey, usual_recipes
from segmentry.skills.segmentation.features.select import measure_reliability
from segmentry.skills.storage.files import write_whole
from segmentry.tasks.access import choices_of
from segmentry.tasks.agent import Desk, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.progress import tracking
from segmentry.tasks.segmentation.dask import runner_for
from segmentry.tasks.segmentation.dataset_examiner import DatasetProfile, schema_for_model
from segmentry.tasks.segmentation.precedent import previous_run, unchanged
from segmentry.tasks.segmentation.user_input import Intent
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest

MIN_ENTITIES = 10
ENOUGH_FEATURES = 20
ASK = (
    "The planned recipes will be built in any case. Add any that serve the purpose: a builder, one "
    "of its columns (null if it lists null), windows in days, and whether to build its every "
    "statistic ('detailed'). List in describe_only the columns that the constraints rule out."
)


class Additions(Frozen):
    recipes: list[Recipe] = Field(max_length=12)
    describe_only: list[str] = Field(max_length=50)
    reasoning: str = Field(max_length=600)


class OpenQuestion(Frozen):
    """An optional role that no column clearly plays. Only a terminal is asked."""

    setting: str
    candidates: list[str]

    def as_error(self) -> UnclearInput:
        role = self.setting.removesuffix("_column")
        question = f"Which column holds an event's {role}? Press Enter if none does."
        return UnclearInput(question, self.setting, [*self.candidates, "none"])


class Features(Result):
    path: Path
    plan: Plan
    n_entities: int
    reliability: dict[str, float]
    rows_used: int
    set_aside: dict[str, int]
    can_build_more: bool
    open_question: OpenQuestion | None
    reasoning: str

    def load(self, only: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.path, columns=only and [ENTITY, *only]).set_index(ENTITY)

    def assigned(self, assigner: Assigner) -> pd.DataFrame:
        """Every entity's segment. Several agents need it, so it is kept beside the features."""
        saved = self.path.with_name(f"assigned-{digest(assigner)}.parquet")
        if not saved.exists():
            write_whole(saved, assigner.assign(self.load(assigner.space.features)).to_parquet())
        return pd.read_parquet(saved)


@agent("FeatureEngineer", "Building features")
def engineer_features(desk: Desk, intent: Intent, profile: DatasetProfile, more: bool) -> Features:
    settings, table, previous = desk.settings, profile.table, previous_run(desk.run)
    described = [table.column(name, "--describe-only").name for name in settings.describe_only]
    with sql.connect(desk.folder, settings.memory_limit) as db:
        roles = find_roles(
            db, table, choices_of(settings), previous.plan.roles if previous else None
        )
        data = survey(db, table, roles, settings.as_of_time)
        if previous:
            data = data.continuing(previous.plan)
        usual = usual_recipes(data, detailed=more)
        additions = decide(desk, _question(intent, profile, data, usual), _precedent(desk, usual))
        plan = make_plan(data, [*usual, *additions.recipes], [*described, *additions.describe_only])
        if previous:
            plan = plan.including(previous.plan.only(previous.assigner.space.features), table.names)
        _require_features(plan)
        runner = runner_for(settings, table.rows, desk.folder)
        with tracking("Building features") as advance:
            built = build_features(db, plan, table, plan.as_of, runner, advance)
        _require_entities(built, plan, settings.k)
        halves = (
            build_halves(db, plan, table, built.features.index) if roles.kind == "events" else None
        )
    path = desk.folder / "features.parquet"
    built.features.reset_index().to_parquet(path, index=False)

    can_build_more = not more and len(make_plan(data, usual_recipes(data, True)).features) > len(
        plan.features
    )
    builders = list(dict.fromkeys(feature.builder for feature in plan.features))
    return Features(
        path=path,
        plan=plan,
        n_entities=len(built.features),
        reliability=measure_reliability(plan, built.features, halves),
        rows_used=built.rows_used,
        set_aside=table.set_aside | built.set_aside,
        can_build_more=can_build_more,
        open_question=_open_question(data, settings),
        reasoning=additions.reasoning,
        message=Message(
            what_was_done=f"Built {len(plan.features)} features for {len(built.features):,} "
            f"{roles.noun}. {roles.in_words()}",
            what_was_not_done=_not_built(data),
            issues=[f"{n:,} row(s) were set aside: {why}." for why, n in built.set_aside.items()],
            metrics={
                "n_features": len(plan.features),
                "n_entities": len(built.features),
                "n_groups": len(builders),
                "groups_built": builders,
                "roles": roles.reasons,
            },
        ),
    )


def _question(
    intent: Intent, profile: DatasetProfile, data: Survey, usual: list[Recipe]
) -> Question[Additions]:
    def check(reply: Additions) -> None:
        for recipe in reply.recipes:
            if recipe.column not in (allowed := data.columns_for(recipe.builder)):
                raise ValueError(
                    f"{recipe.builder} cannot take {recipe.column!r}; it takes {allowed}"
                )
            if len(recipe.windows) > 4 or not all(
                0 < days <= data.horizon for days in recipe.windows
            ):
                raise ValueError(f"give at most four windows, each of 1 to {data.horizon} days")
        if unknown := set(reply.describe_only) - set(data.table.names):
            raise ValueError(f"there is no column {listing(sorted(unknown))}")
        if reply.describe_only and len(make_plan(data, usual, reply.describe_only).forming) < 2:
            raise ValueError("describe_only leaves too few columns to form segments")

    builders = dict.fromkeys(recipe.builder for recipe in usual)
    evidence = {
        "intent": intent.model_dump(exclude={"message"}),
        "readme": profile.dataset_readme,
        "suggested_groups": profile.suggested_feature_groups,
        "columns": schema_for_model(data.table, profile.distribution_summary),
        "days_of_history": data.horizon,
        "builders": {builder: data.columns_for(builder)[:50] for builder in builders},
        "planned": usual[:100],
    }
    rule = Additions(
        recipes=[], describe_only=[], reasoning="Every builder on every column that it can take."
    )
    return Question(ASK, evidence, rule, check)


def _precedent(desk: Desk, usual: list[Recipe]) -> Additions | None:
    previous = previous_run(desk.run)
    if previous is None or not unchanged(desk.run, "purpose", "constraints", "describe_only"):
        return None
    added = [recipe for recipe in previous.plan.recipes if recipe not in usual][:12]
    return Additions(
        recipes=added,
        describe_only=previous.plan.describe_only[:50],
        reasoning="The previous run's plan.",
    )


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


def _open_question(data: Survey, settings: Settings) -> OpenQuestion | None:
    roles = data.roles
    dates = [column.name for column in data.table.columns if column.type == "time"]
    if roles.kind == "events" and dates and not (roles.time or settings.time_column):
        return OpenQuestion(setting="time_column", candidates=dates)
    if roles.measures and not (roles.value or settings.value_column):
        return OpenQuestion(setting="value_column", candidates=list(roles.measures))
    return None


def _not_built(data: Survey) -> str:
    roles = data.roles
    if roles.kind == "table":
        return "Each entity has one row, so its columns are taken as they are."
    lacking = {
        "No column tells the time, so timing and life cycle are unknown.": not roles.time,
        "The dates have no time of day.": roles.time
        and not data.table.column(roles.time).has_clock,
        "The log is too short for features of life cycle.": roles.time and not data.has_history,
        "No column is the amount; --value-column names one.": not roles.value,
        "No category varies among an entity's events.": not roles.categories,
    }
    return " ".join(sentence for sentence, applies in lacking.items() if applies)
