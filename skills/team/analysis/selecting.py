"""A selection of rows, as one condition in sqlglot's tree."""

import operator
from collections.abc import Callable, Iterable
from itertools import combinations

import pandas as pd
import sqlglot
from sqlglot import exp

from segmentry.skills.errors import InputError, NotUnderstood, nearest
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.derived import cell_of
from segmentry.skills.team.analysis.measures import require_unit
from segmentry.skills.team.analysis.question import (
    Comparison,
    GroupFilter,
    Occasions,
    Selection,
    Test,
)
from segmentry.skills.team.analysis.sandbox import DATA
from segmentry.skills.team.analysis.sheet import Sheet

Tree = exp.Expr
MIDDLES = {"average": "avg", "median": "median"}
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIKE = {"contains": "%{}%", "starts with": "{}%", "ends with": "%{}"}
_SPANS = {len("2024Q1"): "quarter", len("2024-03"): "month", len("2024-03-31"): "day"}
_VALUES = {"between": 2, "blank": 0}


def parsed(text: str) -> Tree:
    return sqlglot.parse_one(text, read="duckdb")


def cell(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def only_where(figure: Tree, test: Tree) -> Tree:
    """The same aggregates, over the rows that pass."""

    def narrowed(node: Tree) -> Tree:
        where = exp.Where(this=test.copy())
        return (
            exp.Filter(this=node.copy(), expression=where)
            if isinstance(node, exp.AggFunc)
            else node
        )

    return figure.transform(narrowed)


def condition(rows: Selection, sheet: Sheet, inside: Selection | None = None) -> Tree | None:
    """Groups are measured on the rows that the other filters leave, those of `inside` too."""
    both = (rows + inside if inside else rows).filters
    alone = [choice.any_of[0] for choice in both if not choice.any_of[1:]]
    for one, other in combinations((t for t in alone if t.sign == "is" and not t.negated), 2):
        if (one.column, one.part) == (other.column, other.part) and _apart(one, other):
            raise NotUnderstood(f"No row has two values of {one.column}. Use 'or', or two steps.")
    tests = _of_rows(rows, sheet)
    scope = _all(tests + (_of_rows(inside, sheet) if inside else []))
    return _all(tests + [_of_groups(one, sheet, scope) for one in rows.group_filters])


def _apart(one: Test, other: Test) -> bool:
    """The span 2024 holds 2024Q1."""
    return not any(a.startswith(b) or b.startswith(a) for a in one.values for b in other.values)


def _all(tests: Iterable[Tree]) -> Tree | None:
    return exp.and_(*listed) if (listed := list(tests)) else None


def _of_rows(rows: Selection, sheet: Sheet) -> list[Tree]:
    tests: list[Tree] = [
        exp.or_(*(_compared(one, sheet) for one in choice.any_of)) for choice in rows.filters
    ]
    return tests + [_of_occasions(one, sheet) for one in rows.occasions]


def _compared(test: Comparison, sheet: Sheet) -> Tree:
    column = sheet.figure(test.column)
    own = parsed(cell_of(column))
    if column.type == "time":
        spans = [_SPANS.get(len(value)) for value in test.values if not test.part]
        for unit in (test.part, *spans):
            require_unit(column, unit)
    if test.sign == "blank":
        return _tested(test, lambda sign, value: own.is_(exp.null()))
    if test.sign in _LIKE:
        text = exp.Lower(this=exp.cast(own, "text"))
        return _tested(
            test, lambda sign, value: text.like(exp.convert(_LIKE[sign].format(value.lower())))
        )
    if column.type == "time" and test.part:
        part = exp.var("isodow" if test.part == "weekday" else test.part)
        return _measured(test, exp.Extract(this=part, expression=own), exp.select().from_(DATA))
    if column.type == "time":
        return _tested(test, lambda sign, value: _in_span(own, sign, value))
    if column.type == "number":
        return _measured(test, own, exp.select().from_(DATA))
    if test.sign != "is":
        raise InputError(f"{column.name!r} holds no numbers or dates. Name one of its values.")
    return _tested(test, lambda sign, value: _is_level(column, value))


def _tested(test: Test, one: Callable[[str, str], Tree]) -> Tree:
    values = test.values
    if len(values) != _VALUES.get(test.sign, 1) and not (test.sign == "is" and values):
        raise InputError(f"{test.sign!r} takes {_VALUES.get(test.sign, 1)} value(s).")
    tree: Tree
    if test.sign == "between":
        tree = exp.and_(one(">=", values[0]), one("<=", values[1]))
    else:
        tree = exp.or_(*(one(test.sign, value) for value in values or [""]))
    return exp.not_(exp.paren(tree), copy=False) if test.negated else tree


def _measured(test: Test, figure: Tree, peers: exp.Select) -> Tree:
    """Compare a number with another, or with the middle of its `peers`."""

    def one(sign: str, value: str) -> Tree:
        bound: Tree
        if value in MIDDLES:
            each = peers.select(exp.alias_(figure, "figure")).subquery("peers")
            bound = exp.select(parsed(f"{MIDDLES[value]}(figure)")).from_(each).subquery()
        elif pd.isna(number := pd.to_numeric(value, errors="coerce")):
            raise InputError(f"{value!r} is not a number. Write it in digits.")
        else:
            bound = parsed(f"{number:.15g}")
        return _SIGNS[sign](figure, bound) if sign in _SIGNS else figure.eq(bound)

    return _tested(test, one)


def _in_span(time: Tree, sign: str, value: str) -> Tree:
    """A year or a month is a span: after 2023 means from the first of January 2024."""
    try:
        span = pd.Period(value)
        start, end = (parsed(f"DATE '{p.start_time:%Y-%m-%d}'") for p in (span, span + 1))
    except (ValueError, AttributeError):
        raise InputError(f"{value!r} is not a date. Write it as 2024-06-30.") from None
    edges = {">": time >= end, ">=": time >= start, "<": time < start, "<=": time < end}
    return edges[sign] if sign in edges else exp.and_(edges[">="], edges["<="])


def _is_level(column: Column, value: str) -> Tree:
    if column.all_levels and value.lower() not in map(str.lower, column.levels):
        raise InputError(f"{column.name} has no value {value!r}. {nearest(value, column.levels)}")
    if column.type == "category":
        return parsed(column.equals(value))
    return exp.Lower(this=exp.cast(cell(column.name), "text")).eq(value.lower())


def _of_groups(test: GroupFilter, sheet: Sheet, scope: Tree | None) -> Tree:
    keys = [parsed(key.sql(sheet)) for key in test.per]
    figure = parsed(test.measure.sql(sheet))
    if (among := _all(_compared(one, sheet) for one in test.among)) is not None:
        figure, scope = only_where(figure, among), None
    groups = exp.select().from_(DATA).where(scope).group_by(*keys)
    return _is_among(keys, groups.select(*keys).having(_measured(test, figure, groups)))


def _of_occasions(wanted: Occasions, sheet: Sheet) -> Tree:
    entity, time, order = (
        parsed(cell_of(sheet.figure(name)))
        for name in (wanted.entity, wanted.time, wanted.order or wanted.time)
    )
    keys: list[Tree] = [entity, order]
    orders = exp.select(*keys, exp.alias_(exp.Min(this=time), "_time")).from_(DATA)
    orders = orders.where(time.is_(exp.null()).not_()).group_by(*keys)
    last = wanted.which == "last"
    place = row_number([entity], [sorted_by(cell("_time"), last), sorted_by(order, last)])
    placed = exp.select(*keys, exp.alias_(place, "_place")).from_(orders.subquery("orders"))
    test = "_place > 1" if wanted.which == "repeat" else "_place = 1"
    return _is_among(keys, exp.select(*keys).from_(placed.subquery("placed")).where(test))


def _is_among(keys: list[Tree], chosen: exp.Select) -> Tree:
    return exp.In(this=exp.tuple_(*keys) if keys[1:] else keys[0].copy(), query=chosen.subquery())


def sorted_by(tree: Tree, descending: bool = False) -> exp.Ordered:
    return exp.Ordered(this=tree.copy(), desc=descending or None, nulls_first=False)


def row_number(within: list[Tree], order: list[exp.Ordered]) -> Tree:
    apart = [tree.copy() for tree in within]
    return exp.Window(this=exp.RowNumber(), partition_by=apart, order=exp.Order(expressions=order))
