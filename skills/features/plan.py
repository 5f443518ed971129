"""The feature plan: a typed description of each feature, which scoring replays."""

from datetime import datetime

from segmentry.skills.frozen import Frozen
from segmentry.skills.features.statistics import STATISTICS, Builder, Kind
from segmentry.skills.tables.roles import Roles
from segmentry.skills.tables.table import ColumnType, DateOrder, DecimalMark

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
    as_of: datetime | None
    horizon: int  # days of history before as_of; older events do not count when scoring
    period: int  # days in the unit of streaks
    levels: dict[str, list[str]]  # every level that was seen, for categories with few enough
    types: dict[str, ColumnType]  # of the columns that the features need
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

    @property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @property
    def views(self) -> list[str]:
        return list(dict.fromkeys(feature.view for feature in self.features if feature.view))

    def find(self, statistic: str, column: str | None = None) -> Feature | None:
        """The feature with this statistic over the whole history, if the plan has it."""
        wanted = (statistic, column, None)
        return next((f for f in self.features if (f.statistic, f.column, f.window) == wanted), None)
