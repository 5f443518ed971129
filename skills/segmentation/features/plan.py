"""The feature plan: a typed description of each feature, which scoring replays."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.choices import DateOrder, DecimalMark
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.table import ColumnType
from segmentry.skills.segmentation.features.statistics import DESCRIBES, STATISTICS, Builder, Kind

ENTITY = "entity"  # the key of the feature table
PERIODS = {1: "day", 7: "week", 30: "month"}


class Feature(Frozen):
    name: str
    label: str  # in plain words
    view: str  # empty for a feature that only describes
    statistic: str  # a key of STATISTICS
    column: str | None = None
    level: str | None = None
    window: int | None = None  # days, ending on the as-of date

    @property
    def builder(self) -> Builder:
        return STATISTICS[self.statistic].builder

    @property
    def kind(self) -> Kind:
        return STATISTICS[self.statistic].kind


class Recipe(Frozen):
    """One builder applied to one column, where the builder takes a column."""

    builder: Builder
    column: str | None = None
    windows: list[int] = []  # noqa: RUF012
    detailed: bool = False  # every statistic of the builder, not only the usual ones


class Plan(Frozen):
    roles: Roles
    recipes: list[Recipe]
    features: list[Feature]
    describe_only: list[str]  # columns
    as_of: datetime | None
    horizon: int  # days of history before as_of; older events do not count when scoring
    period: int  # days in the unit of streaks
    levels: dict[str, list[str]]  # every level that was seen, for categories with few enough
    types: dict[str, ColumnType]  # of the columns that the features need
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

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
        needed = {roles.entity, roles.time, *roles.value, *(feature.column for feature in features)}
        kept = {
            "types": {name: kind for name, kind in self.types.items() if name in needed},
            "levels": {name: levels for name, levels in self.levels.items() if name in needed},
            "roles": roles.model_copy(
                update={"attributes": tuple(name for name in roles.attributes if name in needed)}
            ),
        }
        return self._with(features=features, **kept)

    def describing(self, names: Collection[str]) -> "Plan":
        """The plan in which these features only describe."""
        quiet = {"view": DESCRIBES}
        return self._with(
            features=[f.model_copy(update=quiet) if f.name in names else f for f in self.features]
        )

    def including(self, earlier: "Plan", columns: Collection[str]) -> "Plan":
        """Also build an earlier plan's features, so that its model can label today's entities."""
        if not set(earlier.types) <= set(columns) or earlier.roles.kind != self.roles.kind:
            return self
        quiet = {"view": DESCRIBES}
        extra = [f.model_copy(update=quiet) for f in earlier.features if f.name not in self.by_name]
        return self._with(features=self.features + extra, types=earlier.types | self.types)

    def _with(self, **changes: object) -> "Plan":
        return Plan.model_validate(
            {name: getattr(self, name) for name in Plan.model_fields} | changes
        )

    def find(self, statistic: str, column: str | None = None) -> Feature | None:
        """The feature with this statistic over the whole history, if the plan has it."""
        wanted = (statistic, column, None)
        return next((f for f in self.features if (f.statistic, f.column, f.window) == wanted), None)
