"""What is measured, and what it is grouped by. Queries and charts share these."""

import math
from datetime import date
from typing import Literal

from pydantic import Field

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.derived import Derived, cell_of
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import vocabulary

Aggregate = Literal[
    "count", "distinct", "total", "average", "median", "min", "max", "std", "rate", "as is"
]
Period = Literal["year", "quarter", "month", "week", "day", "weekday", "hour"]
FUNCTIONS = {
    "total": "sum",
    "average": "avg",
    "rate": "avg",
    "as is": "any_value",
    "std": "stddev_samp",
}
ADDITIVE = names.TOTALS | names.QUANTITIES | vocabulary("profit count")


class Measure(Frozen):
    aggregate: Aggregate
    column: str | None = None  # None counts rows
    times: str | None = None  # a second column, to multiply the first by
    over: str | None = None  # a second column: the same aggregate of it divides the first's

    @property
    def label(self) -> str:
        if self.column is None:
            return "count"
        subject = f"{self.column} x {self.times}" if self.times else self.column
        if self.over:
            return f"{subject} / {self.over}"
        if self.aggregate in ("rate", "as is"):
            return subject + " rate" * (self.aggregate == "rate")
        return f"{'number of' if self.aggregate == 'distinct' else self.aggregate} {subject}"

    def summed(self, sheet: Sheet) -> "Measure":
        """What one customer or order has of it: a total of numbers, or a count of ids or rows."""
        if self.column is None:
            return Measure(aggregate="count")
        is_counted = usual_measure(sheet.figure(self.column)).aggregate == "distinct"
        return self.but(aggregate="distinct" if is_counted else "total")

    def sql(self, sheet: Sheet) -> str:
        if self.column is None:
            return "count(*)"
        if self.over:
            above, below = self.but(over=None), Measure(aggregate=self.aggregate, column=self.over)
            return f"{above.sql(sheet)} / nullif({below.sql(sheet)}, 0)"
        column = sheet.figure(self.column)
        cell = cell_of(column)
        if column.looked_up and self.aggregate == "total" and not self.times:
            raise InputError(
                f"{column.name} belongs to {column.looked_up}, so a total over the rows of "
                f"{sheet.name} would count it many times. Ask about {column.looked_up} alone."
            )
        if self.aggregate in ("count", "distinct"):
            return f"count({'DISTINCT ' * (self.aggregate == 'distinct')}{cell})"
        if column.yes and (column.type != "number" or self.aggregate == "rate"):
            cell = (
                f"CASE WHEN {column.equals(column.yes)} THEN 1 WHEN {cell} IS NOT NULL THEN 0 END"
            )
        elif self.aggregate == "rate":
            raise InputError(f"{column.name!r} is not a yes-or-no column, so it has no rate.")
        elif column.type != "number" and not (
            column.type == "time" and self.aggregate in ("min", "max")
        ):
            raise InputError(
                f"{column.name!r} holds no numbers, so it has no {self.aggregate}. Count it, or "
                "name a column of numbers."
            )
        if self.times:
            cell += f" * {cell_of(sheet.figure(self.times))}"
        return f"{FUNCTIONS.get(self.aggregate, self.aggregate)}({cell})"


class Key(Frozen):
    column: str
    period: Period | None = None  # for a column of times
    width: float | None = Field(
        default=None, gt=0, description="Of bands, for a column of numbers."
    )

    @property
    def label(self) -> str:
        if self.width:
            return f"{self.column} (start of a band of {self.width:g})"
        return f"{self.period} of {self.column}" if self.period else self.column

    def sql(self, sheet: Sheet) -> str:
        column = sheet.figure(self.column)
        cell = cell_of(column)
        if self.period and column.type != "time":
            raise InputError(f"{column.name!r} holds no dates, so it has no {self.period}.")
        if self.width and column.type != "number":
            raise InputError(f"{column.name!r} holds no numbers, so it has no bands.")
        require_unit(column, self.period)
        match self.period:
            case None if self.width:  # 0.3 / 0.1 falls just short of 3
                return f"round(floor(round({cell} / {self.width!r}, 9)) * {self.width!r}, 9)"
            case None:
                return cell
            case "year" | "hour":
                return f"CAST(extract({self.period} FROM {cell}) AS INTEGER)"
            case "weekday":
                # The number keeps the days in order.
                return f"CAST(extract(isodow FROM {cell}) AS TEXT) || strftime({cell}, ' %A')"
        return f"CAST(date_trunc('{self.period}', {cell}) AS DATE)"


def require_unit(column: Column, unit: str | None) -> None:
    """A date that is made of a year and a month has no weekday."""
    needed = {"quarter": "month", "week": "day", "weekday": "day"}.get(str(unit), unit)
    if isinstance(column, Derived) and unit and needed not in column.units:
        raise InputError(f"{column.reading} It tells no {unit}. Ask by {column.units[-1]}.")


def usual_width(column: Column) -> float:
    """A round width that gives up to about ten bands."""
    ends = [end for end in (column.min, column.max) if isinstance(end, float)]
    tenth = max((max(ends) - min(ends)) / 10, float(column.whole)) or 1
    power = 10.0 ** math.floor(math.log10(tenth))
    return next(step * power for step in (1, 2, 5, 10) if 1.1 * step * power >= tenth)


def usual_measure(column: Column) -> Measure:
    """What 'sales by region' or 'age by region' means. The answer's heading always says which."""
    if column.yes:
        return Measure(aggregate="rate", column=column.name)
    if column.type != "number":
        return Measure(aggregate="distinct", column=column.name)
    adds_up = names.mentions(column.name, ADDITIVE)
    return Measure(aggregate="total" if adds_up else "average", column=column.name)


def usual_period(column: Column) -> Period:
    """The unit that shows a column's whole span in a readable number of points."""
    if isinstance(column, Derived):
        return "month" if "month" in column.units else "year"
    first, last = (date.fromisoformat(str(end)[:10]) for end in (column.min, column.max))
    days = (last - first).days
    return "day" if days <= 120 else "week" if days <= 300 else "month" if days <= 4000 else "year"
