"""Find the tables that --related names, and read them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from segmentry.skills.errors import InputError, NoRows, UnclearInput, listing, nearest
from segmentry.skills.reading import sources, sql
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.dictionary.entries import DATA
from segmentry.skills.reading.join_graph import Fitted, Member
from segmentry.skills.reading.meaning.applying import recoded
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.placeholders import missing_codes
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.roles import require_readable
from segmentry.skills.reading.table import Column, Hints, Table
from segmentry.skills.stores import downloaded, is_database

ALL, NONE = "all", "none"
MAX_TABLES = 40
_OURS = {"entity", "segment", "persona"}  # the columns of every table that we write


@dataclass(frozen=True)
class Place:
    source: str
    table: str | None = None  # of a database
    chosen: bool = True  # by its own name, and not as one of a folder or of `all`


@dataclass
class Catalogue:
    """The data and its related tables, by name."""

    db: sql.Connection
    data: str
    hints: Hints
    related: Sequence[str]
    folder: Path
    password: str | None = None
    as_of: datetime | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        in_database = is_database(self.data)
        self.given = (
            (self.hints.table or "query").rpartition(".")[2] if in_database else _stem(self.data)
        )
        self.places: dict[str, Place] = {}
        for name, place in places_of(self.data, self.hints.table, self.related, self.password):
            if name.casefold() in map(str.casefold, [self.given, *self.places]):
                if self.places.get(name, Place("")).source == place.source:
                    continue
                raise InputError(
                    f"Two tables are called {name!r} (--related). Rename one, or give the others "
                    "one by one."
                )
            self.places[name] = place

    def read_all(self, skipped: Sequence[str], describer: Describer) -> dict[str, Table]:
        """The data, and every related table that has rows and is none of our own outputs."""
        places = {name: place for name, place in self.places.items() if name not in skipped}
        if len(places) > MAX_TABLES:
            raise InputError(
                f"--related names {len(places)} tables; the limit is {MAX_TABLES}. Name those "
                "that you need."
            )
        names = (DATA, self.given)
        given, related = self._read(None, describer.hints(self.hints, names)), {}
        for name in places:
            try:
                table = self._read(name, describer.hints(self.hints, [name]))
            except NoRows:
                self.warnings.append(f"The table {name!r} has no rows, and was not used.")
                continue
            if set(table.names) >= _OURS:
                self.warnings.append(f"The table {name!r} holds segments, and was not used.")
            elif table.names != ["as_of"]:  # which lies beside a history of ours
                related[name] = table
        describer.draft({names: given} | {(name,): table for name, table in related.items()})
        tables = {self.given: describer.described(given, names, alone=not places)}
        for name, table in related.items():
            with _in_table(name):
                tables[name] = describer.described(table, [name], alone=False)
        return tables

    def read_again(self, member: Member, given: bool) -> Table:
        """Read a table as a fitted run did. It may now have no rows."""
        if given:
            return self.read_as(member)
        found = [name for name in self.places if name.casefold() == member.name.casefold()]
        if not found:
            raise InputError(
                f"The segments need the table {member.name!r}. Give it with --related. "
                + nearest(member.name, list(self.places)) * bool(self.places)
            )
        try:
            return self.read_as(member, found[0])
        except NoRows:
            self.warnings.append(f"The table {member.name!r} has no rows.")
            return _empty(member, self.folder)

    def read_as(self, fitted: Fitted, name: str | None = None) -> Table:
        """The data, or the related table of that name."""
        table = recoded(self.db, self.read_typed(fitted, name), fitted.recoding, self.as_of)
        return table.but(warnings=table.warnings + missing_codes(self.db, table))

    def read_typed(self, fitted: Fitted, name: str | None) -> Table:
        """Before the dictionary is applied."""
        types = fitted.types | fitted.recoding.types
        own = {"types": types, "needed": tuple(types), "zeros": fitted.zeros}
        hints = self.hints.but(**own, usual_dates=fitted.dates, usual_decimal=fitted.decimal)
        table = self._read(name, hints)
        _require_columns(table, types, name or "the data")
        return table

    def _read(self, name: str | None, hints: Hints) -> Table:
        if name is None:
            return read_table(self.db, self.data, hints, self.folder, self.password)
        place, folder = self.places[name], Path(mkdtemp(dir=self.folder))
        hints = hints.but(table=place.table, sheet=None, query=None, blanks=None)
        with _in_table(name):
            table = read_table(self.db, place.source, hints, folder, self.password)
        return table.but(
            warnings=[f"In {name}: {w}" for w in table.warnings if not w.startswith("--missing")]
        )


@contextmanager
def _in_table(name: str) -> Iterator[None]:
    try:
        yield
    except NoRows:
        raise
    except UnclearInput as error:
        raise UnclearInput(f"In {name}: {error}", error.setting, error.candidates) from error
    except InputError as error:
        raise InputError(f"In {name}: {error} --join {name}=none leaves that table out.") from error


def _require_columns(table: Table, types: Mapping[str, ColumnType], origin: str) -> None:
    present = {name.casefold() for name in table.names}
    if absent := [name for name in types if name.casefold() not in present]:
        raise InputError(
            f"The segments need the column(s) {listing(absent, 20)}, which {origin} lacks. Add or "
            f"rename them. {nearest(absent[0], table.names)}"
        )
    for name in types:
        require_readable(table, table.column(name))


def places_of(
    data: str, table: str | None, related: Sequence[str], password: str | None
) -> Iterator[tuple[str, Place]]:
    wanted = [entry for entry in related if entry != NONE]
    if not wanted:
        return
    known: dict[str, str] = {}
    if is_database(data):
        from segmentry.skills.reading.database import tables_beside

        known = {name.casefold(): name for name in tables_beside(data, password, table)}
    own = set() if is_database(data) else {path.resolve() for path in sources.files_of(data)}
    for entry in wanted:
        path, schema = downloaded(entry), (table or "").rpartition(".")[0]
        name = known.get(entry.casefold()) or known.get(f"{schema}.{entry}".casefold())
        if known and (name or entry == ALL):
            for each in [name] if name else known.values():
                if each.casefold() != (table or "").casefold():
                    yield each.rpartition(".")[2], Place(data, each, chosen=bool(name))
        elif path.is_dir() and not _is_one_table(path):
            for part in sorted(path.iterdir()):
                if (files := _data_in(part)) and own.isdisjoint(files):
                    yield _stem(str(part)), Place(str(part), chosen=False)
        elif path.exists() or re.search(r"[*?]", entry):
            if own.isdisjoint(file.resolve() for file in sources.files_of(entry)):
                yield _stem(entry), Place(entry)
        elif known and "." in entry and path.suffix.lower() not in sources.DATA_SUFFIXES:
            yield entry.rpartition(".")[2], Place(data, entry)  # in another schema
        else:
            cure = (
                f"The database's tables: {listing(known.values(), 20)}."
                if known
                else (f"Give a file or a folder; {ALL!r} is for a database.")
            )
            raise InputError(f"--related {entry} was not found. {cure}")


def _data_in(path: Path) -> set[Path]:
    files = path.rglob("*") if path.is_dir() else [path]
    hidden = path.name.startswith((".", "_", "~$"))
    return (
        set()
        if hidden
        else {f.resolve() for f in files if f.suffix.lower() in sources.DATA_SUFFIXES}
    )


def _is_one_table(folder: Path) -> bool:
    """Whether a folder holds the partitions or parts of one table."""
    return any(re.match(r"part-|_delta_log|\w+=", path.name) for path in folder.iterdir())


def _stem(source: str) -> str:
    """A file's name less its endings; for a glob, less its pattern, or else its folder's."""
    path = Path(source).expanduser()
    return re.split(r"[.*?]", path.name)[0].strip("_- ") or path.absolute().parent.name or "data"


def _empty(member: Member, folder: Path) -> Table:
    kinds: dict[str, tuple[str, Any]] = {
        "number": ("DOUBLE", 0.0),
        "time": ("TIMESTAMP", datetime.min),
    }
    read = {name: kinds.get(kind, ("VARCHAR", None)) for name, kind in member.types.items()}
    cells = ", ".join(f"NULL::{kind} AS {sql.name(name)}" for name, (kind, _) in read.items())
    return Table(
        path=folder,
        columns=[Column(name=n, type=member.types[n], min=least) for n, (_, least) in read.items()],
        source="an empty table",
        rows_read=0,
        set_aside={},
        kept="false",
        warnings=[],
        view=f"(SELECT {cells})",
    )
