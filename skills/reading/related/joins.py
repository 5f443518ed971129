"""The ways in which two tables may be joined: as stated, as declared, or by names and values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from segmentry.skills.errors import InputError, nearest
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.join_graph import Origin
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.words import vocabulary

OVERLAP = 0.5  # of the side with fewer values, where the names fit
CONTAINED = 0.9  # the same, where only the values do
SPARSE = 0.01  # numbers that fill more of their range than this are contained in anything
MIN_VALUES = 20
_GENERIC = vocabulary("dim fact fct tbl table raw stg src dataset data export")
SAME, ALIKE, BY_VALUES, DOUBTFUL = range(4)


@dataclass(frozen=True)
class Join:
    via: str
    via_keys: tuple[str, ...]
    table: str
    keys: tuple[str, ...]
    origin: Origin
    doubt: int = SAME

    def turned(self) -> "Join":
        return replace(self, via=self.table, via_keys=self.keys, table=self.via, keys=self.via_keys)

    def __str__(self) -> str:
        pairs = zip(self.via_keys, self.keys, strict=True)
        return ",".join(f"{self.via}.{theirs}={self.table}.{own}" for theirs, own in pairs)


def key_sql(column: Column) -> str:
    """A key is text, and a whole number has no '.0'."""
    return sql.name(column.name) + "::HUGEINT" * column.whole + "::VARCHAR"


def left_out(entries: Sequence[str], known: Sequence[str]) -> list[str]:
    """The tables that `--join TABLE=none` names."""
    found = [re.fullmatch(r"\s*([^=]+?)\s*=\s*none\s*", entry) for entry in entries]
    return [_table(match[1], known) for match in found if match]


def stated(entries: Sequence[str], tables: Mapping[str, Table]) -> list[Join]:
    """Conditions on one pair of tables, in one entry or in several, make a composite key."""
    pairs: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for entry in (e for e in entries if not re.fullmatch(r"(.*=)?\s*none\s*", e)):
        for condition in re.split(r"(?i),|\s+and\s+", entry):
            ends = [end.strip().partition(".") for end in condition.split("=")]
            if len(ends) != 2 or not all(column for _, _, column in ends):
                raise InputError(f"--join {entry!r} is not TABLE.COLUMN=TABLE.COLUMN.")
            found = sorted((_table(table, list(tables)), column) for table, _, column in ends)
            (one, x), (other, y) = (
                (t, tables[t].column(c, f"--join, in {t}").name) for t, c in found
            )
            pairs.setdefault((one, other), []).append((x, y))
    return [
        Join(one, tuple(x for x, _ in own), other, tuple(y for _, y in own), "stated")
        for (one, other), own in pairs.items()
    ]


def _table(wanted: str, known: Sequence[str]) -> str:
    for name in known:
        if name.casefold() == wanted.casefold():
            return name
    raise InputError(f"There is no table {wanted!r} (--join). {nearest(wanted, known)}")


def _subject(name: str) -> tuple[str, ...]:
    return tuple(
        n for n in names.nouns(name) if n not in names.KEY_WORDS | _GENERIC and not n.isdigit()
    )


def is_own_key(table: str, column: Column) -> bool:
    """Whether it is named for the table's own rows, as `id` and `loan_id` are in `loans`."""
    subject = _subject(column.name)
    return names.is_key(column.name) and subject in ((), _subject(table), _subject(table)[-1:])


def _abbreviates(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) > 2 and short[0] == long[0] and re.match(".*".join(short), long) is not None


def _fit(via: str, theirs: Column, table: str, own: Column) -> int | None:
    """How well two columns' names agree. A bare `id` is called after its table."""
    if not any(names.is_key(c.name) or c.type == "id" for c in (theirs, own)):
        worded = own.min is None or _subject(own.name) == _subject(table)
        return ALIKE if worded and names.nouns(own.name) == names.nouns(theirs.name) else None
    ends = [(_subject(c.name) or _subject(t), t, c) for t, c in ((via, theirs), (table, own))]
    (short, short_table, short_key), (long, _, long_key) = sorted(ends, key=lambda end: len(end[0]))
    if short == long or names.nouns(own.name) == names.nouns(theirs.name) != ["id"]:
        return SAME
    if not short or not all(map(_abbreviates, short, long[-len(short) :])):
        return None
    if len(short) == len(long):
        return ALIKE
    # `billing_address_id` may be an address's id, but is `order_items.id` an item's?
    return ALIKE if _subject(long_key.name) and is_own_key(short_table, short_key) else DOUBTFUL


