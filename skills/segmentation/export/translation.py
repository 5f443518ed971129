"""DuckDB's SQL for another warehouse. sqlglot translates the words; this keeps the meanings.

Of the user's own SQL, only what is known to mean the same is let through.
"""

import re
from collections.abc import Iterator, Mapping

import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.expressions import DIALECT
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.features.plan import Plan

PLAIN_AGGREGATES = {"fsum": exp.Sum, "favg": exp.Avg, "mean": exp.Avg}
Type = exp.DataType.Type
_ARITHMETIC = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Floor, exp.Ceil, exp.Sign),
    *(exp.Sqrt, exp.Ln, exp.Log, exp.Exp, exp.Pow, exp.Sum, exp.Avg),
    *(exp.Stddev, exp.StddevSamp, exp.StddevPop, exp.Variance),
)
_ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Min, exp.Max)
_ON_TEXT = (exp.Lower, exp.Upper, exp.Length, exp.Trim)
_ANYWHERE = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Star, exp.DataType),
    *(exp.Var, exp.Paren, exp.And, exp.Or, exp.Not, exp.Is, exp.Case, exp.If, exp.Coalesce),
    *(exp.Nullif, exp.Count, exp.CountIf, exp.Distinct, exp.Filter, exp.Where),
    *(exp.Year, exp.Month, exp.Day),
)
_PLAIN_PATTERN = re.compile(r"[\w |^$.*+?/@\[\]-]*", re.ASCII)


def _template(text: str, **parts: exp.Expr) -> exp.Expr:
    tree = sqlglot.parse_one(f"({text})", read=DIALECT)
    return exp.replace_placeholders(tree, **{k: exp.paren(part) for k, part in parts.items()})


def _is_truth(node: exp.Expr | None) -> bool:
    return isinstance(node and node.unnest(), exp.Predicate | exp.Connector | exp.Not)


def with_same_meaning(node: exp.Expr, dialect: Dialect) -> exp.Expr:
    """The node, or what must stand in its place. Its children have had their turn."""
    if isinstance(node, exp.Div | exp.IntDiv):
        divisor = node.expression
        if not isinstance(divisor, exp.Literal | exp.Nullif):
            divisor = exp.Nullif(this=divisor, expression=exp.convert(0))
        # Snowflake divides whole numbers to six decimals, and Spark decimals to few more.
        above = node.this if dialect in ("postgres", "bigquery") else exp.cast(node.this, "DOUBLE")
        quotient = exp.Div(this=above, expression=divisor)
        return exp.Floor(this=quotient) if isinstance(node, exp.IntDiv) else quotient
    if isinstance(node, exp.Mod) and dialect in ("postgres", "bigquery"):  # only of whole numbers
        return _template(
            "$x - sign($x) * abs($y) * floor(abs($x / $y))", x=node.this, y=node.expression
        )
    if isinstance(node, exp.Round):  # each has its own way with a half
        scale = exp.Literal.number(f"1e{(node.args.get('decimals') or exp.convert(0)).sql()}")
        return _template(
            "sign($x) * floor(abs($x) * $by + 5e-1) / $by::DOUBLE", x=node.this, by=scale
        )
    if isinstance(node, exp.Log):  # with one argument, only DuckDB's has the base 10
        base, value = (
            (node.this, node.expression) if node.expression else (exp.convert(10), node.this)
        )
        return _template("ln($x::DOUBLE) / ln($base::DOUBLE)", x=value, base=base)
    to_number = isinstance(node, exp.Cast) and node.is_type(*exp.DataType.NUMERIC_TYPES)
    if (to_number or isinstance(node, exp.Sum | exp.Avg)) and _is_truth(node.this):
        node.set("this", _template("CASE WHEN $x THEN 1 WHEN NOT $x THEN 0 END", x=node.this))
    if isinstance(node, exp.Anonymous):
        return PLAIN_AGGREGATES[node.name.lower()](this=node.expressions[0])
    return node


def require_portable(plan: Plan, dialect: Dialect) -> None:
    """Refuse, by name, whatever the user wrote that might mean something else there."""
    for what, text, types in _users_sql(plan) if dialect != DIALECT else ():
        for node in sqlglot.parse_one(text, read=DIALECT).walk():
            if not _is_portable(node, types, dialect):
                part = node.sql(DIALECT, normalize_functions="lower")[:80]
                raise InputError(
                    f"In {what}, {part} may not mean the same in {dialect}, so it cannot be "
                    "exported. Refit with plainer SQL, or use 'segmentry score'."
                )


