"""Read the data with its related tables and its filter: anew, or as a fitted run did."""

from collections.abc import Mapping, Sequence

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.join_graph import JoinGraph, Member
from segmentry.skills.reading.related import filters, joins
from segmentry.skills.reading.related.arrange import Arranger
from segmentry.skills.reading.related.catalogue import NONE, Catalogue
from segmentry.skills.reading.related.weave import Weaver
from segmentry.skills.reading.roles import Choices, require_readable
from segmentry.skills.reading.table import Table
from segmentry.skills.stores import is_database


def read_related(
    catalogue: Catalogue,
    choices: Choices,
    stated: Sequence[str],
    where: str | None,
    constraints: str | None,
) -> Table:
    db, given, where = catalogue.db, catalogue.given, None if where == NONE else where
    skipped = joins.left_out(stated, list(catalogue.places))
    tables = {given: catalogue.read_given(catalogue.hints)} | catalogue.read_all(skipped)
    known, warnings = joins.stated(stated, tables), catalogue.warnings
    if len(tables) > 1 or known:
        joiner = joins.Joiner(db, tables, [*known, *_declared(catalogue, tables)])
        chosen = [name for name, place in catalogue.places.items() if place.chosen]
        join_graph = Arranger(joiner, given, choices, chosen, warnings).join_graph()
    else:
        join_graph = _alone(given, tables[given])
    if where or filters.may_filter(constraints):
        levels = filters.Levels(db, join_graph, tables)
        said = dict(filters.conditions_in(constraints or "", levels))
        join_graph, unseen = filters.filtered(join_graph, where, said, levels)
        warnings += unseen
    if len(join_graph.members) == 1 and not join_graph.main.where:
        return tables[given].but(warnings=tables[given].warnings + warnings)
    return Weaver(db, join_graph, tables).table(warnings)


def read_as_fitted(catalogue: Catalogue, join_graph: JoinGraph) -> Table:
    tables = {
        m.name: catalogue.read_again(m, m.name == join_graph.given) for m in join_graph.members
    }
    for member in join_graph.members:
        require_columns(
            tables[member.name], member.types, member.name if join_graph.members[1:] else "the data"
        )
    return Weaver(catalogue.db, join_graph, tables).table(catalogue.warnings)


def require_columns(
    table: Table, types: Mapping[str, ColumnType], origin: str = "the data"
) -> None:
    present = {name.casefold() for name in table.names}
    if absent := [name for name in types if name.casefold() not in present]:
        raise InputError(
            f"The segments need the column(s) {listing(absent, 20)}, which {origin} lacks. Add or "
            f"rename them. {nearest(absent[0], table.names)}"
        )
    for name in types:
        require_readable(table, table.column(name))


def _alone(name: str, table: Table) -> JoinGraph:
    member = Member(
        name=name,
        kind="main",
        columns={column: column for column in table.names},
        types={column.name: column.type for column in table.columns},
        zeros=table.zeros,
        dates=table.dates,
        decimal=table.decimal,
    )
    return JoinGraph(members=[member], given=name)


def _declared(catalogue: Catalogue, tables: Mapping[str, Table]) -> list[joins.Join]:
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
