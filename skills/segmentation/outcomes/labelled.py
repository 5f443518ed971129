"""Entities whose outcome is known: some to learn from, and the rest held out for the figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from segmentry.skills.errors import InputError, listing
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.preprocessing import SKEWED
from segmentry.skills.segmentation.features.wording import called, value_noun
from segmentry.skills.segmentation.goal import Goal, Wish
from segmentry.skills.segmentation.outcomes.history import Period
from segmentry.skills.words import counted, yes_or_no

HELD_OUT = 0.3
MAX_KNOWN = 40_000
MIN_KNOWN, MIN_CASES = 60, 15
NEGLIGIBLE = 0.01  # of the usual amount: the logarithm tells no smaller one from nothing
_GROWING = ("sum", "level_sum", "days_since_first", "mean_age", "own_total")


@dataclass(frozen=True)
class LabelledSplit:
    label: str
    yes_no: bool
    features: pd.DataFrame  # in a random order, which for an id is the same in every run
    y: np.ndarray
    forecast: str = ""

    @property
    def learnt(self) -> slice:
        return slice(round((1 - HELD_OUT) * len(self.y)))

    @property
    def held_out(self) -> slice:
        return slice(self.learnt.stop, None)

    @cached_property
    def logged(self) -> bool:
        """Whether it is an amount that a few large values would dominate."""
        own = self.y[self.learnt]
        skewed = not self.yes_no and self.y.min() >= 0 and stats.skew(own) > SKEWED
        return self.forecast == "spend" or bool(skewed)

    @cached_property
    def scaled(self) -> np.ndarray:
        """The outcome as it is learnt and scored."""
        if not self.logged:
            return self.y
        own = self.y[self.learnt]
        return np.log1p(self.y.clip(0) / (NEGLIGIBLE * np.median(own[own > 0])))


def labelled_split(
    plan: Plan, features: pd.DataFrame, goal: Goal, past: Period | None
) -> LabelledSplit | None:
    wish = goal.outcome
    if wish is None or goal.treatment:  # then it is the effect on it that is learnt
        return None
    labelled = _from_past(plan, wish, past) if wish.forecast else from_column(plan, features, wish)
    noun, y = plan.roles.noun, labelled.y
    if len(y) < MIN_KNOWN:
        cure = "Give a shorter --horizon, or more data." if wish.forecast else "Give more data."
        raise InputError(
            f"The outcome, {labelled.label}, is known for {counted(len(y), noun)}, and it takes "
            f"{MIN_KNOWN} to learn it and check it. {cure}"
        )
    usual = stats.mode(y.clip(0) if wish.forecast else y).mode
    cases = (y.clip(0) if wish.forecast else y) != usual
    if cases.sum() < MIN_CASES or not (
        cases[labelled.learnt].any() and cases[labelled.held_out].any()
    ):
        cure = "Try another --horizon." if wish.forecast else "Give more data."
        raise InputError(
            f"The outcome, {labelled.label}, is the same for all but {cases.sum():,} of the "
            f"{len(y):,} {noun}: too few to learn it from and check it on. {cure}"
        )
    return labelled


def _from_past(plan: Plan, wish: Wish, past: Period | None) -> LabelledSplit:
    """Totals are restated for as long a history as today's, so that one rule fits both times."""
    if past is None:
        raise InputError("This run's past was not kept, so it cannot forecast. Run it again.")
    growing = [
        f.name
        for f in plan.features
        if plan.is_dated(f) and not f.window and (f.kind == "count" or f.statistic in _GROWING)
    ]
    then = past.features.copy()
    then[growing] *= (past.before + past.days) / past.before
    within = f"in the next {counted(past.days, 'day')}"
    if wish.forecast == "lapse":
        return LabelledSplit(
            f"lapsing {within}", True, then, past.spent.isna().to_numpy(float), "lapse"
        )
    spent = past.spent.fillna(0).to_numpy()
    return LabelledSplit(f"{value_noun(plan.roles)} {within}", False, then, spent, "spend")


def from_column(
    plan: Plan, features: pd.DataFrame, wish: Wish, most: int = MAX_KNOWN
) -> LabelledSplit:
    (column,) = wish.subjects.columns
    feature = plan.outcome_feature(column, wish.level)
    values, label = features[feature.name].dropna()[:most], called(plan.roles, column)
    y = values.to_numpy()
    if feature.kind == "flag" and (feature.statistic, feature.level) != ("flag", "1"):
        level = _level(plan, feature, wish.level, y.mean())
        y = y if level.lower() == str(feature.level).lower() else 1 - y
        is_yes = yes_or_no(level, plan.levels.get(column, []))
        label = label if is_yes else f"{label} being {level}"
    elif wish.level and wish.level != feature.level:
        if (feature.kind, wish.level) != ("flag", "0"):
            raise InputError(f"{column!r} holds numbers. Give --outcome the column alone.")
        y, label = 1 - y, f"{label} being 0"
    return LabelledSplit(label, feature.kind == "flag", features.loc[values.index], y)


def _level(plan: Plan, feature: Feature, wanted: str, share: float) -> str:
    """The one asked for; else the yes; else the rarer."""
    own = str(feature.level)
    levels = plan.levels.get(str(feature.column), [own])
    if wanted:
        if known := [level for level in levels if level.lower() == wanted.lower()]:
            return known[0]
        raise InputError(f"{feature.column!r} has no level {wanted!r}. It has {listing(levels)}.")
    other = next((level for level in levels if level.lower() != own.lower()), own)
    return own if yes_or_no(own, levels) or share <= 0.5 else other
