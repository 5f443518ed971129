"""A first look at one table, from which its meaning is guessed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from segmentry.skills.errors import UnclearInput
from segmentry.skills.reading import amounts, names, sql
from segmentry.skills.reading.dictionary.entries import Dictionary, Role
from segmentry.skills.reading.dictionary.question import Question
from segmentry.skills.reading.keys import find_entity
from segmentry.skills.reading.roles import NONE, Choices
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.words import counted, percent

SAMPLED_ROWS = 200_000
FEW_LEVELS = 30
NEARLY_ALL = 0.95


@dataclass
class Outline:
    """Its entity, time and value are provisional: the roles are settled once tables are joined."""

    db: sql.Connection
    table: Table  # as the dictionary has left it so far
    choices: Choices

    @property
    def dictionary(self) -> Dictionary:
        return self.table.dictionary

    @cached_property
    def columns(self) -> list[Column]:
        excluded = {name.casefold() for name in self.choices.exclude}
        return [c for c in self.table.used if c.name.casefold() not in excluded]

    def of_type(self, *types: str) -> list[Column]:
        return [column for column in self.columns if column.type in types]

    def _chosen(self, option: str | None, role: Role) -> list[Column] | None:
        if option == NONE:
            return []
        wanted = option.split("*") if option else self.dictionary.with_role(role)
        folded = {name.strip().casefold() for name in wanted}
        return [c for c in self.columns if c.name.casefold() in folded] or None

    @cached_property
    def entity(self) -> Column | None:
        if (chosen := self._chosen(self.choices.entity_column, "entity")) is not None:
            return next(iter(chosen), None)
        with suppress(UnclearInput):  # it is raised again when the roles are settled
            usable = self.table.but(columns=self.columns)
            if name := find_entity(self.db, usable, self.choices.entity)[0]:
                return self.table.column(name)
        return None

    @property
    def is_log(self) -> bool:
        return self.entity is not None and not self.entity.unique

    @cached_property
    def time(self) -> Column | None:
        dates = self._chosen(self.choices.time_column, "time")
        if dates is None:
            dates = [c for c in self.of_type("time") if not names.mentions(c.name, names.BIRTHS)]
        return min(
            dates,
            key=lambda c: (names.mentions(c.name, names.LATER), c.missing > self.table.rows / 10),
            default=None,
        )

    @cached_property
    def money(self) -> list[str]:
        """One column, or two to multiply. Empty if no amount of money is seen."""
        value = self._chosen(self.choices.value_column, "value")
        if value is None:
            value = amounts.likeliest_value(self.of_type("number"), ())[0]
            value = value if amounts.is_money([column.name for column in value]) else []
        return [column.name for column in value if column.type == "number"]

    @property
    def amount(self) -> str:
        return " * ".join(map(sql.name, self.money))

    @cached_property
    def sample(self) -> str:
        """All the rows of some of the entities."""
        if self.table.rows <= SAMPLED_ROWS:
            return self.table.relation
        who = f"lower({sql.name(self.entity.name)}::VARCHAR)" if self.entity else "file_row_number"
        chosen = f"hash({who}) % {self.table.rows // SAMPLED_ROWS + 1} = 0"
        rows = f"FROM {self.table.relation} WHERE {chosen}"
        name = sql.name(f"sample of {self.table.path}")
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {rows}")
        return name

    def row(self, query: str) -> tuple[Any, ...]:
        return sql.row(self.db, query)

    def levels(self, column: Column) -> dict[str, int]:
        """The rows with each value, in lower case. Empty if the column has many values."""
        return (column.distinct <= FEW_LEVELS and self._levels[column.name]) or {}

    @cached_property
    def _levels(self) -> dict[str, dict[str, int]]:
        few = [column.name for column in self.table.columns if column.distinct <= FEW_LEVELS]
        counts = ", ".join(f"histogram(lower({sql.name(name)}::VARCHAR))" for name in few)
        return dict(zip(few, self.row(f"SELECT {counts} FROM {self.sample}"), strict=True))

    def marked(self, condition: str) -> tuple[int, str, str]:
        """How many rows meet it: as a number, in words, and what leaving them out would do."""
        rows, amount = f"FROM {self.table.relation}", self.amount or "NULL::DOUBLE"
        count, theirs, total = self.row(
            f"SELECT count(*) FILTER ({condition}), sum({amount}) FILTER ({condition}), "
            f"sum({amount}) {rows}"
        )
        effect = ""
        if theirs and 0 < theirs <= total:
            what = " times ".join(map(repr, self.money))
            effect = f" Without them, the total of {what} is {percent(theirs / total)} lower."
        return count, f"{counted(count, 'row')} of {self.table.rows:,}", effect


# A guess that only changes words is a Dictionary. One that changes the result is a Question.
Guesser = Callable[[Outline], Iterator[Question | Dictionary]]
