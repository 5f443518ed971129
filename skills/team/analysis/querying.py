"""Question the user's SQLite or PostgreSQL database: read-only, and bounded in rows and time."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pandas as pd
import sqlalchemy as sa
import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.database import READ_ONLY, connected, require_select
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox, too_slow, without_values
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import vocabulary

DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres"}
SAMPLED_ROWS = 20_000  # to learn a table's levels from
# A read-only transaction still lets a function read files or run other SQL. So a function must be
# one that sqlglot knows as standard, or one of these.
HARMLESS = vocabulary(
    "age btrim cardinality char_length date_part datetime every format iif isfinite json_array "
    "json_build_object json_each julianday justify_days make_date make_interval octet_length "
    "printf quote random regexp_match regexp_matches scale strftime time timediff to_json total "
    "trunc typeof unicode unixepoch width_bucket"
)
# PostgreSQL also calls a function when it is written as a column, as in ('name').pg_read_file.
# Any other aggregate, such as a maximum, may give one row's own value.
_POOLING = (
    exp.Count,
    exp.CountIf,
    exp.Sum,
    exp.Avg,
    exp.Median,
    exp.Stddev,
    exp.Variance,
    exp.Corr,
)
_SYSTEM = re.compile(r"pg_|dblink|lo_(import|export|get|put|open|unlink|creat)|.*_to_xml", re.I)


@dataclass(frozen=True)
class Database:
    url: str
    password: str | None
    max_rows: int
    seconds: float

    @property
    def dialect(self) -> str:
        backend = re.split(r"[+:]", self.url)[0].replace("postgresql", "postgres")
        if backend not in DIALECTS.values():
            raise InputError(
                "--db takes a SQLite or PostgreSQL URL, such as sqlite:///shop.db. Read a table of "
                "another database with --data URL --table NAME."
            )
        return backend

    def schema(self) -> dict[str, dict[str, str]]:
        """Each table's or view's columns, and their declared types."""
        with self._reading() as connection:
            catalogue = sa.inspect(connection)
            return {
                table: {c["name"]: str(c["type"]) for c in catalogue.get_columns(table)}
                for table in sorted(catalogue.get_table_names() + catalogue.get_view_names())
            }

    def ask(self, query: str, box: Sandbox, most: int | None = None) -> tuple[Sheet, bool]:
        """Return the answer, and whether it was cut at the limit on rows."""
        require_harmless(query, self.dialect)
        most = most or self.max_rows
        with self._reading() as connection:
            started = time.monotonic()
            try:
                streaming = connection.execution_options(stream_results=True, no_parameters=True)
                answer = streaming.exec_driver_sql(query.rstrip("; \n"))
                headings, rows = list(answer.keys()), answer.fetchmany(most + 1)
            except sa.exc.DBAPIError as error:
                if time.monotonic() - started >= self.seconds:
                    raise InputError(too_slow(self.seconds)) from None
                detail = str(error.orig).strip().splitlines()[0]
                detail = without_values(detail) if isinstance(error, sa.exc.DataError) else detail
                raise InputError(f"The database refused the query: {detail}. Correct it.") from None
        cells = {
            name: _typed([row[n] for row in rows[:most]])
            for n, name in enumerate(unique_names(headings)[0])
        }
        return box.save(pd.DataFrame(cells), "query"), len(rows) > most

    def sample(self, table: str, box: Sandbox) -> Sheet:
        """A table's first rows, marked as such if there are more."""
        sheet, cut = self.ask(f"SELECT * FROM {sql.name(table)}", box, SAMPLED_ROWS)
        unsure = {"all_levels": False, "unique": False} if cut else {}
        columns = [column.but(**unsure) for column in sheet.columns]
        return sheet.but(name=table, columns=columns)

    def translate(self, query: str, table: str) -> str:
        """Turn our DuckDB query over the working table into this database's, over `table`."""
        tree = sqlglot.parse_one(query, read="duckdb")
        for source in tree.find_all(exp.Table):
            if source.name == DATA:
                source.set("this", exp.to_identifier(table, quoted=True))
        return tree.sql(self.dialect)

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        is_sqlite = self.dialect == "sqlite"
        with connected(self.url, self.password) as connection:
            connection.exec_driver_sql(READ_ONLY[connection.dialect.name])
            if is_sqlite:
                deadline = time.monotonic() + self.seconds
                driver: Any = connection.connection.driver_connection
                driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            else:
                milliseconds = max(1, round(1000 * self.seconds))
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
            yield connection


def require_harmless(query: str, dialect: str) -> None:
    require_select(query, dialect)
    for node in sqlglot.parse(query, read=dialect)[0].walk():  # type: ignore[union-attr]
        name = node.name if isinstance(node, exp.Anonymous | exp.Identifier) else ""
        unknown = isinstance(node, exp.Anonymous) and name.lower() not in HARMLESS
        if unknown or _SYSTEM.match(name) or isinstance(node, exp.ReadCSV | exp.ReadParquet):
            raise InputError(
                f"The query uses {name or node.key!r}, which may reach beyond the tables. Keep to "
                "the tables and to standard functions."
            )


def summarises(query: str, dialect: str) -> bool:
    """Whether a query's rows are groups, as opposed to the table's own."""
    try:
        tree = sqlglot.parse_one(query, read=dialect)
    except sqlglot.errors.SqlglotError:
        return True
    plain = [f for f in tree.find_all(exp.AggFunc) if not f.find_ancestor(exp.Window, exp.Where)]
    return bool(plain or tree.find(exp.Group, exp.Distinct, exp.Pivot))


def is_statistics(query: str, dialect: str, labels: Collection[str]) -> bool:
    """Whether the answer has nothing but aggregates, and the `labels` that they are grouped by."""
    try:
        tree = sqlglot.parse_one(query, read=dialect)
    except sqlglot.errors.SqlglotError:
        return False
    cells = tree.expressions if isinstance(tree, exp.Select) else []
    keys = [cell for cell in cells if not _is_aggregate(cell)]
    grouped = [*keys, *filter(None, [tree.args.get("group")])]
    named = {column.name for part in grouped for column in part.find_all(exp.Column)}
    pooled = all(
        isinstance(each, _POOLING) for cell in cells for each in cell.find_all(exp.AggFunc)
    )
    return (
        len(keys) < len(cells)
        and pooled
        and named <= set(labels)
        and not any(key.is_star for key in keys)
    )


def _is_aggregate(cell: exp.Expr) -> bool:
    return any(not isinstance(own.parent, exp.Window) for own in cell.find_all(exp.AggFunc))


def smallest_group(query: str) -> str:
    """DuckDB's SQL for the fewest rows behind any row of a query's answer."""
    tree = sqlglot.parse_one(query, read="duckdb", into=exp.Select)
    counted = tree.select(exp.alias_("count(*)", "\trows", quoted=True))
    return f'SELECT min("\trows") FROM ({counted.sql("duckdb")})'


def _typed(cells: list[Any]) -> pd.Series:
    """One column. SQLite lets a column mix types; such a column becomes text."""
    cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    if kind in ("date", "datetime"):
        return pd.to_datetime(pd.Series(cells), utc=True).dt.tz_localize(None)
    known = {"integer": "Int64", "floating": "float64", "mixed-integer-float": "float64"}
    if kind in known:
        return pd.Series(cells, dtype=known[kind])
    texts = [None if c is None else str(c).lower() if kind == "boolean" else str(c) for c in cells]
    return pd.Series(texts, dtype="string")
