"""The whole query of a run, and what its reader must know."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp
from sqlglot.errors import SqlglotError

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export.assigning import add_assigner
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.features import add_features
from segmentry.skills.segmentation.export.rows import add_moment, add_rows, stand_in
from segmentry.skills.segmentation.export.translation import require_portable
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.runs.stored import StoredRun

HEADING = "Written by 'segmentry export'"
_PARSED = "are parsed by sqlglot, but were never run there"
NOT_RUN: dict[Dialect, str] = {  # by our tests
    "snowflake": _PARSED,
    "bigquery": _PARSED,
    "databricks": "are tested on Spark, but were never run there",
}


@dataclass(frozen=True)
class Export:
    sql: str
    warnings: list[str]


def plan_of(run: StoredRun, entity_column: str | None) -> Plan:
    """What the segments need. A warehouse has no row numbers, so a column must stand for them."""
    plan = run.plan.only(run.assigner.preprocessor.features)
    if plan.texts:
        raise InputError(
            "The segments use a text, which no query can place. Use 'segmentry score'."
        )
    if plan.roles.entity:
        if entity_column not in (None, plan.roles.entity):
            raise InputError(
                f"The run's entities are those of {plan.roles.entity!r}. Leave --entity-column out."
            )
        return plan
    if entity_column is None or entity_column in plan.main.types:
        raise InputError(
            "The run's entities are row numbers, which a warehouse's table does not have. Give "
            "--entity-column: a column with an id for each row, which forms no segment."
        )
    join_graph, key = plan.join_graph, {entity_column: "id"}
    if join_graph:
        main = join_graph.main
        main = main.but(
            columns=main.columns | {entity_column: entity_column}, types=main.types | key
        )
        join_graph = join_graph.but(
            members=[main, *join_graph.members[1:]], entity=(main.name, entity_column)
        )
    sources = plan.sources | {MAIN: plan.main.but(types=plan.main.types | key)}
    return plan.but(
        roles=plan.roles.but(entity=entity_column), sources=sources, join_graph=join_graph
    )


def query_of(
    run: StoredRun,
    plan: Plan,
    dialect: Dialect,
    tables: Mapping[str, exp.Table],
    as_of: datetime | None,
) -> str:
    """`tables` has the warehouse's table for each of `tables_of(plan)`."""
    require_portable(plan, dialect)
    chain = Chain(dialect)
    rows = add_rows(chain, plan, run.result["settings"].get("missing", []), as_of)
    add_moment(chain, plan, rows, as_of)
    add_features(chain, plan, rows)
    assigned = add_assigner(chain, run.assigner, plan)
    names = " ".join(f"WHEN {n} THEN {sql.text(each.name)}" for n, each in run.personas.items())
    return chain.rendered(
        f"SELECT {ENTITY}, segment, CASE segment {names} END AS persona FROM {assigned}",
        {stand_in(plan, name): table for name, table in tables.items()},
    )


def with_heading(
    query: str, run: StoredRun, plan: Plan, dialect: Dialect, as_of: datetime | None, agreement: str
) -> Export:
    warnings = [
        f"{name!r} was read as {form}. The table must hold it whole, as a number or a timestamp."
        for source in plan.sources.values()
        for name, form in source.spelled.items()
        if name in source.types
    ]
    if dialect in NOT_RUN:
        warnings.append(f"Our {dialect} queries {NOT_RUN[dialect]}. --check runs this one there.")
    session = "the time zone set to UTC" + ", and with jit off" * (dialect == "postgres")
    notes = [
        f"{HEADING} from the run {run.folder.name!r}.",
        f"As of {as_of or 'the end of the data'}. Run it with {session}.",
        *dict.fromkeys([agreement, *warnings]),
    ]
    comment = "".join(f"-- {' '.join(note.split())}\n" for note in notes)
    return Export(f"{comment}{query}\n", warnings)


def sources_of(names: list[str], given: list[str]) -> dict[str, str]:
    """Match each `--source`, which is TABLE or NAME=TABLE, with one of the run's tables."""
    known, found = {name.casefold(): name for name in names}, dict[str, str]()
    for entry in given:
        name, named, table = entry.rpartition("=")
        own = known.get(name.strip().casefold()) if named else names[0]
        if own is None or own in found:
            raise InputError(
                f"--source {entry!r} is for no table that the segments need, or for one twice. "
                f"They need {listing(names, 40)}: give each as --source NAME=TABLE."
            )
        found[own] = table.strip()
    if absent := [name for name in names if name not in found]:
        cure = "--source TABLE" if absent[0] == names[0] else f"--source {absent[0]}=TABLE"
        raise InputError(f"The segments need the table(s) {listing(absent, 40)}. Give {cure}.")
    return found


def table_named(name: str, dialect: Dialect) -> exp.Table:
    try:
        table = exp.maybe_parse(name, into=exp.Table, dialect=dialect)
    except SqlglotError:
        table = None
    if table is None or not all(
        isinstance(part, exp.Identifier) for part in table.iter_expressions()
    ):
        raise InputError(
            f"--source {name!r} is no table's name in {dialect}. Give one such as shop.orders, "
            "with the warehouse's own quotes where it needs them."
        )
    return table