class Joiner:
    def __init__(
        self, db: sql.Connection, tables: Mapping[str, Table], known: Sequence[Join]
    ) -> None:
        self.db, self.tables = db, tables
        self.known = [*known, *(join.turned() for join in known)]
        self.between, self.hashes = cache(self._between), cache(self._hashes)
        self.overlap = cache(self._overlap)
        self.unguessable = cache(self._unguessable)

    def values(self, table: str, keys: Sequence[str]) -> str:
        own = self.tables[table]
        cells = ", ".join(f"{key_sql(own.column(key))} AS k{n}" for n, key in enumerate(keys))
        filled = " AND ".join(f"k{n} IS NOT NULL" for n in range(len(keys)))
        return f"SELECT {cells} FROM {own.relation} WHERE {filled}"

    def _hashes(self, table: str, keys: tuple[str, ...]) -> np.ndarray:
        """Of its distinct values, sorted, so that a key is read only once."""
        query = f"SELECT DISTINCT hash(t) AS h FROM ({self.values(table, keys)}) AS t"
        return np.sort(self.db.sql(query).fetchnumpy()["h"])

    def distinct(self, table: str, keys: tuple[str, ...]) -> int:
        return len(self.hashes(table, keys))

    def _overlap(self, join: Join) -> float:
        """The share of the values of the side with fewer that the other has too."""
        ends = self.hashes(join.via, join.via_keys), self.hashes(join.table, join.keys)
        few, many = sorted(ends, key=len)
        return (
            float((many.take(many.searchsorted(few), mode="clip") == few).mean()) if len(few) else 0
        )

    def _between(self, via: str, table: str) -> list[Join]:
        known = [join for join in self.known if (join.via, join.table) == (via, table)]
        return [j for j in known if j.origin == "stated"] or known or list(self._found(via, table))

    def _found(self, via: str, table: str) -> Iterator[Join]:
        pairs = list(product(self._keys(via), self._keys(table)))
        fitting = []
        for theirs, own in pairs:
            if (fit := _fit(via, theirs, table, own)) is not None:
                join = Join(via, (theirs.name,), table, (own.name,), "found", fit)
                if self.overlap(join) >= OVERLAP:
                    fitting.append(join)
                elif fit == SAME and names.is_key(theirs.name) and names.is_key(own.name):
                    yield replace(join, doubt=DOUBTFUL)
        yield from fitting
        if len(plain := [join for join in fitting if join.doubt < DOUBTFUL]) > 1:
            via_keys, keys = zip(*((j.via_keys[0], j.keys[0]) for j in plain), strict=True)
            yield Join(via, via_keys, table, keys, "found", BY_VALUES)
        for theirs, own in [] if plain else pairs:
            if self.unguessable(via, theirs.name) and self.unguessable(table, own.name):
                join = Join(via, (theirs.name,), table, (own.name,), "found", BY_VALUES)
                yield from [join] * (self.overlap(join) >= CONTAINED)

    def _keys(self, table: str) -> list[Column]:
        columns = self.tables[table].of_type("id", "category", "text", "number")
        return [column for column in columns if column.min is None or column.whole]

    def _unguessable(self, table: str, name: str) -> bool:
        """Whether another column would hardly hold these values by chance."""
        column = self.tables[table].column(name)
        if column.type not in ("id", "category") or column.distinct < MIN_VALUES:
            return False
        number = "try_cast(k0 AS DOUBLE)"
        query = f"SELECT max({number}) - min({number}), count({number}) < count(*) / 2"
        span, worded = sql.row(self.db, f"{query} FROM ({self.values(table, [name])})")
        return bool(worded or column.distinct < SPARSE * span)
