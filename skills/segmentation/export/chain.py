"""A chain of named queries, written in DuckDB's SQL and rendered in a warehouse's."""

import re
from collections.abc import Mapping

import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.reading.expressions import DIALECT
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export.translation import PLAIN_AGGREGATES, with_same_meaning

RAW = "raw"  # the alias of a user's table, whose columns keep their names
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Chain:
    """Quoted names are the data's. Each is replaced by one that every warehouse accepts."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.links: list[exp.CTE] = []
        self.recursive = False
        self._names: dict[str, str] = {}

    def add(self, name: str, query: str | exp.Expr, kept: bool = False) -> str:
        """`kept` stops PostgreSQL from pasting a query's expressions wherever they are used."""
        self.links.append(
            exp.CTE(
                this=self._portable(query),
                alias=exp.TableAlias(this=exp.to_identifier(name)),
                materialized=True if kept and self.dialect == "postgres" else None,
            )
        )
        return name

    def rendered(self, last: str, tables: Mapping[str, exp.Table]) -> str:
        """`tables` has the user's tables, by the names that stand in for them."""
        tree = self._portable(last)
        tree.set("with_", exp.With(expressions=self.links, recursive=self.recursive))
        for table in [table for table in tree.find_all(exp.Table) if table.alias == RAW]:
            table.replace(exp.alias_(tables[table.name], RAW, table=True))
        try:
            return tree.sql(self.dialect, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
        except sqlglot.UnsupportedError as error:
            raise self._lacking(str(error).splitlines()[0]) from None

    def _lacking(self, why: str) -> InputError:
        return InputError(
            f"The run's --where, --feature or dictionary cannot be written for {self.dialect}: "
            f"{why}. Refit with plainer SQL, or use 'segmentry score'."
        )

    def _portable(self, query: str | exp.Expr) -> exp.Expr:
        tree = sqlglot.parse_one(query, read=DIALECT) if isinstance(query, str) else query
        tree = tree.unnest()
        for node in reversed(list(tree.walk())):
            if (other := self._in_place_of(node)) is not node:
                node.replace(other)
        return tree

    def _in_place_of(self, node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Identifier) and node.quoted:
            if isinstance(node.parent, exp.Column) and node.parent.table == RAW:
                folded = self.dialect == "snowflake" and _PLAIN_NAME.fullmatch(node.name)
                return exp.to_identifier(node.name.upper(), quoted=True) if folded else node
            return exp.to_identifier(self._safe(node.name))
        if self.dialect == DIALECT:
            return node
        if isinstance(node, exp.Anonymous) and node.name.lower() not in PLAIN_AGGREGATES:
            raise self._lacking(f"{node.name}() is DuckDB's own")
        return with_same_meaning(node, self.dialect)

    def _safe(self, name: str) -> str:
        if name not in self._names:
            letters = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40]
            self._names[name] = f"c{len(self._names)}_{letters}"
        return self._names[name]
