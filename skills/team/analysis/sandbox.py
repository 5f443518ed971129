"""Run one SELECT over working tables, in a DuckDB that can reach nothing else."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.team.analysis.sheet import Sheet, describe

DATA = "data"  # the working table's name in a query
NUMBERED = f"(SELECT *, row_number() OVER () AS _row FROM {DATA}) AS {DATA}"  # to keep its order
LOCKS = (
    f"disabled_optimizers = '{sql.REORDERS}'",
    "max_temp_directory_size = '20GB'",
    "autoload_known_extensions = false",
    "allow_community_extensions = false",
    "enable_external_access = false",
    "lock_configuration = true",
)


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    memory_limit: str = "2GB"
    seconds: float = 60

    def derive(self, query: str, sheet: Sheet, others: Mapping[str, Sheet] | None = None) -> Sheet:
        """Save a query's answer as a new sheet."""
        tables = {**(others or {}), DATA: sheet}
        target = self.new_path()
        with self._locked(query, tables, target) as answer:
            headings = unique_names(answer.columns)[0]
            cells = [
                f"#{n + 1}{_plainer(str(kind))} AS {sql.name(heading)}"
                for n, (heading, kind) in enumerate(zip(headings, answer.types, strict=True))
            ]
            answer.project(", ".join(cells)).write_parquet(str(target))
        made = self.describe(target, sheet.name, *tables.values())
        return made.but(origin=sheet.origin, row=sheet.row, recipes=sheet.recipes)

    def frame(self, query: str, sheet: Sheet) -> pd.DataFrame:
        """The answer of a query that is known to be small."""
        with self._locked(query, {DATA: sheet}) as answer:
            return answer.df()

    def row(self, cells: list[str], sheet: Sheet) -> tuple[Any, ...]:
        """Aggregates over a whole sheet."""
        with self._locked(f"SELECT {', '.join(cells)} FROM {DATA}", {DATA: sheet}) as answer:
            return answer.fetchall()[0]

    def sample(self, sheet: Sheet, most: int, seed: int = 0) -> pd.DataFrame:
        """Every row, or a repeatable choice of `most`."""
        if sheet.rows <= most:
            return self.frame(f"FROM {DATA}", sheet)
        return self.frame(sampled(f"FROM {DATA}", most, seed), sheet)

    def save(self, frame: pd.DataFrame, name: str, *like: Sheet) -> Sheet:
        frame.to_parquet(target := self.new_path(), index=False)
        return self.describe(target, name, *like)

    def describe(self, path: Path, name: str, *like: Sheet) -> Sheet:
        with sql.connect(self.folder, self.memory_limit) as db:
            return describe(db, path, name, {c.name: c for s in like for c in s.columns})

    def new_path(self) -> Path:
        return Path(mkdtemp(dir=self.folder)) / "table.parquet"

    @contextmanager
    def _locked(
        self, query: str, tables: Mapping[str, Sheet], *writable: Path
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        with sql.connect(self.folder, self.memory_limit) as db:
            for name, sheet in tables.items():
                scan = f"read_parquet({sql.file(sheet.path)}, hive_partitioning = false)"
                db.execute(f"CREATE OR REPLACE VIEW {sql.name(name)} AS FROM {scan}")
            paths = [*(sheet.path for sheet in tables.values()), *writable]
            allowed = [*map(sql.text, paths), *map(sql.file, paths)]
            for setting in (f"allowed_paths = [{', '.join(allowed)}]", *LOCKS):
                db.execute(f"SET {setting}")
            timer = threading.Timer(self.seconds, db.interrupt)
            timer.start()
            try:
                statements = db.extract_statements(query)
                if [s.type for s in statements] != [duckdb.StatementType.SELECT]:
                    raise InputError("The query must be exactly one SELECT: the data is only read.")
                yield db.sql(statements[0].query)
            except (duckdb.OutOfMemoryException, duckdb.IOException):
                raise
            except duckdb.Error as error:
                raise InputError(self._cause(error, list(tables))) from None
            finally:
                timer.cancel()

    def _cause(self, error: duckdb.Error, tables: list[str]) -> str:
        if isinstance(error, duckdb.InterruptException):
            return too_slow(self.seconds)
        if isinstance(error, duckdb.PermissionException):
            return f"The query reads a file. It may read only the table(s) {sql.texts(tables)}."
        detail = " ".join(str(error).split("\n\n")[0].split())
        of_wording = (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException)
        if not isinstance(error, of_wording):
            detail = without_values(detail)
        return f"The query failed: {detail[:300]} Correct it; the table is called {DATA}."


def sampled(source: str, count: int, seed: int) -> str:
    """A query for `count` random rows of `source`, the same on any number of threads."""
    numbered = f"(SELECT *, row_number() OVER () AS _row {source})"
    return f"SELECT * EXCLUDE (_row) FROM {numbered} ORDER BY hash(_row, {seed}) LIMIT {count}"


def too_slow(seconds: float) -> str:
    return f"The query was stopped after {seconds:g} s. Simplify it, or raise --query-timeout."


def without_values(message: str) -> str:
    """An error can quote a cell, and is shown to the language model that must repair the query."""
    return re.sub(r"""(['"]).*\1""", "a value", message)


def _plainer(kind: str) -> str:
    """A cast to a type that every reader of Parquet knows."""
    if kind.endswith("HUGEINT"):
        return "::BIGINT"
    if re.fullmatch(r"DECIMAL\([\d, ]+\)", kind):
        return "::DOUBLE"
    if kind.startswith("TIMESTAMP") and not kind.endswith("]"):
        return "::TIMESTAMP"
    return "" if re.fullmatch(r"\w*INT|INTEGER|DOUBLE|FLOAT|DATE", kind) else "::VARCHAR"
