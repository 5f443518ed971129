"""Compile a feature plan to SQL over a relation of rows, through sqlglot trees."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import cache, lru_cache

import sqlglot
from sqlglot import exp

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.plan import ENTITY, Feature, Plan
from segmentry.skills.segmentation.features.statistics import (
    AGGREGATES,
    DAY_PARTS,
    WEEKDAYS,
)

EVENTS, DIALECT = "events", "duckdb"
HOUR = "\thour"  # the levels of `peak_hour`; no user's column has a tab in its name
OTHER = "\tother"  # stands for the levels that have no feature of their own


# The days from {time} to {end}, its minute of the day and its weekday. The quickest in DuckDB.
CLOCK = (
    "(({end})::DATE - {time}::DATE)::INTEGER",
    "((epoch_us({time}) // 60000000 + 288000000000) % 1440)::INTEGER",  # positive before 1970 too
    "isodow({time})",
)
LATE = "after the as-of time"


def events_sql(plan: Plan, table: Table, as_of: datetime | None, end: str = "") -> str:
    """Every row under the names that features use, with `aside`: why it is not used, or NULL."""
    end = end or f"{sql.text(as_of)}::TIMESTAMP"
    return events_of(plan, table.relation, plan.roles.entity_sql(table), end, CLOCK)


def events_of(plan: Plan, rows: str, entity: str, end: str, clock: tuple[str, str, str]) -> str:
    roles = plan.roles
    cells = [f"{entity} AS {ENTITY}"]
    for name, alias in _aliases(plan).items():
        cell = roles.cell_sql(name)
        if roles.event and plan.main.types[name] == "time":
            cell = f"CASE WHEN {cell} <= {end} THEN {cell} END"
        cells.append(f"{cell} AS {alias}")
    cells += [f"{sql.name(name)} AS {alias}" for name, alias in _as_written(plan).items()]
    cells.append(f"{roles.value_sql} AS v")
    reasons = [f"WHEN {sql.name(roles.entity)} IS NULL THEN 'no entity'"] if roles.entity else []
    reasons += [f"WHEN {entity} IS NULL THEN 'a placeholder id'"] * bool(roles.nobody)
    if roles.since:
        reasons.append(f"WHEN {sql.name(roles.since)} > {end} THEN '{LATE}'")
    if roles.time:
        time = sql.name(roles.time)
        ago, minute, weekday = (each.format(time=time, end=end) for each in clock)
        cells += [f"{ago} AS ago", f"{minute} AS minute_of_day", f"{weekday} AS weekday"]
        reasons += [
            f"WHEN {time} IS NULL THEN 'no time'",
            f"WHEN {time} > {end} THEN '{LATE}'",
            f"WHEN {ago} > {plan.history_days} THEN 'older than the history used'",
        ]
    else:
        cells.append("0 AS ago")
    aside = f"CASE {' '.join(reasons)} END" if reasons else "NULL::VARCHAR"
    return f"(SELECT {', '.join(cells)}, {aside} AS aside FROM {rows})"


def everyone_in(events: str) -> str:
    """The entities that get a segment, even if none of their rows counts."""
    known = f"{ENTITY} IS NOT NULL AND (aside IS NULL OR aside <> '{LATE}')"
    return f"SELECT DISTINCT {ENTITY} FROM {events} WHERE {known}"


def feature_queries(plan: Plan, as_of: datetime | None) -> list[str]:
    """Queries that each give some of the features, for every entity in the view `EVENTS`."""
    return _feature_queries(plan.but(texts=[]).model_dump_json(), as_of)


@lru_cache(maxsize=32)
def _feature_queries(stored: str, as_of: datetime | None) -> list[str]:
    """For a small log, writing them takes longer than running them."""
    plan, end = Plan.model_validate_json(stored), f"{sql.text(as_of)}::TIMESTAMP"
    trees = (
        FeatureQuery(plan, end).select(features, *key) for key, features in passes(plan).items()
    )
    return [tree.sql(DIALECT, copy=False) for tree in trees]


def passes(plan: Plan) -> dict[tuple[str | None, bool], list[Feature]]:
    """The features by the column whose levels they run over, and whether rare levels are pooled."""
    groups: dict[tuple[str | None, bool], list[Feature]] = defaultdict(list)
    for feature in (feature for feature in plan.features if not feature.is_text):
        by = (feature.column or HOUR) if feature.row.per_level else None
        # Of thousands of levels, only the counts of variety need each one apart.
        pooled = bool(by) and feature.level is not None and by not in plan.main.levels
        groups[by, pooled].append(feature)
    return groups


def absent_value(plan: Plan, feature: Feature) -> float | None:
    """A feature's value for an entity with no event that counts towards it."""
    value = feature.row.when_absent.format(
        history_days=plan.history_days + plan.sources[feature.source].earlier
    )
    return None if value == "NULL" else float(value)


