"""One typed question about a table. The rules fill it in, or a model does."""

from typing import Literal

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.team.analysis.measures import Key, Measure

Sign = Literal[
    "is", "<", "<=", ">", ">=", "between", "contains", "starts with", "ends with", "blank"
]


class Test(Frozen):
    sign: Sign = "is"
    values: list[str] = Field(
        default=[],
        description="Any number for 'is', two for 'between', none for 'blank', else one. Each is a "
        "level, a number, 'average', 'median', or a span: 2024, 2024Q1, 2024-03 or 2024-03-31.",
    )
    negated: bool = False


class Comparison(Test):
    column: str
    part: Literal["quarter", "month", "weekday"] | None = Field(
        default=None, description="Of a date in any year, counted from 1. Monday is 1."
    )


class Filter(Frozen):
    any_of: list[Comparison] = Field(min_length=1)


class GroupFilter(Test):
    """Keeps all the rows of each customer, order or other group whose measure passes."""

    per: list[Key] = Field(min_length=1)
    measure: Measure
    among: list[Comparison] = Field(
        default=[],
        description="Measure these rows of the whole table, in place of the filtered rows.",
    )


class Occasions(Frozen):
    """Keeps each entity's first order, its last, or all but its first."""

    which: Literal["first", "last", "repeat"]
    entity: str
    time: str
    order: str | None = None


class Selection(Frozen):
    """The rows that pass everything here."""

    filters: list[Filter] = Field(default=[])
    group_filters: list[GroupFilter] = Field(default=[])
    occasions: list[Occasions] = Field(default=[])

    def __bool__(self) -> bool:
        return bool(self.filters or self.group_filters or self.occasions)

    def __add__(self, other: "Selection") -> "Selection":
        return Selection(**{name: own + getattr(other, name) for name, own in self})


def passing(*comparisons: Comparison) -> Selection:
    return Selection(filters=[Filter(any_of=[one]) for one in comparisons])


class Rank(Frozen):
    by: str | None = Field(default=None, description="A column. Else the first measure decides.")
    descending: bool = False


class Change(Frozen):
    """How the one measure changes: between two sides, or else from each period to the next."""

    sides: list[Comparison] = Field(default=[], description="Two: the base, and then the other.")
    falling: bool = Field(default=False, description="Give the decrease, and not the increase.")
    relative: bool = Field(default=False, description="Rank by the percentage.")


class Question(Frozen):
    rows: Selection = Selection()
    drop: bool = Field(default=False, description="Take all the other rows instead.")
    grain: Key | None = Field(
        default=None,
        description="For an average per customer, order or month: its column. A measure's numbers "
        "are first summed, and its ids or rows counted, for each of these.",
    )
    measures: list[Measure] = Field(default=[], description="With none, rows are listed.")
    groups: list[Key] = Field(default=[])
    within: list[Key] = Field(
        default=[], description="Groups with a limit and shares of their own."
    )
    share: bool = Field(default=False, description="Add each group's percentage of the measure.")
    part: Selection = Field(
        default=Selection(), description="Give only the percentage that lies in these rows."
    )
    change: Change | None = None
    pivot: bool = Field(default=False, description="The second group's levels become columns.")
    columns: list[str] = Field(default=[], description="To list. Empty for all.")
    distinct: bool = False
    sample: int | None = Field(default=None, ge=0)
    rank: Rank | None = None
    limit: int | None = Field(default=None, ge=0)


class Query(Frozen):
    question: Question | None = None
    sql: str = Field(default="", description="One SELECT, only if no question can say it.")
    replaces_table: bool = Field(
        default=False,
        description="Whether later steps work on its rows, as after a filter or a join.",
    )
