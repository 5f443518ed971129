"""The user's own SQL: one expression on the columns, and nothing that reaches past a row."""

from collections.abc import Callable
from typing import Any

import duckdb
import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql

DIALECT = "duckdb"
MAX_CHARACTERS = 10_000
# Of the functions that sqlglot does not know, these are plain.
_PLAIN = frozenset(
    "isodow dayname monthname weekday hour minute second epoch date_part datepart isfinite isnan "
    "prefix suffix strip_accents favg fsum mean product entropy mad geomean countif".split()
)
_REFUSED: dict[str, tuple[type, ...]] = {
    "a subquery or a table": (
        exp.Query,
        exp.Subquery,
        exp.Table,
        exp.Exists,
        exp.UDTF,
        exp.ReadCSV,
        exp.ReadParquet,
    ),
    "a window": (exp.Window,),
    "something that differs from one run to the next": (
        exp.Rand,
        exp.Uuid,
        exp.First,
        exp.Last,
        exp.AnyValue,
        exp.CurrentDate,
        exp.CurrentTime,
        exp.CurrentTimestamp,
        exp.Localtime,
        exp.Localtimestamp,
    ),
    "more than an expression on the columns": (
        exp.Placeholder,
        exp.Parameter,
        exp.Columns,
        exp.Lambda,
        exp.Alias,
        exp.Dot,
        exp.PositionalColumn,
        exp.Repeat,
        exp.Pad,
        exp.GenerateSeries,
    ),
}


def checked(text: str, option: str, named: Callable[[str, str], str]) -> exp.Expr:
    """Parse an expression, and give its columns their true names, which `named` finds."""
    shown = f"{option} {text[:80]!r}"
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{shown} is too long: the limit is {MAX_CHARACTERS:,} characters.")
    try:
        trees = [tree for tree in sqlglot.parse(text, read=DIALECT) if tree]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise InputError(
            f"{shown} is not valid SQL: {str(error).splitlines()[0]} A name with a space stands in "
            '"double quotes".'
        ) from None
    if len(trees) != 1:
        raise InputError(f"{shown} must be exactly one expression.")
    tree = exp.Paren(this=trees[0])
    for node in tree.walk():
        for what, kinds in _REFUSED.items():
            if isinstance(node, kinds):
                raise InputError(
                    f"{shown} holds {what}, which is not allowed. Use columns, values and plain "
                    "functions."
                )
        if isinstance(node, exp.Anonymous) and node.name.lower() not in _PLAIN:
            raise InputError(
                f"{shown} calls {node.name}(), which is not a known or allowed function."
            )
    if not isinstance(tree.this, exp.Condition | exp.Filter):
        raise InputError(f"{shown} must be an expression on the columns, and no statement.")
    for column in list(tree.find_all(exp.Column)):
        try:
            name = named(".".join(part.name for part in column.parts), option)
        except InputError as error:
            raise InputError(f"{error} Text stands in 'single quotes'.") from None
        column.replace(exp.column(name, quoted=True))
    return tree.this.pop().unnest()


def written(tree: exp.Expr) -> str:
    return tree.sql(DIALECT, comments=False)


def columns_in(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column)))


def tried(db: sql.Connection, query: str, what: str) -> tuple[Any, ...]:
    """The one row of a query that holds the user's SQL, whose mistakes are theirs to mend."""
    try:
        return sql.row(db, query)
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
        raise InputError(
            f"{what} cannot be computed: {str(error).splitlines()[0][:200]}. 'segmentry inspect' "
            "shows the columns' types; ids are text."
        ) from None
