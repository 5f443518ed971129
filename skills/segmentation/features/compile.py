"""Compile a feature plan to SQL over a relation of rows."""

from collections import defaultdict
from datetime import datetime
from string import Formatter

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.plan import ENTITY, Feature, Plan
from segmentry.skills.segmentation.features.statistics import (
    AGGREGATES,
    DAY_PARTS,
    STATISTICS,
    WEEKDAYS,
)

EVENTS = "events"
HOUR = "\thour"  # the levels of `peak_hour`; no user's column has a tab in its name
OTHER = "\tother"  # stands for the levels that have no feature of their own


def events_sql(plan: Plan, table: Table, as_of: datetime | None) -> str:
    """Every row under the names that features use, with `aside`: why it is not used, or NULL."""
    roles = plan.roles
    cells = [f"{roles.entity_sql(table)} AS {ENTITY}"]
    cells += [f"{sql.name(name)} AS {alias}" for name, alias in _aliases(plan).items()]
    cells.append(f"{' * '.join(map(sql.name, roles.value)) or 'NULL::DOUBLE'} AS v")
    reasons = [f"WHEN {sql.name(roles.entity)} IS NULL THEN 'no entity'"] if roles.entity else []
    if roles.time:
        time, end = sql.name(roles.time), f"{sql.text(as_of)}::TIMESTAMP"
        minutes = f"(epoch_us({time}) // 60000000 + 288000000000)"  # positive before 1970 too
        cells += [
            f"(({end})::DATE - {time}::DATE)::INTEGER AS ago",
            f"({minutes} % 1440)::INTEGER AS minute_of_day",
            f"isodow({time}) AS weekday",
        ]
        reasons += [
            f"WHEN {time} IS NULL THEN 'no time'",
            f"WHEN {time} > {end} THEN 'after the as-of time'",
            f"WHEN {time}::DATE < ({end})::DATE - {plan.horizon} THEN 'older than the history "
            "used'",
        ]
    else:
        cells.append("0 AS ago")
    aside = f"CASE {' '.join(reasons)} END" if reasons else "NULL::VARCHAR"
    return f"(SELECT {', '.join(cells)}, {aside} AS aside FROM {table.relation})"


def feature_queries(plan: Plan, as_of: datetime | None) -> list[str]:
    """Queries that each give some of the features, for every entity in the view `EVENTS`."""
    groups: dict[tuple[str | None, bool], list[Feature]] = defaultdict(list)
    for feature in plan.features:
        by = (feature.column or HOUR) if STATISTICS[feature.statistic].per_level else None
        # Of thousands of levels, only the counts of variety need each one apart.
        pooled = bool(by) and feature.level is not None and by not in plan.levels
        groups[by, pooled].append(feature)
    return [_Query(plan, as_of).sql(features, *key) for key, features in groups.items()]


def absent_value(plan: Plan, feature: Feature) -> float | None:
    """A feature's value for an entity with no event that counts towards it."""
    value = STATISTICS[feature.statistic].when_absent.format(horizon=plan.horizon)
    return None if value == "NULL" else float(value)


def _aliases(plan: Plan) -> dict[str, str]:
    used = {feature.column for feature in plan.features}
    return {name: f"x{n}" for n, name in enumerate(plan.types) if name in used}


class _Query:
    def __init__(self, plan: Plan, as_of: datetime | None) -> None:
        self.plan, self.as_of, self.aliases = plan, as_of, _aliases(plan)
        self.aggregates: dict[str, str] = {}  # SQL to alias, so that features share them

    def sql(self, features: list[Feature], by: str | None, pooled: bool) -> str:
        outer = ", ".join(f"({self._feature(f)})::DOUBLE AS {sql.name(f.name)}" for f in features)
        inner = ", ".join(f"{aggregate} AS {alias}" for aggregate, alias in self.aggregates.items())
        if by is None:
            grouped = f"SELECT {ENTITY}, {inner} FROM {EVENTS} GROUP BY 1"
            return f"SELECT {ENTITY}, {outer} FROM ({grouped})"
        level = "minute_of_day // 60" if by == HOUR else self.aliases[by]
        if self.plan.types.get(by) == "category":
            level = f"lower({level})"
        if pooled:
            own = ", ".join(sorted({f"lower({sql.text(f.level)})" for f in features}))
            level = (
                f"CASE WHEN {level} IN ({own}) THEN {level} "
                f"WHEN {level} IS NOT NULL THEN {sql.text(OTHER)} END"
            )
        grouped = f"SELECT {ENTITY}, {level} AS level, {inner} FROM {EVENTS} GROUP BY 1, 2"
        return f"SELECT {ENTITY}, {outer} FROM ({grouped}) WHERE level IS NOT NULL GROUP BY 1"

    def _feature(self, feature: Feature) -> str:
        template = STATISTICS[feature.statistic].sql
        level = sql.text(feature.level)
        values = {
            "here": f"FILTER (level = lower({level}))",
            "level": level,
            "window": str(feature.window or self.plan.horizon + 1),
            "level_number": f"{level}::DOUBLE",
            "as_of": f"{sql.text(self.as_of)}::TIMESTAMP",
        }
        for _, field, _, _ in Formatter().parse(template):
            if field and field not in values:
                window = None if field.startswith("all_") else feature.window
                values[field] = self._aggregate(field.removeprefix("all_"), feature, window)
        return template.format(**values)

    def _aggregate(self, key: str, feature: Feature, window: int | None) -> str:
        start, end = (60 * hour for hour in DAY_PARTS.get(feature.level or "", (0, 0)))
        function, argument = AGGREGATES[key]
        if window:  # quicker than FILTER
            argument = f"CASE WHEN ago < {window} THEN {argument} END"
        aggregate = function.replace("{}", argument).format(
            x=self.aliases.get(feature.column or "", "v"),
            horizon=self.plan.horizon,
            period=self.plan.period,
            hours=f"minute_of_day >= {start} {'AND' if start < end else 'OR'} minute_of_day < "
            f"{end}",
            weekdays=f"weekday IN ({', '.join(map(str, WEEKDAYS.get(feature.level or '', ())))})",
        )
        return self.aggregates.setdefault(aggregate, f"a{len(self.aggregates)}")
