"""From a source to a table of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.entries import DESCRIBING, OPTION, ColumnEntry, Dictionary
from segmentry.skills.reading.meaning.describing import OF_THE_MAIN_LOG, Describer, Drafting
from segmentry.skills.reading.meaning.loading import load
from segmentry.skills.reading.related.catalogue import Catalogue
from segmentry.skills.reading.related.source import read_related
from segmentry.skills.reading.roles import NONE, Choices, Roles, find_roles, prose_in
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import Built
from segmentry.skills.segmentation.features.own import own_recipe
from segmentry.skills.segmentation.features.partitioned import (
    PartitionedFeatures,
    build_partitioned,
)
from segmentry.skills.segmentation.features.plan import Plan, Recipe
from segmentry.skills.segmentation.features.planner import (
    DataProfile,
    make_plan,
    profile_data,
    usual_recipes,
    with_sides,
)
from segmentry.skills.segmentation.features.resample import resample
from segmentry.skills.segmentation.features.select import measure_reliability
from segmentry.skills.segmentation.features.written import coherence, corpus_of, sample_of
from segmentry.skills.segmentation.outcomes.history import Period, follow
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs.coverage import is_dated
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.segmentation.texts.languages import mixed_languages
from segmentry.skills.segmentation.texts.space import TextSpace, fit_text_space
from segmentry.skills.segmentation.texts.words import Corpus
from segmentry.skills.workers import Progress

MIN_ENTITIES = 10


@dataclass(frozen=True)
class FeatureSet:
    plan: Plan
    partitioned: PartitionedFeatures
    reliability: dict[str, float]
    corpus: Corpus | None
    reference: pd.DataFrame | None  # a log's features in a population with no groups
    past: Period | None
    later: Period | None
    warnings: list[str]

    @property
    def built(self) -> Built:
        return self.partitioned.built


def choices_of(settings: FitSettings) -> Choices:
    return Choices(**settings.model_dump(include=set(Choices.model_fields)))


def read_source(
    db: sql.Connection,
    precedent: Precedent,
    folder: Path,
    password: str | None,
    drafting: Drafting | None = None,
) -> Table:
    settings = precedent.settings
    hints = settings.hints().but(
        types=choices_of(settings).types(), ignored=settings.exclude, **precedent.hints
    )
    # An excluded column may still be filtered or joined on.
    said = " ".join(
        [settings.where or "", settings.constraints or "", *settings.feature]
    ).casefold()
    unwanted = [n for n in settings.exclude if n.casefold() not in said and not settings.related]
    hints, as_of = hints.but(unwanted=unwanted), settings.as_of_time
    catalogue = Catalogue(db, str(settings.data), hints, settings.related, folder, password, as_of)
    earlier = precedent.interpretation
    describer = Describer(
        db,
        load(db, settings.dictionary, earlier.stated, folder),
        choices_of(settings),
        as_of,
        " ".join(
            filter(None, [settings.where, settings.outcome, settings.treatment, settings.view])
        ),
        earlier,
        precedent.modelled,
        # A forecast is about what comes next on the calendar.
        of_the_main_log=() if settings.forecasts else OF_THE_MAIN_LOG,
        drafting=drafting,
    )
    return read_related(catalogue, describer, settings.join, settings.where, settings.constraints)


def require_usable(table: Table, settings: FitSettings) -> None:
    if table.sides or settings.text_column not in (None, NONE):
        return
    if all(column.distinct <= 1 for column in table.columns):
        raise InputError(
            "Every column is constant: nothing varies, so there is nothing to segment by."
        )
    if not any(column.type in ("number", "time", "category") for column in table.columns) and (
        settings.text_column or not prose_in(table.columns)
    ):
        raise InputError(
            f"No column holds numbers, dates or categories ({listing(table.names)} hold ids or "
            "free text). 'segmentry inspect' shows how the file was read."
        )


def roles_in(db: sql.Connection, table: Table, precedent: Precedent) -> Roles:
    choices, join_graph = choices_of(precedent.settings), table.join_graph
    if join_graph is None:
        return find_roles(db, table, choices, precedent.roles)

    def own(names: Sequence[str], option: str) -> tuple[str, ...]:
        return tuple(found for name in names if (found := table.named(name, option)) in table.names)

    choices = choices.but(
        exclude=own(choices.exclude, "--exclude"),
        category_column=own(choices.category_column, "--category-column"),
        text_column=text
        if (text := _text_column(table, precedent.settings)) in table.names
        else (choices.text_column and NONE),
    )
    if not join_graph.members[1:]:
        return find_roles(db, table, choices, precedent.roles)
    roles = find_roles(
        db, table, choices.but(entity_column=join_graph.entity_column or NONE), precedent.roles
    )
    why = {} if choices.entity_column else {"entity": "it is the key that the tables are about"}
    return roles.but(reasons=roles.reasons | why)


def _text_column(table: Table, settings: FitSettings) -> str | None:
    chosen = settings.text_column
    return table.named(chosen, "--text-column") if chosen and chosen != NONE else None


def with_text(db: sql.Connection, data: DataProfile, precedent: Precedent) -> DataProfile:
    """Fit the way from a text to a point. A refit does so anew, or it would miss new words."""
    embedding = precedent.settings.embedder
    for source, (table, roles) in data.sources.items():
        if roles.text:
            blank = TextSpace(
                column=roles.text,
                source=source,
                generation=precedent.text_fits + 1,
                boilerplate=[],
                embedding=embedding,
            )
            texts = sample_of(db, table, roles.text, roles.time, data.as_of)
            warnings = data.warnings + mixed_languages(texts, roles.text, embedding)
            space = fit_text_space(blank, texts)
            return replace(data, text=space, warnings=warnings + space.cut_short(texts))
    if embedding and precedent.settings.text_column != NONE:
        raise InputError("--embedding needs a column of text. Name it with --text-column.")
    return data


def profile_table(db: sql.Connection, table: Table, precedent: Precedent) -> DataProfile:
    settings = precedent.settings
    labels = {
        _named(table, settings, name, "--label"): ColumnEntry(label=text, by=(OPTION,))
        for name, text in settings.labels.items()
    }
    roles = roles_in(db, table, precedent)
    roles = roles.but(dictionary=Dictionary(columns=labels).over(roles.dictionary))
    excluded = [table.named(name, "--exclude") for name in settings.exclude]
    data = with_sides(
        db,
        profile_data(db, table, roles, settings.as_of_time),
        excluded,
        _text_column(table, settings),
    )
    if data.as_of and not (settings.as_of or is_dated(data.sources.values())):
        # The last birthday is not today. A refit's ages must be those that its borders were set in.
        today = datetime.combine(date.today(), time.min)
        data = replace(data, as_of=precedent.as_of or today)
    own = [own_recipe(db, name, text, data.sources) for name, text in settings.features]
    return precedent.profile_data(replace(data, own=own))


def _named(table: Table, settings: FitSettings, name: str, option: str) -> str:
    return name if name in dict(settings.features) else table.named(name, option)


def plan_features(
    data: DataProfile,
    precedent: Precedent,
    recipes: list[Recipe],
    describe_only: Sequence[str] = (),
) -> Plan:
    settings = precedent.settings
    given = [
        _named(data.table, settings, name, "--describe-only") for name in settings.describe_only
    ]
    given += data.roles.dictionary.with_role(*DESCRIBING)
    plan = precedent.plan(make_plan(data, recipes, [*given, *describe_only]))
    _require_features(plan)
    return plan


def has_more(data: DataProfile, plan: Plan) -> bool:
    """Whether every statistic of every builder would make more features than these."""
    return len(make_plan(data, usual_recipes(data, detailed=True)).features) > len(plan.features)


def engineer(
    db: sql.Connection,
    data: DataProfile,
    precedent: Precedent,
    recipes: list[Recipe],
    describe_only: Sequence[str],
    folder: Path,
    progress: Progress = lambda _: None,
) -> FeatureSet:
    """Plan the features, build them, and measure how much of each is chance."""
    table, settings = data.table, precedent.settings
    plan = plan_features(data, precedent, recipes, describe_only)
    partitioned = build_partitioned(db, plan, table, plan.as_of, folder, progress)
    _require_entities(partitioned, plan, settings.k)
    features = partitioned.built.features
    flat = [f.name for f in plan.forming if f.sql and features[f.name].nunique() < 2]
    notes = [f"--feature {name} is the same for everyone, so it forms no segment." for name in flat]
    again = resample(db, plan, table, features.index, settings.seed)
    reliability = measure_reliability(plan, features, again.halves if again else None)
    if (corpus := corpus_of(db, plan, table, features.index)) and plan.text:
        reliability |= dict.fromkeys(plan.text.names, coherence(plan.text, corpus))
    past, later = follow(db, table, plan, features, settings)
    reference, warnings = again.reference if again else None, data.warnings + partitioned.warnings
    return FeatureSet(
        plan, partitioned, reliability, corpus, reference, past, later, warnings + notes
    )


def _require_features(plan: Plan) -> None:
    if not plan.forming:
        raise InputError(
            "Nothing that varies is left to form segments: every other column is constant, an id, "
            "free text, excluded or describe-only. 'segmentry inspect' shows the columns' roles."
        )


def _require_entities(partitioned: PartitionedFeatures, plan: Plan, k: int | None) -> None:
    built, count = partitioned.built, partitioned.count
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
