"""From the tables and their joins to the rows that features are built on, each accounted for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from segmentry.skills.errors import InputError
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.columns import kind_of, summarise, type_of
from segmentry.skills.reading.expressions import tried
from segmentry.skills.reading.join_graph import OWNER, STATIC, JoinGraph, Member, Relation, key_name
from segmentry.skills.reading.related.joins import key_sql
from segmentry.skills.reading.table import Column, Table

UNMET, BLANK = "not meeting --where", "a blank in --where"


@dataclass
class Weaver:
    db: sql.Connection
    join_graph: JoinGraph
    tables: Mapping[str, Table]

    def __post_init__(self) -> None:
        self.bases = {member.name: self._base(member.name) for member in self.join_graph.members}

    def _base(self, name: str) -> str:
        table = self.tables[name]
        keys = [
            f"{key_sql(table.column(k))} AS {sql.name(key_name(name, k))}"
            for k in self.join_graph.keys(name)
        ]
        return f"(SELECT {', '.join(['*', *keys])} FROM {table.relation})"

    def table(self, warnings: list[str]) -> Table:
        join_graph, main = self.join_graph, self._woven(self.join_graph.main)
        if not main.rows:
            raise InputError(
                " ".join([f"No row meets --where {join_graph.main.where}. Loosen it.", *warnings])
            )
        sides = {member.name: self._woven(member) for member in join_graph.sides}
        joins = [self._relation(member) for member in join_graph.members[1:]]
        told = [w for member in join_graph.members for w in self.tables[member.name].warnings]
        told += [w for table in (main, *sides.values()) for w in table.warnings]
        if roster := join_graph.roster:
            sides[roster] = sides[roster].but(kept=join_graph.main.where or "true")
        return main.but(
            join_graph=join_graph,
            sides=sides,
            roster=roster,
            relations=[relation for relation, _ in joins],
            warnings=told + warnings + [text for _, texts in joins for text in texts],
            source=main.source
            + f" ({join_graph.main.name}, the entities' chief log)"
            * (join_graph.main.name != join_graph.given),
        )

    def _woven(self, member: Member) -> Table:
        own, view = self.tables[member.name], self.join_graph.rows(member.name, self.bases)
        met = f"({member.where or 'true'})::BOOLEAN"
        counts = (
            f"SELECT count(*), count(*) FILTER (NOT {met}), count(*) - count({met}) FROM {view}"
        )
        rows, *aside = (
            tried(self.db, counts, f"--where {member.where}")
            if member.where
            else sql.row(self.db, counts)
        )
        filtered = {why: n for why, n in zip((UNMET, BLANK), aside, strict=True) if n}
        place = f" of {member.name}" * (member.kind != "main")
        entries = {
            name: entry
            for each in self.join_graph.members
            for name, column in each.columns.items()
            if (entry := self.tables[each.name].dictionary.columns.get(column))
        }
        table = own.but(
            dictionary=own.dictionary.but(columns=entries),
            view=view,
            kept=member.where or "true",
            rows_read=rows + sum(own.set_aside.values()),
            set_aside=own.set_aside | filtered,
            warnings=[f"{n:,} row(s){place} were set aside: {why}." for why, n in filtered.items()],
        )
        columns = list(self._columns(member, table))
        return table.but(
            columns=columns + [Column(name=OWNER, type="id")] * (member.kind != "main")
        )

    def _columns(self, member: Member, table: Table) -> Iterator[Column]:
        """A lookup has a row for each label, so a label looks like one only among the events."""
        found = {
            name: (each, self.tables[each.name].column(own))
            for each in self.join_graph.family(member.name)
            for name, own in each.columns.items()
        }
        kinds = {name: kind_of(column) for name, (_, column) in found.items()}
        for facts in summarise(self.db, table.relation, table.rows, kinds):
            home, column = found[facts.name]
            kind, filled = column.type, facts.missing < table.rows
            if home is not member and column.min is None and kind in ("id", "text") and filled:
                kind = type_of(
                    self.db, table, facts, "key" if names.is_key(facts.name) else "label"
                )
            # In proportion, since that is what tells a misreading from a few typos.
            unreadable = round(column.unreadable * table.rows / max(1, self.tables[home.name].rows))
            kept = {key: getattr(column, key) for key in ("form", "examples", "choices", "entry")}
            yield facts.but(type=kind if filled else "empty", unreadable=unreadable, **kept)

    def _keys(self, table: str, keys: tuple[str, ...]) -> str:
        cells = ", ".join(f"{sql.name(key_name(table, key))} AS k{n}" for n, key in enumerate(keys))
        filled = " AND ".join(f"k{n} IS NOT NULL" for n in range(len(keys)))
        return f"SELECT {cells} FROM {self.bases[table]} WHERE {filled}"

    def _relation(self, member: Member) -> tuple[Relation, list[str]]:
        own, theirs = self._keys(member.name, member.keys), self._keys(member.via, member.via_keys)
        one_each = member.kind in ("lookup", *STATIC)
        for roster in (
            m for m in self.join_graph.sides if m.kind == "entities" and member.kind == "log"
        ):
            theirs += f" UNION {self._keys(roster.name, roster.keys)}"
        (of, seeking), (other, sought) = [(member.name, own), (member.via, theirs)][
            :: -1 if one_each else 1
        ]
        keys = ", ".join(f"k{n}" for n in range(len(member.keys)))
        rows = self._count(f"({seeking})")
        orphans = self._count(f"({seeking}) ANTI JOIN ({sought}) USING ({keys})")
        repeated = f"(SELECT {keys} FROM ({own}) GROUP BY ALL HAVING count(*) > 1)"
        duplicates = self._count(repeated) if one_each else 0
        fate = "They stay, with blanks" if one_each else "They count for nobody"
        unmatched = f"{orphans:,} of the {rows:,} rows of {of} match nothing in {other}. {fate}."
        doubled = (
            f"{duplicates:,} key(s) have several rows in {member.name}. Each counts once, "
            "and is blank where its rows disagree."
        )
        relation = Relation(
            on=member.on,
            table=member.name,
            via=member.via,
            kind=member.kind,
            origin=member.origin,
            rows=self.tables[member.name].rows,
            of=of,
            matched=1 - orphans / max(rows, 1),
            orphans=orphans,
            duplicates=duplicates,
        )
        return relation, [unmatched] * bool(orphans) + [doubled] * bool(duplicates)

    def _count(self, rows: str) -> int:
        return int(sql.row(self.db, f"SELECT count(*) FROM {rows}")[0])
