"""How the tables hang together, as a run stores it, and the SQL of their rows.

The tables form a tree. Every join is to a table that was first brought to one row for each key, so
no row is ever multiplied.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import ColumnType, DateOrder, DecimalMark
from segmentry.skills.reading.dictionary.recoding import Recoding

OWNER = "\towner"  # the entity of a row. No user's column has a tab in its name
Kind = Literal["main", "entities", "attributes", "lookup", "log", "children"]
Origin = Literal["stated", "declared", "found"]
STATIC = ("entities", "attributes")


def key_name(table: str, column: str) -> str:
    """A column that is joined on, as text."""
    return f"\t{table}.{column}"


class Fitted(Frozen):
    """How a run read a table, so that scoring can read another alike."""

    types: dict[str, ColumnType]  # of the columns that are needed, by their own names
    zeros: tuple[str, ...] = ()  # columns whose blanks are 0
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    recoding: Recoding = Recoding()


class Member(Fitted):
    name: str
    kind: Kind
    via: str = ""  # the table that it is joined to
    keys: tuple[str, ...] = ()
    via_keys: tuple[str, ...] = ()
    origin: Origin = "found"
    columns: dict[str, str]  # from each one's name among all the tables to its own
    dated: str | None = None  # the column that says when a row happened, or came to be
    where: str = ""

    @property
    def on(self) -> str:
        pairs = zip(self.via_keys, self.keys, strict=True)
        return ",".join(f"{self.via}.{theirs}={self.name}.{own}" for theirs, own in pairs)


class Relation(Frozen):
    """A join, and how well it held."""

    on: str
    table: str
    via: str
    kind: Kind
    origin: Origin
    rows: int
    of: str  # the table whose rows looked for a match
    matched: float  # the share of those with a key that found one
    orphans: int
    duplicates: int  # keys that are repeated, where one row each was expected

    def in_words(self) -> str:
        kinds = {
            "entities": "the entities' own table",
            "attributes": "attributes",
            "lookup": "a lookup",
            "log": "a log of its own",
            "children": f"rows that belong to {self.via}",
        }
        # Rounded down, so that 100% means all.
        share = f"{int(1000 * self.matched) / 10:g}%"
        return (
            f"{kinds[self.kind]}, on {self.on} ({self.origin}); {share} of the rows of {self.of} "
            "match"
        )


class JoinGraph(Frozen):
    members: list[Member]  # each after its `via`; the main one first
    given: str  # the one that the data names
    entity: tuple[str, str] | None = None  # the table and the column
    filtered: tuple[str, ...] = ()  # the columns that the filter reads
    said: dict[str, str] = {}  # noqa: RUF012 (constraints that became a part of the filter)

    @property
    def main(self) -> Member:
        return self.members[0]

    @property
    def sides(self) -> list[Member]:
        return [member for member in self.members if member.kind not in ("main", "lookup")]

    @property
    def roster(self) -> str:
        """The side whose entities count even with no event, if they meet the main table's filter.

        They can meet a condition on themselves, but none on events.
        """
        name = next((member.name for member in self.sides if member.kind == "entities"), "")
        homes = [m.name for m in self.members if m.kind in ("main", *STATIC) and m.name != name]
        on_others = any(column in self.filtered for home in homes for column in self.columns(home))
        return "" if on_others else name

    @property
    def entity_column(self) -> str | None:
        table, column = self.entity or (self.given, "")
        return next(
            (name for name, own in self.member(table).columns.items() if own == column), None
        )

    def member(self, name: str) -> Member:
        return next(member for member in self.members if member.name == name)

    def lookups(self, name: str) -> list[Member]:
        return [m for m in self.members if m.via == name and m.kind == "lookup"]

    def family(self, name: str) -> list[Member]:
        """A table, and the lookups that label its rows."""
        return [
            self.member(name),
            *(m for each in self.lookups(name) for m in self.family(each.name)),
        ]

    def columns(self, name: str) -> list[str]:
        return [column for member in self.family(name) for column in member.columns]

    def named(self, wanted: str, option: str) -> str:
        """Find a column by its own name or as TABLE.COLUMN, whatever its case."""
        folded, spellings = wanted.strip().casefold(), dict[str, list[str]]()
        for member in self.members:
            for name, own in member.columns.items():
                if folded in (name.casefold(), f"{member.name}.{own}".casefold()):
                    return name
                spellings.setdefault(own.casefold(), []).append(name)
        if folded in spellings:
            raise InputError(
                f"{wanted!r} ({option}) may be {listing(spellings[folded])}. Say which."
            )
        known = [name for member in self.members for name in member.columns]
        raise InputError(f"There is no column {wanted!r} ({option}). {nearest(wanted, known)}")

    def keys(self, name: str) -> list[str]:
        """The table's own columns that anything is joined on."""
        theirs = [key for member in self.members if member.via == name for key in member.via_keys]
        entity = [self.entity[1]] if self.entity and self.entity[0] == name else []
        return list(dict.fromkeys([*self.member(name).keys, *theirs, *entity]))

    def only(self, columns: Collection[str], tables: Collection[str]) -> "JoinGraph":
        """What it takes to give these columns and tables, and the same entities."""
        needed, members = {*columns, *self.filtered}, list[Member]()
        for member in reversed(self.members):
            own = {n: c for n, c in member.columns.items() if n in needed or n == member.dated}
            leads_on = any(member.name == other.via for other in members)
            if member.kind in ("main", "entities") or member.name in (*tables, self.given):
                leads_on = True
            if leads_on or not needed.isdisjoint(own):
                members.insert(0, member.but(columns=own))
        join_graph = self.but(members=members)
        for at, member in enumerate(members):
            read = [*member.columns.values(), *join_graph.keys(member.name)]
            types = {name: member.types[name] for name in read}
            members[at] = member.but(types=types, recoding=member.recoding.only(read))
        return self.but(members=members)

    def rows(self, name: str, bases: Mapping[str, str]) -> str:
        """A table's rows with their labels and their `OWNER`, before its own filter.

        `bases` has each table's SQL, with its keys under their `key_name`.
        """
        member, rows = self.member(name), self._labelled(name, bases)
        if member.kind == "main":
            owner = (
                sql.name(key_name(*self.entity))
                if self.entity
                else "(file_row_number + 1)::VARCHAR"
            )
            for side in (m for m in self.sides if m.kind in STATIC):
                if read := [
                    column for column in self.columns(side.name) if column in self.filtered
                ]:
                    rows = _joined(rows, side, self._labelled(side.name, bases), read)
            return f"(SELECT *, {owner} AS {sql.name(OWNER)} FROM {rows} AS t)"
        if member.kind == "children":
            parent = self.member(member.via)
            parents = (
                f"(SELECT * FROM {self.rows(parent.name, bases)} AS t WHERE "
                f"{parent.where or 'true'})"
            )
            upward = member.but(
                name=parent.name, keys=member.via_keys, via=name, via_keys=member.keys
            )
            return _joined(rows, upward, parents, [OWNER, *self.times(parent.name)])
        key = key_name(name, member.keys[0])
        if member.kind in STATIC:
            others = [key_name(name, own) for own in self.keys(name)[1:]]
            rows = _single(rows, [key], [*self.columns(name), *others])
        return f"(SELECT *, {sql.name(key)} AS {sql.name(OWNER)} FROM {rows} AS t)"

    def times(self, name: str) -> list[str]:
        """The columns of dates that a table hands down to its children."""
        member = self.member(name)
        if member.kind == "main":
            family = self.family(name)
            return [n for m in family for n, own in m.columns.items() if m.types[own] == "time"]
        if member.dated:
            return [member.dated] * (member.kind not in STATIC)
        return self.times(member.via) if member.kind == "children" else []

    def _labelled(self, name: str, bases: Mapping[str, str]) -> str:
        member = self.member(name)
        cells = [f"{sql.name(own)} AS {sql.name(n)}" for n, own in member.columns.items()]
        cells += [sql.name(key_name(name, key)) for key in self.keys(name)]
        rows = (
            f"(SELECT {', '.join(cells)}{', file_row_number' * (member.kind == 'main')} FROM "
            f"{bases[name]} AS t)"
        )
        for lookup in self.lookups(name):
            labels = self.columns(lookup.name)
            if self.entity and self.member(self.entity[0]) in self.family(lookup.name):
                labels.append(key_name(*self.entity))
            rows = _joined(rows, lookup, self._labelled(lookup.name, bases), labels)
        return rows


def _single(rows: str, keys: list[str], columns: Iterable[str]) -> str:
    """One row for each key. Where its rows disagree, a cell is blank."""
    grouped = ", ".join(map(sql.name, keys))
    cells = [
        f"CASE WHEN min({c}) = max({c}) THEN min({c}) END AS {c}" for c in map(sql.name, columns)
    ]
    return f"(SELECT {', '.join([grouped, *cells])} FROM {rows} AS t GROUP BY {grouped})"


def _joined(rows: str, member: Member, theirs: str, columns: list[str]) -> str:
    """`rows`, which are of the member's `via`, with some columns of the member's."""
    keys = [key_name(member.name, key) for key in member.keys]
    on = " AND ".join(
        f"l.{sql.name(key_name(member.via, left))} = r.{sql.name(right)}"
        for left, right in zip(member.via_keys, keys, strict=True)
    )
    cells = ", ".join(["l.*", *(f"r.{sql.name(column)}" for column in columns)])
    return (
        f"(SELECT {cells} FROM {rows} AS l LEFT JOIN {_single(theirs, keys, columns)} AS r ON {on})"
    )
