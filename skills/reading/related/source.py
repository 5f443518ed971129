"""Read the data with its related tables and its filter: anew, or as a fitted run did."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from segmentry.skills.errors import InputError
from segmentry.skills.reading.dictionary.entries import DATA
from segmentry.skills.reading.join_graph import JoinGraph, Member
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.related import filters, joins
from segmentry.skills.reading.related.arrange import Arranger
from segmentry.skills.reading.related.catalogue import NONE, Catalogue
from segmentry.skills.reading.related.weave import Weaver
from segmentry.skills.reading.table import Table
from segmentry.skills.stores import is_database

# A plan calls its chief table `data`. A given table of that name, beside a log, gets this one.
BESIDE = "entities"


def read_related(
    catalogue: Catalogue,
    describer: Describer,
    stated: Sequence[str],
    where: str | None,
    constraints: str | None,
) -> Table:
    db, given, where = catalogue.db, catalogue.given, None if where == NONE else where
    tables = catalogue.read_all(joins.left_out(stated, list(catalogue.places)), describer)
    describer.check([given, *catalogue.places], tables)
    known, warnings = joins.stated(stated, tables), catalogue.warnings + describer.given.warnings
    if len(tables) > 1 or known:
        known += declared_joins(catalogue, tables)
        chosen = [name for name, place in catalogue.places.items() if place.chosen]

        def arranged(told: list[str]) -> JoinGraph:
            joiner = joins.Joiner(db, tables, known)
            return Arranger(joiner, given, describer.choices, chosen, told).join_graph()

        if given == DATA and BESIDE not in tables and arranged([]).main.name != given:
            given, tables = BESIDE, {BESIDE if n == DATA else n: t for n, t in tables.items()}
            known = [_renamed(_renamed(join).turned()).turned() for join in known]
        join_graph = arranged(warnings)
        if any(member.name == DATA for member in join_graph.sides):
            raise InputError(f"Only the chief table may be called {DATA!r}. Rename the other.")
    else:
        join_graph = _alone(given, tables[given])
    if where or filters.may_filter(constraints):
        levels = filters.Levels(db, join_graph, tables)
        said = dict(filters.conditions_in(constraints or "", levels))
        join_graph, unseen = filters.filtered(join_graph, where, said, levels)
        warnings += unseen
    if len(join_graph.members) == 1 and not join_graph.main.where:
        table = tables[given].but(warnings=tables[given].warnings + warnings)
    else:
        table = Weaver(db, join_graph, tables).table(warnings)
    used = [DATA if member.name == given else member.name for member in join_graph.members]
    interpretation = describer.interpretation(used)
    told = [question.sentence for question in interpretation.told]
    return table.but(interpretation=interpretation, warnings=told + table.warnings)


def _renamed(join: joins.Join) -> joins.Join:
    return replace(join, via=BESIDE) if join.via == DATA else join


def read_as_fitted(catalogue: Catalogue, join_graph: JoinGraph) -> Table:
    tables = {
        m.name: catalogue.read_again(m, m.name == join_graph.given) for m in join_graph.members
    }
    return Weaver(catalogue.db, join_graph, tables).table(catalogue.warnings)


def _alone(name: str, table: Table) -> JoinGraph:
    member = Member(
        name=name,
        kind="main",
        columns={column: column for column in table.names},
        types={column.name: column.type for column in table.columns},
        zeros=table.zeros,
        dates=table.dates,
        decimal=table.decimal,
        recoding=table.recoding,
    )
    return JoinGraph(members=[member], given=name)


def declared_joins(catalogue: Catalogue, tables: Mapping[str, Table]) -> list[joins.Join]:
    if not is_database(catalogue.data):
        return []
    from segmentry.skills.reading.database import foreign_keys

    places = {name: place.table for name, place in catalogue.places.items() if name in tables}
    places[catalogue.given] = catalogue.hints.table
    names = {place.rpartition(".")[2].casefold(): name for name, place in places.items() if place}
    found = foreign_keys(catalogue.data, catalogue.password, list(filter(None, places.values())))
    return [
        joins.Join(
            one,
            tuple(tables[one].column(key).name for key in keys),
            other,
            tuple(tables[other].column(key).name for key in theirs),
            "declared",
        )
        for table, keys, parent, theirs in found
        if (one := names.get(table.casefold())) and (other := names.get(parent.casefold()))
    ]
