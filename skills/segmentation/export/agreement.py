"""Run the exported query on raw rows, and compare its segments with the stored ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlglot import exp

from segmentry.skills.reading import sql
from segmentry.skills.reading.database import READ_ONLY, connected
from segmentry.skills.reading.fetch import run as run_statement
from segmentry.skills.reading.related.catalogue import Catalogue
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export.query import query_of
from segmentry.skills.segmentation.export.rows import tables_of
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.settings import SourceSettings

_SESSION = {"postgresql": ["SET LOCAL TIME ZONE 'UTC'", "SET LOCAL jit = off"]}


@dataclass(frozen=True)
class Agreement:
    where: str
    same: int
    entities: int  # that either has
    examples: list[str]  # of the others

    @property
    def sentence(self) -> str:
        said = f"Run {self.where}, it gave {self.same:,} of {self.entities:,} their stored segment."
        return said + f" The others include {', '.join(self.examples)}." * bool(self.examples)


def _compared(where: str, found: pd.DataFrame, run: StoredRun) -> Agreement:
    given = found.set_index(found[ENTITY].astype(str)).segment
    both = pd.concat([run.segments, given[~given.index.duplicated()]], axis=1, keys=["then", "now"])
    others = both.index[
        (both.then != both.now) | both.index.isin(given.index[given.index.duplicated()])
    ]
    return Agreement(where, len(both) - len(others), len(both), [*map(repr, others[:3])])


def on_own_rows(run: StoredRun, plan: Plan, settings: SourceSettings, folder: Path) -> Agreement:
    """The DuckDB query, on the files that `settings` name, as a warehouse would hold them."""
    graph, tables = plan.join_graph, {}
    with sql.connect(folder) as db:
        related = settings.related if graph else []
        catalogue = Catalogue(db, str(settings.data), settings.hints(), related, folder)
        stored = run.plan.only(plan.by_name)
        for n, name in enumerate(tables_of(plan)):
            fitted = stored.join_graph.member(name) if stored.join_graph else stored.main
            rows = catalogue.read_typed(fitted, name if n else None).relation
            numbered = run.plan.roles.entity is None and (graph is None or name == graph.main.name)
            key = f"file_row_number + 1 AS {sql.name(str(plan.roles.entity))}, " * numbered
            db.execute(f"CREATE TEMP VIEW own_{n} AS SELECT {key}* FROM {rows}")
            tables[name] = exp.table_(f"own_{n}")
        found = db.sql(query_of(run, plan, "duckdb", tables, run.plan.as_of)).df()
    return _compared("in DuckDB on the run's own rows", found, run)


def in_warehouse(
    run: StoredRun,
    plan: Plan,
    dialect: Dialect,
    tables: Mapping[str, exp.Table],
    url: str,
    password: str | None,
) -> Agreement:
    """As of the run's own time, so that rows which came since do not count."""
    query = query_of(run, plan, dialect, tables, run.plan.as_of)
    with connected(url, password) as connection:
        name = connection.dialect.name
        for statement in filter(None, [READ_ONLY.get(name), *_SESSION.get(name, ())]):
            connection.exec_driver_sql(statement)
        rows = [tuple(row)[:2] for row in run_statement(connection, query)]
    return _compared(f"in {name}", pd.DataFrame(rows, columns=[ENTITY, "segment"]), run)
