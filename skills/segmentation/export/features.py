"""A plan's features in SQL that every warehouse has: no lists, bit strings or FILTER."""

import re
from collections.abc import Mapping

from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.rows import AS_OF
from segmentry.skills.segmentation.features import compile as compiler
from segmentry.skills.segmentation.features.build import DIGITS
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Feature, Plan
from segmentry.skills.segmentation.features.statistics import AGGREGATES

FEATURES = "features"
_CLOCK = (
    "date_diff('day', {time}::DATE, {end}::DATE)",
    "CAST(60 * extract(hour FROM {time}) + extract(minute FROM {time}) AS INTEGER)",
    "date_diff('day', '1600-01-03'::DATE, {time}::DATE) % 7 + 1",  # a Monday
)
_FORMULAS = {
    "active_days": "$days",
    "irregularity": "$std_gap / $mean_gap",
    "peak_hour": "24 * ceil(max(24 * $count - level) / 24) - max(24 * $count - level)",
    "days_since": "date_diff('day', $max::DATE, $as_of::DATE)",
}
_COUNTS = re.compile(r"bit_count\((\$\w+)\)")


class _Query(compiler.FeatureQuery):
    templates = AGGREGATES | {
        "days": "count(DISTINCT ago)",
        "periods": "count(DISTINCT CASE WHEN ago < 62 * $period THEN ago // $period END)",
        "std_gap": "stddev_samp(gap)",
        "mean_gap": "avg(gap)",
    }

    def formula(self, feature: Feature) -> str:
        level = (feature.level or "").lower()
        if feature.statistic == "streak":
            raise InputError(
                f"The segments use the {feature.label}, which has no portable SQL. Use 'segmentry "
                "score'."
            )
        if feature.statistic == "scale":
            steps = (f"WHEN {sql.text(s)} THEN {n}" for n, s in enumerate(level.split("|"), 1))
            return f"CASE lower($max) {' '.join(steps)} END"
        if feature.statistic == "has_choice":
            choice = re.sub(r"[][.^$*+?(){}\\|]", r"\\\g<0>", level)
            pattern = sql.text(f"^(.*[,;|] *)?{choice}( *[,;|].*)?$")
            return f"regexp_matches(lower($max), {pattern})::INTEGER"
        return _FORMULAS.get(feature.statistic) or _COUNTS.sub(r"\1", feature.row.sql)


def add_features(chain: Chain, plan: Plan, rows: Mapping[str, str]) -> None:
    """The table `FEATURES`, with a row for each entity, as `build_features` gives it."""
    built, everyone = list[str](), list[str]()
    for n, source in enumerate(plan.sources):
        part, roster = plan.part(source), bool(plan.join_graph and source == plan.join_graph.roster)
        if not (part.features or source == MAIN or roster):
            continue
        events = _add_events(chain, f"events_{n}", part, rows[source])
        if source == MAIN or roster:
            known = f" AND {ENTITY} NOT IN ({sql.texts(plan.roles.nobody)})"
            everyone.append(compiler.everyone_in(events) + known * bool(plan.roles.nobody))
        usable = f"(SELECT * FROM {events} WHERE aside IS NULL) AS t"
        if any(feature.statistic == "irregularity" for feature in part.features):
            gap = f"nullif(ago - lag(ago) OVER (PARTITION BY {ENTITY} ORDER BY ago NULLS FIRST), 0)"
            usable = f"(SELECT *, {gap} AS gap FROM {events} WHERE aside IS NULL) AS t"
        for key, features in compiler.passes(part).items():
            tree = _Query(part, "(SELECT as_of FROM moment)", usable).select(features, *key)
            built.append(chain.add(f"pass_{len(built)}", _without_filters(tree), kept=True))
    joins = " ".join(f"LEFT JOIN {name} ON {name}.{ENTITY} = t.{ENTITY}" for name in built)
    cells = ", ".join(f"{_finished(plan, f)} AS {sql.name(f.name)}" for f in plan.features)
    query = f"SELECT t.{ENTITY}, {cells} FROM ({' UNION '.join(everyone)}) AS t {joins}"
    chain.add(FEATURES, query, kept=True)


def _add_events(chain: Chain, name: str, plan: Plan, rows: str) -> str:
    roles, counting = plan.roles, plan.roles.counting
    # A flag that is stored as a float is '1.0' as text in one database, and '1' in another.
    unpaid = {
        column: list(dict.fromkeys([*levels, *(level.removesuffix(".0") for level in levels)]))
        for column, levels in counting.unpaid.items()
    }
    plan = plan.but(roles=roles.but(counting=counting.but(unpaid=unpaid)))
    entity = roles.somebody(sql.name(str(roles.entity)))
    events = compiler.events_of(plan, f"{rows} CROSS JOIN moment", entity, AS_OF, _CLOCK)
    return chain.add(name, events)


def _without_filters(tree: exp.Expr) -> exp.Expr:
    for node in list(tree.find_all(exp.Filter)):
        call, condition = node.this, node.expression.this
        cell = call.expressions[0] if isinstance(call, exp.Anonymous) else call.this
        cell = cell.expressions[0] if isinstance(cell, exp.Distinct) else cell
        if isinstance(call, exp.Count | exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Anonymous):
            value = exp.convert(1) if isinstance(cell, exp.Star) else cell.copy()
            cell.replace(exp.case().when(condition, value))
            node.replace(call)
    return tree


def _finished(plan: Plan, feature: Feature) -> str:
    cell = sql.name(feature.name)
    if feature.builder != "static_attributes":
        scale = f"power(10::DOUBLE, {DIGITS} - ceil(log10(abs({cell}))))"
        cell = f"CASE WHEN {cell} = 0 THEN 0 ELSE round({cell} * {scale}) / {scale} END"
    absent = compiler.absent_value(plan, feature)
    return cell if absent is None else f"coalesce({cell}, {absent:g})"
