"""How many labels the exported query repeats from the raw table, and how long it takes.

python -m benchmarks.export [--postgres URL] FILE...

Each FILE is a table in CSV or Parquet. The tables are written to the database as `raw_*`.
"""

import argparse
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
from sqlglot import exp

from benchmarks.quality import show
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export import query
from segmentry.skills.segmentation.export.query import Export, plan_of
from segmentry.skills.segmentation.export.rows import tables_of
from segmentry.skills.segmentation.features.plan import MAIN
from segmentry.skills.segmentation.fit.whole import fit_source
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.settings import FitSettings

ROW = "row_id"


def fitted_run(data: Path, folder: Path, **options: Any) -> StoredRun:
    """As much of a run as an export reads, with no Prefect."""
    settings = FitSettings.parse({"data": data, **options})
    fitted = fit_source(Precedent(settings, None), folder)
    fitted.assigned.reset_index().to_parquet(folder / "assignments.parquet")
    result = {"settings": settings.model_dump(), "algorithm": fitted.fit.algorithm}
    return StoredRun(folder, result, fitted.plan, fitted.fit.assigner, fitted.personas, {})


def query_of(run: StoredRun, dialect: Dialect, as_of: datetime | None = None) -> Export:
    plan = plan_of(run, None if run.plan.roles.entity else ROW)
    tables = {name: exp.table_(f"raw_{name}") for name in tables_of(plan)}
    written = query.query_of(run, plan, dialect, tables, as_of)
    return query.with_heading(written, run, plan, dialect, as_of, "")


def answer(query: str, tables: Mapping[str, pd.DataFrame], postgres: str | None) -> pd.DataFrame:
    """Load the tables into DuckDB, or into that database, and run the query."""
    tables = {f"raw_{n}": t.assign(**{ROW: range(1, len(t) + 1)}) for n, t in tables.items()}
    if postgres is None:
        with duckdb.connect() as db:
            for name, table in tables.items():
                db.register(name, table)
            return db.sql(query).df().set_index("entity")
    import pyarrow as pa
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(postgres) as connection, connection.cursor() as cursor:
        for name, table in tables.items():
            rows = pa.Table.from_pandas(table, preserve_index=False)
            cursor.adbc_ingest(name, rows, mode="replace", temporary=True)
            cursor.execute(f"ANALYZE {name}")
        cursor.execute("SET jit = off")
        cursor.execute(query)
        return cursor.fetch_df().set_index("entity")


def measure(path: Path, postgres: str | None) -> dict[str, float]:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, na_values=" ")
    figures: dict[str, float] = {}
    places: dict[Dialect, str | None] = {"duckdb": None}
    if postgres:
        places["postgres"] = postgres
    with TemporaryDirectory() as folder:
        run = fitted_run(path, Path(folder))
        for dialect, url in places.items():
            written, started = query_of(run, dialect).sql, time.perf_counter()
            found = answer(written, {MAIN: table}, url).segment.reindex(run.segments.index)
            figures[f"{dialect}, differing"] = (found != run.segments).sum()
            figures[f"{dialect}, seconds"] = time.perf_counter() - started
    return {"entities": len(found)} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--postgres")
    given = parser.parse_args()
    show(
        "Labels that the query does not repeat",
        {path.name: measure(path, given.postgres) for path in given.files},
    )
