"""A short rule that picks out a segment's members, with how well it does."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.conditions import Predicate, SegmentRule
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.personas.traits import shown

MAX_CONDITIONS = 4
MIN_GAIN = 0.015  # in F1, for a condition to be worth reading
CANDIDATE_FEATURES = 12
SEARCHED_ENTITIES = 10_000


class Condition(Frozen):
    feature: str
    operator: Literal[">=", "<"]
    threshold: float
    or_blank: bool = False  # otherwise a gap fails either comparison, as NULL does in SQL

    def holds(self, features: pd.DataFrame) -> np.ndarray:
        values = features[self.feature].to_numpy()
        met = values >= self.threshold if self.operator == ">=" else values < self.threshold
        return met | np.isnan(values) if self.or_blank else met

    @property
    def sql(self) -> str:
        met = f"{sql.name(self.feature)} {self.operator} {self.threshold!r}"
        return f"({met} OR {sql.name(self.feature)} IS NULL)" if self.or_blank else met


class Rule(Frozen):
    conditions: list[Condition]
    text: str
    precision: float  # of the entities that the rule picks, the share in the segment
    recall: float  # of the segment, the share that the rule picks
    written: Predicate | None = None  # by a person, in place of the conditions

    def picks(self, features: pd.DataFrame) -> np.ndarray:
        return self.written.met(features) if self.written else _picks(self.conditions, features)

    @property
    def sql(self) -> str:
        if self.written:
            return self.written.sql
        return " AND ".join(condition.sql for condition in self.conditions) or "TRUE"


def written_rule(rules: Sequence[SegmentRule], features: pd.DataFrame, members: np.ndarray) -> Rule:
    """Of a segment that has just these rules' members."""
    conditions = [rule.condition for rule in rules]
    either = Predicate(
        said=" OR ".join(each.said for each in conditions),
        sql=" OR ".join(each.sql for each in conditions),
        features=list(dict.fromkeys(name for each in conditions for name in each.features)),
    )
    precision = round(float(members.sum() / either.met(features).sum()), 3)
    text = either.said + ", unless an earlier rule takes them" * (precision < 1)
    return Rule(conditions=[], text=text, precision=precision, recall=1, written=either)


def find_rule(
    features: pd.DataFrame,
    members: np.ndarray,
    profile: Profile,
    plan: Plan,
    forming: Collection[str],
) -> Rule:
    """Add the condition that raises F1 most, then reconsider the earlier ones; and repeat."""
    contrasts, by_name = profile.contrasts, plan.by_name
    ranked = sorted(
        (name for name in forming if name in contrasts),
        key=lambda name: -max(abs(contrasts[name].effect), contrasts[name].exclusivity),
    )
    sample, inside = features[:SEARCHED_ENTITIES], members[:SEARCHED_ENTITIES]
    options = [
        Condition(feature=name, operator=operator, threshold=threshold)
        for name in ranked[:CANDIDATE_FEATURES]
        for threshold in _thresholds(by_name[name], sample[name].to_numpy(), inside)
        for operator in (">=", "<")
    ]
    picks = np.array([option.holds(sample) for option in options], dtype=bool).reshape(
        -1, len(sample)
    )

    def best_with(others: list[int]) -> tuple[int, float]:
        rows = picks[others].all(axis=0)
        hits = picks[:, rows & inside].sum(axis=1)
        f1 = 2 * hits / (hits + picks[:, rows & ~inside].sum(axis=1) + inside.sum()).clip(1)
        return int(f1.argmax()), float(f1.max())

    chosen: list[int] = []
    score = 0.0
    while options and len(chosen) < MAX_CONDITIONS:
        trial = [*chosen, best_with(chosen)[0]]
        for at in range(len(trial)):
            trial[at], f1 = best_with(trial[:at] + trial[at + 1 :])
        if f1 < score + MIN_GAIN:
            break
        chosen, score = trial, f1

    return rule_of([options[n] for n in dict.fromkeys(chosen)], features, members, plan)


def rule_of(
    conditions: list[Condition], features: pd.DataFrame, members: np.ndarray, plan: Plan
) -> Rule:
    picked = _picks(conditions, features)
    said = [
        _in_words(c, plan.by_name[c.feature])
        + " (or blank)" * bool(c.or_blank and features[c.feature][picked].isna().any())
        for c in conditions
    ]
    hits = int((picked & members).sum())
    return Rule(
        conditions=conditions,
        text=" and ".join(said) or "everyone",
        precision=round(hits / max(1, int(picked.sum())), 3),
        recall=round(hits / int(members.sum()), 3),
    )


