"""The dictionary: what each table and column means, and who said so."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, ConfigDict

from segmentry.skills.frozen import Frozen

DATA = "data"  # the table that was given, whatever its file is called this month
FILE, SOURCE, RULES, OPTION, MODEL = "dictionary", "source", "guess", "option", "model"
Role = Literal[
    "entity",
    "time",
    "value",
    "order",
    "text",
    "weight",
    "category",
    "scale",
    "number",
    "feature",
    "describe",
    "sensitive",
    "bookkeeping",
]
DESCRIBING: tuple[Role, ...] = ("describe", "sensitive")
Several = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Entry(Frozen):
    """A key that is None was not said."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    by: Several = ()

    @property
    def said(self) -> dict[str, Any]:
        return self.model_dump(exclude={"by"}, exclude_none=True)

    def over(self, lower: Self) -> Self:
        """With what only the lower entry says."""
        by = (*self.by, *lower.by) if lower.said.keys() - self.said.keys() else self.by
        return lower.but(**self.said, by=tuple(dict.fromkeys(by)))


class ColumnEntry(Entry):
    role: Role | None = None
    label: str | None = None
    unit: str | None = None
    levels: dict[str, str] | None = None  # each code's words, in their order
    missing: Several | None = None  # codes that stand for a blank
    only_if: str | None = None  # SQL: in other rows the cell is blank
    times: str | None = None  # SQL: a factor that brings each cell to the unit
    ticked: bool | None = None  # any content means yes, and a blank means no
    ignore_case: bool | None = None
    filled_by: str | None = None  # a blank takes the one value seen with this column's

    @property
    def meaning(self) -> dict[str, Any]:
        """What a language model is told."""
        return self.model_dump(include={"role", "label", "unit", "levels"}, exclude_none=True)

    def words(self, code: str) -> str:
        found = (said for own, said in (self.levels or {}).items() if is_same_code(own, code))
        return next(found, code)

    @property
    def answers(self) -> dict[str, str]:
        """The levels, less those that stand for no answer."""
        return {
            code: said
            for code, said in (self.levels or {}).items()
            if not any(is_same_code(code, blank) for blank in self.missing or ())
        }


class TableEntry(Entry):
    row: str | None = None  # what one is called, such as "donation"
    keep: Several | None = None  # SQL: the rows that count meet all of these
    key: Several | None = None  # rows that share these are one row
    newest: str | None = None  # and the latest in this column stands
    valid_from: str | None = None
    valid_to: str | None = None
    clock: Literal["calendar", "own"] | None = None  # "own" starts at each entity's first event


Kind = TypeVar("Kind", ColumnEntry, TableEntry)


class Dictionary(Frozen):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    tables: dict[str, TableEntry] = {}  # noqa: RUF012
    columns: dict[str, ColumnEntry] = {}  # noqa: RUF012 (COLUMN, or TABLE.COLUMN)

    @property
    def table(self) -> TableEntry:
        """The entry of the table that was given."""
        return self.tables.get(DATA, TableEntry())

    def column(self, name: str | None) -> ColumnEntry:
        return self.columns.get(name or "", _NOTHING)

    def with_role(self, *roles: Role) -> list[str]:
        return [name for name, entry in self.columns.items() if entry.role in roles]

    def over(self, lower: "Dictionary") -> "Dictionary":
        """Where both speak, this one holds. The conditions of `keep` add up."""
        tables = _merged(self.tables, lower.tables)
        for name in self.tables.keys() & lower.tables.keys():
            keep = dict.fromkeys([*(lower.tables[name].keep or ()), *(tables[name].keep or ())])
            by = (*tables[name].by, *(lower.tables[name].by if lower.tables[name].keep else ()))
            tables[name] = tables[name].but(keep=tuple(keep) or None, by=tuple(dict.fromkeys(by)))
        return Dictionary(tables=tables, columns=_merged(self.columns, lower.columns))

    def said_by(self, author: str) -> "Dictionary":
        """An entry that names its author keeps it."""
        return Dictionary(
            tables={name: e.but(by=e.by or author) for name, e in self.tables.items()},
            columns={name: e.but(by=e.by or author) for name, e in self.columns.items()},
        )

    def of_table(self, names: Iterable[str], columns: Iterable[str]) -> "Dictionary":
        """What it says of the table that goes by these names, as if that were the only one."""
        names, own = [name.casefold() for name in names], dict[str, ColumnEntry]()
        about = [entry for name, entry in self.tables.items() if name.casefold() in names]
        folded = [(name.strip().casefold(), entry) for name, entry in self.columns.items()]
        patterns = [(name, entry) for name, entry in folded if "*" in name]
        exact = dict(folded)
        for column in columns:
            spellings = [column.casefold(), *(f"{name}.{column.casefold()}" for name in names)]
            found = [entry for name, entry in patterns if any(fits(name, s) for s in spellings)]
            for entry in (*found, *(exact[name] for name in spellings if name in exact)):
                own[column] = entry.over(own.get(column, _NOTHING))
        return layered([Dictionary(columns=own), *(Dictionary(tables={DATA: e}) for e in about)])

    def among_tables(self, name: str) -> "Dictionary":
        """The other way: one table's entries, under its name."""
        return Dictionary(
            tables=dict.fromkeys([name] if self.tables else [], self.table),
            columns={f"{name}.{column}": entry for column, entry in self.columns.items()},
        )


_NOTHING = ColumnEntry()


def layered(dictionaries: Iterable[Dictionary]) -> Dictionary:
    """Each overrules those before it."""
    whole = Dictionary()
    for dictionary in dictionaries:
        whole = dictionary.over(whole)
    return whole


def _merged(upper: Mapping[str, Kind], lower: Mapping[str, Kind]) -> dict[str, Kind]:
    merged, spelled = dict(lower), {name.casefold(): name for name in lower}
    for name, entry in upper.items():
        name = spelled.get(name.casefold(), name)
        merged[name] = entry.over(merged[name]) if name in merged else entry
    return merged


def fits(pattern: str, column: str) -> bool:
    """A star stands for any text, so that Q2_* names a whole battery."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), column))


def number_in(code: str) -> float | None:
    try:
        return float(code)
    except ValueError:
        return None


def is_same_code(one: str, other: str) -> bool:
    if number_in(one) is not None and number_in(one) == number_in(other):
        return True
    return one.strip().casefold() == other.strip().casefold()
