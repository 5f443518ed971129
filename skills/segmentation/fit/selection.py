"""From all the features to those that are searched, and those that a cut follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.segmentation.features import focus
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.select import MIN_FEATURES, Choice, screen
from segmentry.skills.segmentation.goal import Goal, Subjects
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.wishes import subjects_in

ENOUGH_FEATURES = 20


@dataclass
class Selector:
    plan: Plan
    features: pd.DataFrame
    reliability: dict[str, float]
    goal: Goal
    vif_threshold: float
    feature_focus: str
    precedent: Precedent

    def __post_init__(self) -> None:
        self.left_out = self.goal.left_out(self.plan)
        self.plan = plan = self.plan.describing(self.left_out)
        if not any(self.features[feature.name].nunique() > 1 for feature in plan.forming):
            raise InputError(
                f"Without {listing(self.left_out)}, nothing is left to form segments. Leave out "
                "less."
            )
        seed = self.precedent.settings.seed
        self.screening = screen(plan, self.features, self.reliability, self.vif_threshold, seed)
        self.too_few = (
            len(plan.features) < ENOUGH_FEATURES or len(self.screening.kept) < MIN_FEATURES
        )
        self.before = self.precedent.choice(plan, self.goal, self.feature_focus)

    def choice(self, views: Sequence[str] = (), dropped: Sequence[str] = ()) -> Choice:
        """`views` and `dropped` are a model's preference."""
        dropped = self.before.dropped if self.before else dropped
        kept = [name for name in self.screening.kept if name not in dropped]
        asked = (
            focus.features_of_views(views, self.plan, kept)
            or self._features_of(subjects_in(self.feature_focus, self.plan), kept)
            or self._features_of(self.goal.cut_on, kept)
        )
        cut_on = asked or focus.default_focus(self.plan, kept, self.goal.must_haves)
        cut_on = self.before.focus if self.before else cut_on
        return Choice(
            searched=kept,
            focus=[n for n in cut_on if n not in dropped and self.features[n].nunique() > 1]
            or kept,
            has_purpose=self.before.has_purpose if self.before else bool(asked),
            dropped=list(dropped),
        )

    def _features_of(self, subjects: Subjects, kept: list[str]) -> list[str]:
        if self.plan.roles.kind == "events":
            return focus.features_of_views(subjects.views, self.plan, kept)
        chosen = [name for name in kept if self.plan.by_name[name] in subjects]
        return chosen if len(chosen) >= 2 else []