def cell_of(plan: Plan, column: str) -> str:
    """What a feature's column is called among the events."""
    return _aliases(plan)[column]


def _aliases(plan: Plan) -> dict[str, str]:
    used = {feature.column for feature in plan.features} - {plan.roles.value_name}
    return {name: f"x{n}" for n, name in enumerate(plan.main.types) if name in used}


def _as_written(plan: Plan) -> dict[str, str]:
    """The columns of the user's own aggregates, which see every row's cell."""
    read = dict.fromkeys(
        column for feature in plan.features if feature.sql for column in feature.reads
    )
    return {name: f"r{n}" for n, name in enumerate(read)}


@cache
def _parsed(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, read=DIALECT)


class FeatureQuery:
    """One pass over the events. `end` is SQL for the as-of time."""

    templates: Mapping[str, str] = AGGREGATES

    def __init__(self, plan: Plan, end: str, events: str = EVENTS) -> None:
        self.plan, self.end, self.events, self.aliases = plan, end, events, _aliases(plan)
        self.aggregates: dict[exp.Expr, str] = {}  # to their aliases, so that features share them

    def formula(self, feature: Feature) -> str:
        return feature.row.sql

    def select(self, features: list[Feature], by: str | None, pooled: bool) -> exp.Select:
        outer = [
            exp.Cast(this=self._tree(self.formula(f), f), to=exp.DataType.build("DOUBLE")).as_(
                f.name, quoted=True, copy=False
            )
            for f in features
        ]
        keys = [
            exp.column(ENTITY),
            *([self._level(features, by, pooled).as_("level")] if by else []),
        ]
        inner = exp.select(*keys, *(tree.as_(alias) for tree, alias in self.aggregates.items()))
        inner = inner.from_(self.events, copy=False).group_by(*"12"[: len(keys)], copy=False)
        query = exp.select(ENTITY, *outer).from_(inner.subquery("t", copy=False), copy=False)
        if by and not any(feature.blanks == "counted" for feature in features):
            query = query.where("level IS NOT NULL", copy=False)
        return query.group_by("1") if by else query

    def _level(self, features: list[Feature], by: str, pooled: bool) -> exp.Expr:
        level = _parsed("minute_of_day // 60") if by == HOUR else exp.column(self.aliases[by])
        if self.plan.main.types.get(by) == "category":
            level = exp.Lower(this=level)
        if not pooled:
            return level
        own = [
            exp.Lower(this=exp.convert(name)) for name in sorted({f.level or "" for f in features})
        ]
        known = exp.case().when(level.isin(*own), level.copy())
        return known.when(level.is_(exp.null()).not_(), exp.convert(OTHER))

    def _tree(self, template: str, feature: Feature) -> exp.Expr:
        """The template, with the feature's own values and the aliases of its aggregates."""
        opens, closes = DAY_PARTS.get(feature.level or "", (0, 0))
        first_day, last_day = WEEKDAYS.get(feature.level or "", (0, 0))
        values = {
            "x": exp.column(self.aliases.get(feature.column or "", "v")),
            "level": feature.level,
            "window": feature.window or self.plan.history_days + 1,
            "as_of": _parsed(self.end),
            "history_days": self.plan.history_days,
            "period": self.plan.period,
            "opens": 60 * opens,
            "minutes": 60 * ((closes - opens) % 24),
            "first_day": first_day,
            "last_day": last_day,
        }

        def filled(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Placeholder):
                return node
            key = node.name
            return exp.convert(values[key], True) if key in values else self._alias(key, feature)

        return _parsed(template).transform(filled)

    def _alias(self, key: str, feature: Feature) -> exp.Column:
        if feature.sql:
            written = _as_written(self.plan)
            tree = _parsed(feature.sql).transform(
                lambda node: (
                    exp.column(written[node.name]) if isinstance(node, exp.Column) else node
                )
            )
        else:
            tree = self._tree(self.templates[key.removeprefix("all_")], feature)
        if feature.window and not key.startswith("all_"):  # quicker than FILTER
            argument = tree.expressions[0] if isinstance(tree, exp.Anonymous) else tree.this
            argument = argument.expressions[0] if isinstance(argument, exp.Distinct) else argument
            argument.replace(exp.case().when(exp.column("ago") < feature.window, argument.copy()))
        return exp.column(self.aggregates.setdefault(tree, f"a{len(self.aggregates)}"))
