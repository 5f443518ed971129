"""The user's own features, or a model's: an aggregate over an entity's rows."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.expressions import DIALECT, checked, columns_in, tried, written
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Feature, Recipe
from segmentry.skills.segmentation.features.statistics import OWN
from segmentry.skills.words import spoken

OPTION = "--feature"
MAX_NAME = 60
Sources = Mapping[str, tuple[Table, Roles]]


def own_recipe(db: sql.Connection, name: str, text: str, sources: Sources) -> Recipe:
    """Check an aggregate, and try it on the data. With one row each, any figure will do."""
    main, shown = sources[MAIN][0], f"{OPTION} {name}"
    if not name or len(name) > MAX_NAME or not name.isprintable() or name.casefold() == ENTITY:
        raise InputError(
            f"{OPTION} {name[:80]!r} needs another name, of up to {MAX_NAME} characters."
        )
    if name.casefold() in map(str.casefold, main.all_names):
        raise InputError(f"{shown} has the name of a column. Give it another.")
    tree = checked(text, OPTION, main.named)
    table, roles = sources[_home(tree, sources, shown)]
    if roles.kind == "table" and not tree.find(exp.AggFunc):
        tree = exp.Max(this=exp.cast(tree, "DOUBLE"))
    loose = [
        c.name
        for c in tree.find_all(exp.Column)
        if not c.find_ancestor(exp.AggFunc, exp.Filter, exp.WithinGroup, exp.Anonymous)
    ]
    if loose or not tree.find(exp.AggFunc, exp.Anonymous):
        example = loose[0] if loose else "amount"
        raise InputError(f"{shown} must sum up an entity's rows, as avg({example}) or count(*) do.")
    try_out(db, name, written(tree), table, roles)
    return Recipe(builder="own_aggregate", column=name, sql=written(tree))


def try_out(db: sql.Connection, name: str, text: str, table: Table, roles: Roles) -> None:
    each = f"SELECT ({text})::DOUBLE AS x FROM {table.relation} GROUP BY {roles.entity_sql(table)}"
    tried(db, f"SELECT count(x) FROM ({each})", f"{OPTION} {name}")


def own_feature(recipe: Recipe, sources: Sources) -> Feature:
    name, tree = str(recipe.column), sqlglot.parse_one(recipe.sql, read=DIALECT)
    root = tree.this if isinstance(tree, exp.Filter) else tree
    return Feature(
        name=name,
        label=spoken(name),
        view=OWN,
        statistic="own_total" if isinstance(root, exp.Count | exp.CountIf | exp.Sum) else "own",
        column=name,
        source=_home(tree, sources, f"{OPTION} {name}"),
        sql=recipe.sql,
        reads=tuple(columns_in(tree)),
    )


def _home(tree: exp.Expr, sources: Sources, shown: str) -> str:
    read = columns_in(tree)
    for name, (table, _) in sources.items():
        if {*read} <= {*table.names}:
            return name
    raise InputError(
        f"{shown} reads {listing(read)}, which no one table and its lookups have. Make one for "
        "each."
    )
