"""Related tables as working tables: each has the columns of those that its rows refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from segmentry.skills.errors import listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.reading.meaning.account import changes_by
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.meaning.loading import Given
from segmentry.skills.reading.related import joins
from segmentry.skills.reading.related.catalogue import Catalogue
from segmentry.skills.reading.related.joins import DOUBTFUL, Join, Joiner, key_sql
from segmentry.skills.reading.related.source import declared_joins
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.team.analysis.meanings import key_of
from segmentry.skills.team.analysis.sheet import Sheet, sheet_of
from segmentry.skills.words import singular, words


def noun_of(table: str) -> str:
    return singular([table, *words(table)][-1])


def load_related(
    catalogue: Catalogue, given: Given, stated: Sequence[str]
) -> tuple[dict[str, Sheet], list[str]]:
    """Every table by its name, and notes. As for one table, nothing is guessed of the rows."""
    describer = Describer(catalogue.db, given, guessers=(), of_the_main_log=())
    tables = catalogue.read_all(joins.left_out(stated, list(catalogue.places)), describer)
    describer.check([catalogue.given, *catalogue.places], tables)
    known = [*joins.stated(stated, tables), *declared_joins(catalogue, tables)]
    widener = Widener(Joiner(catalogue.db, tables, known))
    sheets = {
        name: widener.sheet(name, Path(mkdtemp(dir=catalogue.folder), "table.parquet"))
        for name in tables
    }
    told = [warning for table in tables.values() for warning in table.warnings]
    told += [change for found in describer.found.values() for change in changes_by(found.stated)]
    return sheets, [*told, *catalogue.warnings, *given.warnings, *widener.notes]


@dataclass
class Widener:
    """It follows only joins that find at most one row, so that no table's rows are multiplied."""

    joiner: Joiner
    notes: list[str] = field(default_factory=list)

    @property
    def tables(self) -> Mapping[str, Table]:
        return self.joiner.tables

    def sheet(self, name: str, path: Path) -> Sheet:
        table, places = self.tables[name], {name: "t0"}
        cells = [(column, f"t0.{sql.name(column.name)}") for column in table.columns]
        source = f"(SELECT *, row_number() OVER () AS _row FROM {table.relation}) AS t0"
        for via in (reached := [name]):  # which grows: the nearest tables come first
            for other in self.tables:
                if other not in places and (join := self._lookup(via, other)):
                    reached.append(other)
                    places[other] = f"t{len(places)}"
                    source += self._joined(join, places)
                    cells += self._added(join, places[other], [column for column, _ in cells])
        headings = unique_names([column.name for column, _ in cells])[0]
        columns = [column.but(name=own) for (column, _), own in zip(cells, headings, strict=True)]
        listed = (
            f"{cell} AS {sql.name(own)}" for (_, cell), own in zip(cells, headings, strict=True)
        )
        view = f"(SELECT {', '.join(listed)} FROM {source} ORDER BY t0._row)"
        return sheet_of(
            self.joiner.db, table.but(view=view, kept="true", columns=columns), name, path
        )

    def _lookup(self, via: str, other: str) -> Join | None:
        theirs = self.tables[other]
        found = [
            join
            for join in self.joiner.between(via, other)
            if join.doubt < DOUBTFUL and self._rows(join) == self.joiner.distinct(other, join.keys)
        ]
        best = [join for join in found if join.doubt == min(each.doubt for each in found)]
        if best[1:]:
            self._note(f"{via} may join {other} by {listing(map(str, best))}. Choose with --join.")
        elif best and theirs.rows:
            self._note(f"Joined by {best[0]}.")
            return best[0]
        return None

    def _rows(self, join: Join) -> int:
        values = self.joiner.values(join.table, join.keys)
        return int(sql.row(self.joiner.db, f"SELECT count(*) FROM ({values})")[0])

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)

    def _joined(self, join: Join, places: Mapping[str, str]) -> str:
        def keys(table: str, own: Sequence[str]) -> list[str]:
            return [f"{places[table]}.{key_sql(self.tables[table].column(key))}" for key in own]

        pairs = zip(keys(join.via, join.via_keys), keys(join.table, join.keys), strict=True)
        matching = " AND ".join(f"{theirs} = {own}" for theirs, own in pairs)
        return (
            f" LEFT JOIN {self.tables[join.table].relation} AS {places[join.table]} ON {matching}"
        )

    def _added(self, join: Join, place: str, had: list[Column]) -> list[tuple[Column, str]]:
        """A name that is taken gets the table's before it, as does an id to count its rows by."""
        noun = noun_of(join.table)
        taken, added = {column.name.casefold() for column in had}, []
        for column in self.tables[join.table].columns:
            own = column.but(looked_up=join.table)
            if column.name in join.keys:
                if join.keys[1:] or key_of(had, frozenset({noun})):
                    continue
                own = own.but(name=f"{noun} id", type="id")
            elif column.name.casefold() in taken:
                own = own.but(name=f"{noun} {column.name}")
            added.append((own, f"{place}.{sql.name(column.name)}"))
        return added