def _picks(conditions: list[Condition], features: pd.DataFrame) -> np.ndarray:
    return np.all(
        [np.ones(len(features), dtype=bool), *(c.holds(features) for c in conditions)], axis=0
    )


def segments_sql(
    rules: Mapping[int, tuple[str, Rule]], features: pd.DataFrame, segments: pd.Series
) -> str:
    """One query that applies the rules, the most precise first, with its measured agreement."""
    order = [segment for segment, (_, rule) in rules.items() if rule.conditions or rule.written]
    order.sort(key=lambda n: (not rules[n][1].written, -rules[n][1].precision))
    if not order:
        return (
            "-- No rule on the features picks these segments out. Use `segmentry score`.\n"
            "SELECT entity, NULL AS segment FROM features;\n"
        )
    by_rule = np.select([rules[segment][1].picks(features) for segment in order], order, -2)
    lines = [
        "-- Each persona's rule, over the table `features` (features.parquet).",
        f"-- Agreement with assignments.parquet: {(by_rule == segments.to_numpy()).mean():.1%} of "
        "entities.",
        f"-- No rule picks {(by_rule == -2).mean():.1%}, who get NULL.",
        "-- `segmentry export` writes a query that is exact, and reads the raw table.",
        "SELECT",
        "    entity,",
        "    CASE",
    ]
    for segment in order:
        name, rule = rules[segment]
        figures = f"precision {rule.precision:.1%}, recall {rule.recall:.1%}"
        lines += [
            f"        -- {' '.join(name.split())}: {figures}",
            f"        WHEN {rule.sql} THEN {segment}",
        ]
    return "\n".join([*lines, "    END AS segment", "FROM features;", ""])


def _thresholds(feature: Feature, values: np.ndarray, inside: np.ndarray) -> list[float]:
    """Round numbers near the segment's edges, which read as they are applied."""
    known = ~np.isnan(values)
    if not (known & inside).any():
        return []
    edges = np.array([0, 0.01, 0.03, 0.06, 0.1, 0.15, 0.25])
    own = np.quantile(values[known & inside], np.r_[edges, 1 - edges])
    places = np.r_[own, np.quantile(values[known], np.linspace(0.05, 0.95, 19))]
    if feature.kind not in ("share", "hour") and (values[known] % 1 == 0).all():
        places = np.r_[places, own.round() + 1]
    return round_edges(feature, places, values[known])


def round_edges(feature: Feature, places: np.ndarray, known: np.ndarray) -> list[float]:
    """Thresholds near these places, for a feature that has the values `known`."""
    if feature.kind == "flag":
        return [1.0]
    if feature.steps:  # a threshold between two answers has no word
        return list(feature.steps)[1:]
    if feature.kind == "share":
        return sorted({*places.round(2).tolist(), 0.01})
    if feature.kind == "hour":
        return sorted(set(((4 * places).round() / 4).tolist()))
    if np.array_equal(known, known.round()):
        places = places.round()
    return sorted({float(round(at)) if abs(at) >= 100 else float(f"{at:.3g}") for at in places})


def _in_words(condition: Condition, feature: Feature) -> str:
    at_least = condition.operator == ">="
    if feature.kind == "flag":
        return feature.label if at_least else _denied(feature.label)
    if feature.answers:  # its codes may run from 'much' down to 'none'
        steps = feature.steps
        given = [f"“{steps[n]}”" for n in steps if (n >= condition.threshold) == at_least]
        listed = " or ".join(given) if len(given) <= 2 else f"{given[0]} to {given[-1]}"
        return f"{feature.label}: {listed}"
    words = ("from", "before") if feature.kind == "hour" else ("at least", "under")
    return f"{feature.label} {words[not at_least]} {shown(feature, condition.threshold)}"


def _denied(label: str) -> str:
    for verb, denied in ((" is ", " is not "), (" includes ", " excludes ")):
        if verb in label:
            return denied.join(label.rsplit(verb, 1))
    return f"not without {label[3:]}" if label.startswith("no ") else f"not {label}"