def _users_sql(plan: Plan) -> Iterator[tuple[str, str, Mapping[str, ColumnType]]]:
    members = plan.join_graph.members if plan.join_graph else []
    types = {name: kind for own in plan.sources.values() for name, kind in own.types.items()}
    types |= {
        name: m.types[own] for m in members for name, own in m.columns.items() if own in m.types
    }
    yield from ((f"--feature {f.name}", f.sql, types) for f in plan.features if f.sql)
    yield from (("--where", member.where, types) for member in members if member.where)
    recodings = [own.recoding for own in (*members, *plan.sources.values())]
    read = {name.casefold(): kind for own in recodings for name, kind in own.types.items()}
    dictionary = plan.interpretation.dictionary
    texts = [text for table in dictionary.tables.values() for text in table.keep or ()]
    for name, entry in dictionary.columns.items():
        if {name.casefold(), name.partition(".")[2].casefold()} & read.keys():
            texts += filter(None, [entry.only_if, entry.times])
    yield from (("the dictionary", text, read) for text in texts)


def _kind(node: exp.Expr, types: Mapping[str, ColumnType]) -> str:
    """Number, time or text; or nothing, for a NULL."""
    node = node.unnest()
    if isinstance(node, exp.Column):
        own = types.get(node.name) or types.get(node.name.casefold())
        return own if own in ("number", "time") else "text"
    if isinstance(node, exp.Cast):
        if node.is_type(*exp.DataType.TEMPORAL_TYPES):
            return "time"
        return "text" if node.is_type(*exp.DataType.TEXT_TYPES) else "number"
    if isinstance(node, exp.Min | exp.Max | exp.Coalesce | exp.Nullif | exp.Filter):
        return _kind(node.this, types)
    if isinstance(node, exp.Case | exp.If):
        return _kind(
            (node.args["ifs"][0] if isinstance(node, exp.Case) else node).args["true"], types
        )
    if node.is_string or isinstance(node, exp.Lower | exp.Upper | exp.Trim):
        return "text"
    return "" if isinstance(node, exp.Null) else "number"


def _is_portable(node: exp.Expr, types: Mapping[str, ColumnType], dialect: Dialect) -> bool:
    operands = [own for own in node.iter_expressions() if not isinstance(own, exp.DataType)]
    kinds = {_kind(own, types) for own in operands} - {""}
    if "time" in kinds:  # a date is written as a text
        kinds = {_kind(own, types) for own in operands if not own.is_string} - {""}
    if isinstance(node, (*_ARITHMETIC, exp.Anonymous)):
        is_known = not isinstance(node, exp.Anonymous) or node.name.lower() in PLAIN_AGGREGATES
        return is_known and kinds == {"number"}
    if isinstance(node, exp.Mod | exp.Round):
        last = node.args.get("expression") or node.args.get("decimals")
        return kinds == {"number"} and (last is None or last.is_int)
    if isinstance(node, exp.Median):
        return (
            kinds == {"number"}
            and dialect != "bigquery"
            and not isinstance(node.parent, exp.Filter)
        )
    if isinstance(node, _ORDERING):  # each database sorts text in its own way
        return kinds in ({"number"}, {"time"})
    if isinstance(node, exp.EQ | exp.NEQ | exp.In | exp.NullSafeEQ | exp.NullSafeNEQ):
        return len(kinds) <= 1
    if isinstance(node, _ON_TEXT):
        return kinds == {"text"} and len(operands) == 1
    if isinstance(node, exp.Like | exp.ILike | exp.RegexpLike):
        pattern = node.expression
        is_plain = _PLAIN_PATTERN.fullmatch if isinstance(node, exp.RegexpLike) else None
        fits = pattern.is_string and "\\" not in pattern.name and len(operands) == 2
        return kinds == {"text"} and fits and (is_plain is None or bool(is_plain(pattern.name)))
    if isinstance(node, exp.Extract):
        return node.name.lower() in ("year", "quarter", "month", "day", "hour", "minute")
    if isinstance(node, exp.Cast) and not isinstance(node, exp.TryCast):
        if node.is_type(Type.DATE, Type.TIMESTAMP, Type.TIMESTAMPNTZ):
            return kinds == {"time"} or node.this.is_string
        if node.is_type(*exp.DataType.TEXT_TYPES):
            return kinds == {"text"}
        is_number = node.is_type(*exp.DataType.NUMERIC_TYPES)
        return (is_number and _is_truth(node.this)) or (
            node.is_type(Type.DOUBLE) and kinds == {"number"}
        )
    return isinstance(node, _ANYWHERE)
