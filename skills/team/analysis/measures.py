"""What is measured, and what it is grouped by. Queries and charts share these."""

from datetime import date
from typing import Literal

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.table import Column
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
        is_counted = usual_measure(sheet.column(self.column)).aggregate == "distinct"
        return self.but(aggregate="distinct" if is_counted else "total")

    def sql(self, sheet: Sheet) -> str:
        if self.column is None:
            return "count(*)"
        if self.over:
            above, below = self.but(over=None), Measure(aggregate=self.aggregate, column=self.over)
            return f"{above.sql(sheet)} / nullif({below.sql(sheet)}, 0)"
        column = sheet.column(self.column)
        cell = sql.name(column.name)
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
            cell += f" * {sql.name(sheet.column(self.times).name)}"
        return f"{FUNCTIONS.get(self.aggregate, self.aggregate)}({cell})"


class Key(Frozen):
    column: str
    period: Period | None = None  # for a column of times

    @property
    def label(self) -> str:
        return f"{self.period} of {self.column}" if self.period else self.column

    def sql(self, sheet: Sheet) -> str:
        column = sheet.column(self.column)
        cell = sql.name(column.name)
        if self.period and column.type != "time":
            raise InputError(f"{column.name!r} holds no dates, so it has no {self.period}.")
        match self.period:
            case None:
                return cell
            case "year" | "hour":
                return f"CAST(extract({self.period} FROM {cell}) AS INTEGER)"
            case "weekday":
                # The number keeps the days in order.
                return f"CAST(extract(isodow FROM {cell}) AS TEXT) || strftime({cell}, ' %A')"
        return f"CAST(date_trunc('{self.period}', {cell}) AS DATE)"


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
    first, last = (date.fromisoformat(str(end)[:10]) for end in (column.min, column.max))
    days = (last - first).days
    return "day" if days <= 120 else "week" if days <= 300 else "month" if days <= 4000 else "year"
