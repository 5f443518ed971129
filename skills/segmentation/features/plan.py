"""The feature plan: a typed description of each feature, which scoring replays."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import model_validator

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen, stored_as
from segmentry.skills.reading import names
from segmentry.skills.reading.dictionary.question import Interpretation
from segmentry.skills.reading.join_graph import Fitted, JoinGraph
from segmentry.skills.reading.roles import Roles
from segmentry.skills.segmentation.features.statistics import (
    COLUMN,
    DESCRIBES,
    LEVEL,
    STATISTICS,
    Builder,
    Kind,
    Statistic,
)
from segmentry.skills.segmentation.texts.space import TextSpace

ENTITY = "entity"  # the key of the feature table
MAIN = "data"  # the name of the source that holds the entity
PERIODS = {1: "day", 7: "week", 30: "month"}


class Feature(Frozen):
    name: str
    label: str  # in plain words
    view: str  # empty for a feature that only describes
    statistic: str  # a key of STATISTICS
    column: str | None = None
    level: str | None = None
    window: int | None = None  # days, ending on the as-of date
    source: str = MAIN
    sql: str = ""  # of a user's own aggregate, whose `column` is its name
    reads: tuple[str, ...] = ()  # the columns that it is made from besides
    # Whether the events whose category is blank are in a share's denominator. Up to format 2 they
    # were not, and nothing was stored; a refit that must keep to that says "left out".
    blanks: Literal["counted", "left out"] | None = None
    answers: dict[float, str] = {}  # noqa: RUF012 (the words of a scale that is coded as numbers)
    unit: str = ""
    is_relative: bool = False  # 0 is not 'none of it', so no value is twice another

    @property
    def steps(self) -> dict[float, str]:
        """The words of a scale by their values, the lowest first. Empty for any other feature."""
        if self.statistic == "scale" and not self.answers:
            return {float(n): said for n, said in enumerate((self.level or "").split("|"), 1)}
        return self.answers

    @property
    def row(self) -> Statistic:
        return STATISTICS[self.statistic]

    @property
    def builder(self) -> Builder:
        return self.row.builder

    @property
    def kind(self) -> Kind:
        return self.row.kind

    @property
    def is_text(self) -> bool:
        """One of many that mean something only together."""
        return self.builder == "text_meaning"

    def columns(self, roles: Roles) -> set[str]:
        """The columns that it is made from."""
        used = {self.column, *self.reads}
        if self.source != MAIN:
            return set(filter(None, used))
        if self.statistic in ("pct_sum", "order_value") or (
            self.column and self.column == roles.value_name
        ):
            used |= {*roles.value, roles.value_name}
        if self.column is None and self.statistic != "event_count":
            used.add(roles.time)
        return set(filter(None, used))


class Recipe(Frozen):
    """One builder applied to one column, where the builder takes a column."""

    builder: Builder
    column: str | None = None
    windows: list[int] = []  # noqa: RUF012
    detailed: bool = False  # every statistic of the builder, not only the usual ones
    sql: str = ""  # of own_aggregate, whose `column` is the feature's name


class Source(Fitted):
    """A table that features are built from. With a join graph, its members say how to read."""

    levels: dict[str, list[str]]  # every level that was seen, for categories with few enough
    unused: list[str] = []  # noqa: RUF012 (the other columns)
    spelled: dict[str, str] = {}  # noqa: RUF012 (figures that no plain cast reads, and their form)
    # Of a related table. The main one's are the plan's own.
    roles: Roles | None = None
    earlier: int = 0  # days by which its history is longer


class Plan(Frozen):
    sources: dict[str, Source]
    roles: Roles
    recipes: list[Recipe]
    features: list[Feature]
    describe_only: list[str]  # columns
    as_of: datetime | None
    history_days: Annotated[int, stored_as("horizon")]  # older events do not count when scoring
    period: int  # days in the unit of streaks
    # The tables, their joins and the filter, unless there is just one table.
    join_graph: Annotated[JoinGraph | None, stored_as("web")] = None
    texts: list[TextSpace] = []  # noqa: RUF012 (this run's, and that of the one it continues)
    interpretation: Interpretation = Interpretation()

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """It had one source, whose fields stood among the plan's."""
        return {"sources": {MAIN: stored}} | stored

    @property
    def main(self) -> Source:
        return self.sources[MAIN]

    @property
    def text(self) -> TextSpace | None:
        own = (
            s for s in self.texts if s.column == (self.sources[s.source].roles or self.roles).text
        )
        return next(own, None)

    def are_text(self, names: Collection[str]) -> bool:
        return bool(names) and all(self.by_name[name].is_text for name in names)

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        return {c: seen for source in self.sources.values() for c, seen in source.levels.items()}

    @property
    def columns(self) -> list[str]:
        """Those of every table, and the names of the user's own features."""
        read = [
            name for source in self.sources.values() for name in (*source.types, *source.unused)
        ]
        return [name for name in read if name[0] != "\t"] + [f.name for f in self.features if f.sql]

    def part(self, name: str) -> "Plan":
        """The plan of one source alone."""
        source = self.sources[name]
        return self.but(
            sources={MAIN: source},
            roles=source.roles or self.roles,
            features=[feature for feature in self.features if feature.source == name],
            history_days=self.history_days + source.earlier,
        )

    def is_dated(self, feature: Feature) -> bool:
        """Whether it can be built as of an earlier day. Anything else is as it was exported."""
        roles = self.sources[feature.source].roles or self.roles
        return bool(roles.time) and feature.builder not in ("static_attributes", "text_meaning")

    def is_known_then(self, feature: Feature) -> bool:
        """Whether building it as of an earlier day uses nothing that was learnt later.

        An event and its lines are written once. A related table's row is dated by when it began,
        but its cells, such as a status, may have been updated since. So only the row itself counts.
        """
        if not (self.is_dated(feature) and self.join_graph and feature.source != MAIN):
            return self.is_dated(feature)
        member = self.join_graph.member(feature.source)
        if member.dated is None:
            return member.via == self.join_graph.main.name and member.kind == "children"
        overwritten = names.mentions(member.dated, names.UPDATES)
        return not (overwritten or feature.columns(self.roles))

    def undated_columns(self, features: Collection[str]) -> list[str]:
        """What those of the features that are not `is_known_then` are made from."""
        undated = (f for name in features if not self.is_known_then(f := self.by_name[name]))
        return list(dict.fromkeys(feature.column or feature.source for feature in undated))

    def occasions(self, source: str = MAIN) -> Feature | None:
        """The feature that counts how often an entity was seen."""
        return self.find("active_days", source=source) or self.find("event_count", source=source)

    @property
    def forming(self) -> list[Feature]:
        return [feature for feature in self.features if feature.view]

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @property
    def views(self) -> list[str]:
        return list(dict.fromkeys(feature.view for feature in self.features if feature.view))

    def only(self, names: Collection[str]) -> "Plan":
        """The part of the plan that builds these features, which may need fewer columns."""
        features = [feature for feature in self.features if feature.name in names]
        read = {c for feature in features for c in (feature.column, *feature.reads) if c}
        used = {MAIN, *(feature.source for feature in features)}
        used |= (
            {m.name for m in self.join_graph.sides if m.kind == "entities"}
            if self.join_graph
            else set()
        )
        sources, roles = {}, self.roles
        for name in (name for name in self.sources if name in used):
            source = self.sources[name]
            needed = read | {*(source.roles or roles).columns}
            own = source.roles and source.roles.only(needed)
            sources[name] = source.but(
                roles=own,
                recoding=source.recoding.only(needed),
                types={column: kind for column, kind in source.types.items() if column in needed},
                levels={column: seen for column, seen in source.levels.items() if column in needed},
            )
        columns = [column for source in sources.values() for column in source.types]
        return self.but(
            features=features,
            sources=sources,
            roles=roles.only(columns),
            join_graph=self.join_graph and self.join_graph.only(columns, used),
            texts=[space for space in self.texts if not {*space.names}.isdisjoint(names)],
        )

    def describing(self, names: Collection[str]) -> "Plan":
        """The plan in which these features only describe."""
        return self.but(
            features=[f.but(view=DESCRIBES) if f.name in names else f for f in self.features]
        )

    def including(self, earlier: "Plan") -> "Plan":
        """Also build an earlier plan's features, so that its model can label today's entities."""
        sources, models = dict(self.sources), {None, *(space.embedding for space in self.texts)}
        if any(space.embedding not in models for space in earlier.texts):
            return self  # a model that is no longer named is not used
        for name, then in earlier.sources.items():
            now = sources.get(name)
            if now is None or not {*then.types} <= {*now.types, *now.unused}:
                return self
            sources[name] = now.but(types=then.types | now.types)
        extra = [f.but(view=DESCRIBES) for f in earlier.features if f.name not in self.by_name]
        same_kind = earlier.roles.kind == self.roles.kind
        return (
            self.but(
                features=self.features + extra, sources=sources, texts=self.texts + earlier.texts
            )
            if same_kind
            else self
        )

    def topic(self, feature: Feature) -> str:
        """Features that say the same thing to a reader share a topic."""
        row = feature.row
        if row.of_value and feature.column == self.roles.value_name:
            return row.of_value
        topic = row.topic.format(column=feature.column, level=feature.level)
        if feature.source != MAIN and row.topic not in (COLUMN, LEVEL):
            return f"{feature.source}:{topic}"
        return topic if feature.column else topic.lower()

    @property
    def total(self) -> Feature | None:
        """What an entity is worth: a log's total value, or the column named as a table's."""
        if self.roles.worth:
            return self.find("attribute", self.roles.worth)
        return self.find("sum", self.roles.value_name)

    @cached_property
    def weight(self) -> Feature | None:
        """How many in the population each entity of a survey stands for."""
        return next((feature for feature in self.features if feature.statistic == "weight"), None)

    def weights(self, features: pd.DataFrame) -> np.ndarray | None:
        """None if the entities count alike. One with no weight counts for nothing."""
        if self.weight is None or self.weight.name not in features:
            return None
        return np.asarray(features[self.weight.name].fillna(0).clip(lower=0))

    def outcome_feature(self, column: str, level: str = "") -> Feature:
        """The feature that holds a column as a number, or as a yes or no."""
        own = [f for f in self.features if f.column == column and f.builder == "static_attributes"]
        flags = [f for f in own if f.statistic in ("is_level", "has_choice")]
        if chosen := [f for f in flags if str(f.level).lower() == level.lower()]:
            return chosen[0]
        if len(own) == 1 and own[0].statistic != "days_since":
            return own[0]
        if flags:
            why = f"has the levels {listing(f.level for f in flags)}. Name one, as in --outcome "
            why += repr(f"{column}={flags[-1].level}")
        elif column in (*self.roles.columns, *self.roles.measures, *self.roles.categories):
            why = "is no single value for each entity. For what a log's entities will do, give "
            why += "--forecast"
        else:
            why = "is a date, an id, free text, excluded, or the same wherever it is filled. Give "
            why += "a column of numbers or of yes and no; if its blanks mean no, fill them"
        raise InputError(f"The outcome {column!r} {why}.")

    def find(self, statistic: str, column: str | None = None, source: str = MAIN) -> Feature | None:
        """The feature with this statistic over the whole history, if the plan has it."""
        wanted = (statistic, column, None, source)
        return next(
            (f for f in self.features if (f.statistic, f.column, f.window, f.source) == wanted),
            None,
        )
