"""The feature plan: a typed description of each feature, which scoring replays."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import model_validator

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.choices import DateOrder, DecimalMark
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.table import ColumnType
from segmentry.skills.segmentation.features.statistics import (
    DESCRIBES,
    STATISTICS,
    Builder,
    Kind,
    Statistic,
)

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

    @property
    def row(self) -> Statistic:
        return STATISTICS[self.statistic]

    @property
    def builder(self) -> Builder:
        return self.row.builder

    @property
    def kind(self) -> Kind:
        return self.row.kind

    def columns(self, roles: Roles) -> set[str]:
        """The columns that it is made from."""
        used = {self.column}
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


class Source(Frozen):
    """A table that features are built from, and how it was read."""

    types: dict[str, ColumnType]  # of the columns that the features need
    levels: dict[str, list[str]]  # every level that was seen, for categories with few enough
    unused: list[str] = []  # noqa: RUF012 (the other columns)
    zeros: list[str] = []  # noqa: RUF012 (columns whose blanks are 0)
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None


class Plan(Frozen):
    sources: dict[str, Source]
    roles: Roles
    recipes: list[Recipe]
    features: list[Feature]
    describe_only: list[str]  # columns
    as_of: datetime | None
    horizon: int  # days of history before as_of; older events do not count when scoring
    period: int  # days in the unit of streaks

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """It had one source, whose fields stood among the plan's."""
        return {"sources": {MAIN: stored}} | stored

    @property
    def main(self) -> Source:
        return self.sources[MAIN]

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
        roles = self.roles
        needed = {*roles.columns, *(feature.column for feature in features)}
        main = self.main.but(
            types={name: kind for name, kind in self.main.types.items() if name in needed},
            levels={name: seen for name, seen in self.main.levels.items() if name in needed},
        )
        roles = roles.but(attributes=tuple(name for name in roles.attributes if name in needed))
        return self.but(features=features, sources={MAIN: main}, roles=roles)

    def describing(self, names: Collection[str]) -> "Plan":
        """The plan in which these features only describe."""
        return self.but(
            features=[f.but(view=DESCRIBES) if f.name in names else f for f in self.features]
        )

    def including(self, earlier: "Plan", columns: Collection[str]) -> "Plan":
        """Also build an earlier plan's features, so that its model can label today's entities."""
        if not set(earlier.main.types) <= set(columns) or earlier.roles.kind != self.roles.kind:
            return self
        extra = [f.but(view=DESCRIBES) for f in earlier.features if f.name not in self.by_name]
        main = self.main.but(types=earlier.main.types | self.main.types)
        return self.but(features=self.features + extra, sources={MAIN: main})

    def topic(self, feature: Feature) -> str:
        """Features that say the same thing to a reader share a topic."""
        row = feature.row
        if row.of_value and feature.column == self.roles.value_name:
            return row.of_value
        topic = row.topic.format(column=feature.column, level=feature.level)
        return topic if feature.column else topic.lower()

    @property
    def total(self) -> Feature | None:
        """What an entity is worth: a log's total value, or the column named as a table's."""
        if self.roles.worth:
            return self.find("attribute", self.roles.worth)
        return self.find("sum", self.roles.value_name)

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

    def find(self, statistic: str, column: str | None = None) -> Feature | None:
        """The feature with this statistic over the whole history, if the plan has it."""
        wanted = (statistic, column, None)
        return next((f for f in self.features if (f.statistic, f.column, f.window) == wanted), None)
