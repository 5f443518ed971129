"""A person's condition on the features, as in a segment's rule or a filter of the members."""

import re
from collections.abc import Iterable
from functools import cache

import duckdb
import numpy as np
import pandas as pd
from sqlglot import exp

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import expressions
from segmentry.skills.reading.dictionary.entries import number_in
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.variables import Variable, variables_of

_GROUPED = re.compile(r"(?<![\w.])[1-9]\d{0,2}(,\d{3}|\.\d00)\b")  # 80,000 or 80.000
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """It stays empty. Opening one takes longer than most conditions do."""
    return duckdb.connect()


class Predicate(Frozen):
    said: str
    sql: str  # DuckDB's, on the features' own columns
    features: list[str]

    def met(self, table: pd.DataFrame) -> np.ndarray:
        """As in a WHERE clause, a condition that is blank is not met."""
        with _database().cursor() as db:
            db.register("features", table[self.features].reset_index(drop=True))
            try:
                met = db.sql(f"SELECT {self.sql} AS met FROM features").fetchnumpy()["met"]
            except duckdb.Error as error:
                raise InputError(
                    f"{self.said!r} cannot be computed: {str(error).splitlines()[0][:200]}"
                ) from None
        if met.dtype != bool or len(met) != len(table):
            raise InputError(
                f"{self.said!r} is not true or false of each one. Compare a feature with a value, "
                f"as in {self.features[0]} > 5."
            )
        return np.asarray(np.ma.filled(met, False))


class SegmentRule(Frozen):
    """Whoever meets the condition, and no earlier rule's, is in this segment."""

    segment: int
    name: str
    condition: Predicate
    # The segments that were found, and that it stands in for. Their other members go elsewhere.
    replaces: list[int] = []  # noqa: RUF012


def as_name(feature: str) -> str:
    """As a condition has it: in quotes, if it needs them."""
    return expressions.written(exp.column(feature))


def predicate_of(said: str, plan: Plan, option: str) -> Predicate:
    """A category is compared with its levels, though only their flags are features."""
    variables = variables_of(plan)
    categories = {n: v for n, v in variables.items() if v.kind in ("category", "choices")}
    names = [*categories, *(feature.name for feature in plan.features if not feature.is_text)]
    by_case = {
        variable.label.casefold(): name for name, variable in variables.items() if name in names
    }
    by_case |= {name.casefold(): name for name in names}
    if grouped := _GROUPED.search(re.sub(r"'[^']*'|\"[^\"]*\"|\([\d\s.,]*\)", "", said)):
        raise InputError(
            f"{grouped[0]} in {said!r} could be two numbers. Write it with no mark for thousands, "
            "and with a point for decimals."
        )

    def named(wanted: str, _option: str) -> str:
        if wanted.casefold() not in by_case:
            raise InputError(f"There is no feature {wanted!r} ({option}). {nearest(wanted, names)}")
        return by_case[wanted.casefold()]

    root = exp.Paren(this=expressions.checked(said, option, named))
    if root.find(exp.AggFunc):
        raise InputError(f"{option} {said!r} sums up many rows. Compare each one's own features.")
    for column in list(root.find_all(exp.Column)):
        feature, category = plan.by_name.get(column.name), categories.get(column.name)
        if category and not (feature and feature.level == "1" and not _texts_beside(column)):
            _compare_levels(column, category)
        elif feature:
            for text in _texts_beside(column):
                text.replace(exp.convert(_step(feature, text.name)))
    if not (features := expressions.columns_in(root)):
        raise InputError(f"{option} {said!r} names no feature. {nearest(said, names)}")
    return Predicate(said=" ".join(said.split()), sql=expressions.written(root), features=features)


def _values_beside(column: exp.Column) -> list[exp.Literal]:
    """What the column is compared with, if that is nothing but values."""
    parent = column.parent
    others = [e for e in parent.iter_expressions() if e is not column] if parent else []
    values = [other for other in others if isinstance(other, exp.Literal)]
    return values if isinstance(parent, _COMPARISONS) and len(values) == len(others) else []


def _texts_beside(column: exp.Column) -> list[exp.Literal]:
    return [value for value in _values_beside(column) if value.is_string]


def _step(feature: Feature, said: str) -> float:
    """The number behind one of a scale's words."""
    steps = {words.casefold(): value for value, words in feature.steps.items()}
    if feature.statistic == "scale":
        steps |= {code: n for n, code in enumerate((feature.level or "").split("|"), 1)}
    if (value := steps.get(said.casefold(), number_in(said))) is None:
        cure = nearest(said, [*steps]) if steps else "It holds numbers."
        raise InputError(f"{feature.name!r} is never {said!r}. {cure}")
    return value


def _compare_levels(column: exp.Column, category: Variable) -> None:
    parent, values = column.parent, _values_beside(column)
    flags = [exp.column(feature.name, quoted=True) for feature in category.features]
    if isinstance(parent, exp.Is) and isinstance(parent.expression, exp.Null):
        column.replace(flags[0])
        return
    if not (values and isinstance(parent, exp.EQ | exp.NEQ | exp.In)):
        raise InputError(
            f"{category.name!r} is a category. Compare it with =, <> or IN, as in "
            f"{category.name} = '{category.first.level}'."
        )
    tests = dict[str, exp.Expr]()
    for flag, feature, words in zip(flags, category.features, category.levels, strict=True):
        tests |= _spelled([words, str(feature.level)], flag.eq(1))
    if category.rest_code is not None:
        none = exp.and_(*(flag.eq(0) for flag in flags))
        tests |= _spelled([category.rest, category.rest_code], none)
    for value in values:
        if value.name.casefold() not in tests:
            raise InputError(
                f"The run has no feature for {category.name} being {value.name!r}. It knows "
                f"{listing(tests, 30)}."
            )
    met = exp.paren(exp.or_(*(tests[value.name.casefold()] for value in values)))
    parent.replace(exp.paren(exp.not_(met)) if isinstance(parent, exp.NEQ) else met)


def _spelled(spellings: Iterable[str], test: exp.Expr) -> dict[str, exp.Expr]:
    return {spelling.casefold(): test for spelling in spellings}
