"""FeatureEngineer: find the columns' roles, plan the features, and have DuckDB build them."""

from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from segmentry.skills.errors import UnclearInput, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.disclosure import columns_for_model
from segmentry.skills.reading.join_graph import OWNER
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.own import own_recipe
from segmentry.skills.segmentation.features.plan import Plan, Recipe
from segmentry.skills.segmentation.features.planner import DataProfile, make_plan, usual_recipes
from segmentry.skills.segmentation.features.population import held_of
from segmentry.skills.segmentation.fit.features import (
    engineer,
    has_more,
    profile_table,
    with_text,
)
from segmentry.skills.segmentation.outcomes.history import LATER, PAST, Period
from segmentry.skills.segmentation.runs.counts import SegmentCounts, count_segments
from segmentry.skills.segmentation.runs.coverage import Coverage, coverage_of, is_dated
from segmentry.skills.segmentation.runs.timeline import MONTHLY
from segmentry.skills.segmentation.texts.words import Corpus
from segmentry.skills.storage.files import write_json, write_whole
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.embedding import embedding_for
from segmentry.tasks.message import Message, Result
from segmentry.tasks.progress import tracking
from segmentry.tasks.segmentation.dataset_examiner import DatasetProfile
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.user_input import Intent
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest

# What may lie beside the features. The texts stay with a run only while it is pending.
REFERENCE, TEXTS = "reference.parquet", "texts.parquet"
KEPT = PAST, LATER, REFERENCE, MONTHLY
IN_PROMPT = 150  # columns of a table, and features
ASK = (
    "The planned features will be built in any case. Add any that serve the purpose: a builder, "
    "one of its columns (null if it lists null), windows in days, and whether to build its every "
    "statistic ('detailed'). For the builder own_aggregate, give a new name as the column, and as "
    "sql one DuckDB aggregate over an entity's rows; else leave sql empty. List in describe_only "
    "the columns that the constraints rule out."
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
    parts: list[Path] = []  # noqa: RUF012 (the rows of `path`, as workers have them)
    periods: list[str] = []  # noqa: RUF012 (the files that lie beside the features)
    coverage: Coverage | None = None  # None in a run that was left pending before format 3

    @property
    def covered(self) -> Coverage:
        return self.coverage or Coverage(as_of=self.plan.as_of, entities=self.n_entities)

    def period(self, name: str) -> Period | None:
        return Period.load(self.path.with_name(name)) if name in self.periods else None

    def corpus(self) -> Corpus | None:
        read = TEXTS in self.periods
        return Corpus(pd.read_parquet(self.path.with_name(TEXTS)).text) if read else None

    def reference(self) -> pd.DataFrame | None:
        saved = self.path.with_name(REFERENCE)
        return pd.read_parquet(saved) if REFERENCE in self.periods else None

    def load(self, only: list[str] | None = None) -> pd.DataFrame:
        """Those of the entities that are held."""
        return held_of(self.path, only)

    def assigned(self, assigner: Assigner) -> pd.DataFrame:
        """Their segments. Several agents need these, so they are kept beside the features."""
        saved = self.path.with_name(f"assigned-{digest(assigner)}.parquet")
        if not saved.exists():
            write_whole(
                saved, assigner.assign(self.load(assigner.preprocessor.features)).to_parquet()
            )
        return pd.read_parquet(saved)

    def segment_counts(self, assigner: Assigner, earlier: Assigner | None) -> SegmentCounts:
        folder = self.path.with_name(f"counts-{digest(assigner, earlier)}")
        if not (saved := folder / "counts.json").exists():
            parts = self.parts or [self.path]
            write_json(saved, count_segments(parts, self.plan, assigner, earlier, folder))
        return SegmentCounts.model_validate_json(saved.read_bytes())


@agent("FeatureEngineer", "Building features")
def engineer_features(
    context: AgentContext, intent: Intent, profile: DatasetProfile, more: bool
) -> Features:
    settings, table, precedent = context.settings, profile.table, precedent_of(context.run)
    with (
        sql.connect(context.folder, settings.memory_limit) as db,
        tracking("Building features") as advance,
        embedding_for(settings.model_dump(), settings.work_dir, advance),
    ):
        data = with_text(db, profile_table(db, table, precedent), precedent)
        usual, roles = usual_recipes(data, detailed=more), data.roles
        question = _question(db, intent, profile, data, usual, settings.exclude)
        before, additions = precedent.additions(usual), question.rule
        if usual or data.sides or before:  # a text alone leaves nothing to plan
            additions = decide(context, question, _as_reply(*before) if before else None)
        added = [_checked(db, recipe, data) for recipe in additions.recipes]
        recipes, described = usual + added, additions.describe_only
        made = engineer(db, data, precedent, recipes, described, context.folder, advance)
        plan, partitioned, built = made.plan, made.partitioned, made.built
        dated = settings.as_of or is_dated(data.sources.values())
        coverage = coverage_of(db, table, roles, plan.as_of if dated else None, partitioned.count)
    periods = (PAST, made.past), (LATER, made.later)
    saved = [period.save(context.folder / name).name for name, period in periods if period]
    if made.corpus:
        made.corpus.texts.to_frame("text").to_parquet(context.folder / TEXTS)
        saved.append(TEXTS)
    if made.reference is not None:
        made.reference.to_parquet(context.folder / REFERENCE)
        saved.append(REFERENCE)

    builders = list(dict.fromkeys(feature.builder for feature in plan.features))
    return Features(
        path=partitioned.path,
        parts=partitioned.parts,
        plan=plan,
        n_entities=partitioned.count,
        reliability=made.reliability,
        rows_used=built.rows_used,
        set_aside=table.set_aside | built.set_aside,
        can_build_more=not more and has_more(data, plan),
        open_question=_open_question(data, settings),
        reasoning=additions.reasoning,
        periods=saved,
        coverage=coverage,
        message=Message(
            what_was_done=f"Built {len(plan.features)} features for {partitioned.count:,} "
            f"{roles.noun}. {roles.in_words()}",
            what_was_not_done=_not_built(data),
            issues=made.warnings,
            metrics={
                "n_features": len(plan.features),
                "n_entities": partitioned.count,
                "n_groups": len(builders),
                "groups_built": builders,
                "roles": roles.reasons,
            },
        ),
    )


def _checked(db: sql.Connection, recipe: Recipe, data: DataProfile) -> Recipe:
    """A model's SQL goes through the same door as the user's."""
    if recipe.builder != "own_aggregate":
        return recipe.but(sql="")
    return own_recipe(db, recipe.column or "", recipe.sql, data.sources)


def _question(
    db: sql.Connection,
    intent: Intent,
    profile: DatasetProfile,
    data: DataProfile,
    usual: list[Recipe],
    excluded: list[str],
) -> Question[Additions]:
    def check(reply: Additions) -> None:
        make_plan(
            data,
            usual + [_checked(db, r, data) for r in reply.recipes if r.builder == "own_aggregate"],
        )
        for recipe in (r for r in reply.recipes if r.builder != "own_aggregate"):
            if recipe.column not in (allowed := data.columns_for(recipe.builder)):
                raise ValueError(
                    f"{recipe.builder} cannot take {recipe.column!r}; it takes {allowed}"
                )
            if len(recipe.windows) > 4 or not all(
                0 < days <= data.history_days for days in recipe.windows
            ):
                raise ValueError(
                    f"give at most four windows, each of 1 to {data.history_days} days"
                )
        if unknown := set(reply.describe_only) - set(data.table.all_names):
            raise ValueError(f"there is no column {listing(sorted(unknown))}")
        if reply.describe_only and len(make_plan(data, usual, reply.describe_only).forming) < 2:
            raise ValueError("describe_only leaves too few columns to form segments")

    def evidence() -> dict[str, Any]:
        def columns(table: Table, entity: str | None) -> dict[str, Any]:
            shown = columns_for_model(db, table, entity, excluded)
            return dict(islice(shown.items(), IN_PROMPT))

        roles, builders = data.roles, dict.fromkeys(recipe.builder for recipe in usual)
        planned = make_plan(data, usual).features
        return {
            "intent": intent.model_dump(exclude={"message"}),
            "readme": profile.dataset_readme,
            "suggested_groups": profile.suggested_feature_groups,
            "roles": roles.model_dump(include={"kind", "entity", "time", "value", "order"}),
            "columns": columns(data.table, roles.entity),
            "days_of_history": data.history_days,
            "builders": {builder: data.columns_for(builder)[:50] for builder in builders},
            "related_tables": {name: columns(own, OWNER) for name, own in data.table.sides.items()},
            "planned_features": [f.label for f in planned if not (f.level or f.is_text)][
                :IN_PROMPT
            ],
            "planned_for_each_value_of": sorted(
                {f.column for f in planned if f.level and f.column}
            ),
        }

    rule = Additions(
        recipes=[], describe_only=[], reasoning="Every builder on every column that it can take."
    )
    return Question(ASK, evidence, rule, check)


def _as_reply(recipes: list[Recipe], describe_only: list[str]) -> Additions:
    why = "The previous run's plan."
    return Additions(recipes=recipes[:12], describe_only=describe_only[:50], reasoning=why)


def _open_question(data: DataProfile, settings: Settings) -> OpenQuestion | None:
    roles = data.roles
    dates = [column.name for column in data.table.columns if column.type == "time"]
    if roles.kind == "events" and dates and not (roles.time or settings.time_column):
        return OpenQuestion(setting="time_column", candidates=dates)
    if roles.measures and not (roles.value or settings.value_column):
        return OpenQuestion(setting="value_column", candidates=list(roles.measures))
    return None


def _not_built(data: DataProfile) -> str:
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
