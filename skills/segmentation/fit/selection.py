"""From all the features to those that are searched, and those that a cut follows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.segmentation.features import focus
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.select import (
    MIN_FEATURES,
    Choice,
    Finding,
    Screening,
    screen,
)
from segmentry.skills.segmentation.features.statistics import (
    MIX_BY_VALUE,
    MIX_TREND,
    VALUE,
    VARIETY,
)
from segmentry.skills.segmentation.goal import FEEDBACK, Goal, Subjects
from segmentry.skills.segmentation.outcomes.experiment import examine_experiment, experiment_of
from segmentry.skills.segmentation.outcomes.history import Period
from segmentry.skills.segmentation.outcomes.labelled import labelled_split
from segmentry.skills.segmentation.outcomes.model import examine
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.wishes.read import WishReader
from segmentry.skills.segmentation.wishes.subjects import union

ENOUGH_FEATURES = 20
MOST_WROTE = 0.5  # with fewer, segments follow the text only if that view is asked for


@dataclass
class Selector:
    plan: Plan
    features: pd.DataFrame
    reliability: dict[str, float]
    goal: Goal
    vif_threshold: float
    feature_focus: str
    precedent: Precedent
    past: Period | None = None

    def __post_init__(self) -> None:
        self.left_out = self.goal.left_out(self.plan)
        plan = self.plan.describing(self.left_out)
        if not self._varying(plan.forming):
            raise InputError(
                f"Without {listing(self.left_out)}, nothing is left to form segments. Leave out "
                "less."
            )
        self.bound = self._covered(self.goal.cut_on, plan) if self.goal.binding else []
        if self.bound:
            plan = plan.describing(plan.by_name.keys() - self.bound)
        seed, self.finding = self.precedent.settings.seed, self._finding(plan)
        barred = self.finding.withheld + self.finding.undated if self.finding else []
        self.plan = plan = plan.describing(barred)
        # A text's features are independent of each other by construction, and pass no gate.
        self.text = self._varying(feature for feature in plan.forming if feature.is_text)
        others, self.screening = plan.describing(self.text), Screening()
        if (
            self._varying(f for f in others.forming if not (f.view == VALUE and f.window))
            or not self.text
        ):
            self.screening = screen(
                others, self.features, self.reliability, self.vif_threshold, seed
            )
        few = len(plan.features) < ENOUGH_FEATURES or len(self.screening.kept) < MIN_FEATURES
        self.too_few = few and not (self.bound or self.has_target or self.text)
        self.before = self.precedent.choice(plan, self.goal, self.feature_focus)

    @property
    def has_target(self) -> bool:
        return self.finding is not None and self.finding.related

    def _finding(self, plan: Plan) -> Finding | None:
        settings, wish = self.precedent.settings, self.goal.outcome
        labelled = labelled_split(plan, self.features, self.goal, self.past)
        aims = union(each.subjects for each in (wish, self.goal.treatment) if each)
        own = [f.name for f in plan.features if aims.covers(f, plan.roles)]
        offered, seed = self._varying(plan.forming), settings.seed
        if experiment := experiment_of(plan, self.features, self.goal):
            return examine_experiment(plan, experiment, offered, own, len(self.features), seed)
        if not settings.treatment and (settings.cost, settings.value) != (None, None):
            raise InputError(
                "--cost and --value choose a treatment's best action, and need --treatment. For "
                "what each entity is worth, give --value-column."
            )
        if labelled is None or wish is None:
            return None
        kept = union(each.subjects for each in self.goal.of("keep"))
        trusted = kept.columns | kept.features
        undated = [
            f.name
            for f in (plan.forming if wish.forecast else ())
            if f.name in offered and not (plan.is_known_then(f) or kept.covers(f, plan.roles))
        ]
        columns = listing(plan.undated_columns(undated), 20)
        doubt = f"Nothing says that {columns} is today as it was at the forecast's cut-off"
        if undated and self.bound:
            undated, warnings = [], [f"{doubt}, so the forecast's figures may be too good."]
        elif undated:
            offered = [name for name in offered if name not in undated]
            warnings = [
                f"{doubt}, so it only describes the segments. For a column that is never changed "
                'afterwards, add: --constraints "keep COLUMN".'
            ]
        else:
            warnings = []
        finding = examine(plan, labelled, offered, own, trusted, seed)
        return finding.but(undated=undated, warnings=warnings + finding.warnings)

    def choice(self, views: Sequence[str] = (), dropped: Sequence[str] = ()) -> Choice:
        """`views` and `dropped` are a model's preference."""
        dropped = self.before.dropped if self.before else dropped
        if self.finding and self.has_target:
            telling = [name for name in self.finding.telling if name not in dropped]
            telling = telling or self.finding.telling
            return Choice(
                searched=telling,
                focus=telling,
                has_purpose=True,
                dropped=list(dropped),
                finding=self.finding,
            )
        kept = [name for name in self.screening.kept if name not in dropped]
        tuned = Goal(wishes=WishReader(self.plan, FEEDBACK).read(self.feature_focus)).cut_on
        wanted = (Subjects(views=set(views)), tuned, self.goal.cut_on)
        asked = next(filter(None, (self._focus(subjects, kept) for subjects in wanted)), [])
        wrote = self.features[self.text[:1]].notna().any(axis=1).mean()
        text = self.text if wrote >= MOST_WROTE or not kept else []
        cut_on = asked or text or focus.default_focus(self.plan, kept, self.goal.must_haves)
        cut_on = self.before.focus if self.before else cut_on
        has_purpose = self.before.has_purpose if self.before else bool(asked)
        return Choice(
            searched=kept or self.text,
            focus=[n for n in cut_on if n not in dropped and self.features[n].nunique() > 1]
            or kept,
            has_purpose=has_purpose and not self.goal.picked,
            dropped=list(dropped),
            finding=self.finding,
            screened=[name for name in self.screening.reliability if name not in dropped],
        )

    def _varying(self, features: Iterable[Feature]) -> list[str]:
        return [feature.name for feature in features if self.features[feature.name].nunique() > 1]

    def _covered(self, subjects: Subjects, plan: Plan) -> list[str]:
        """To cut by a category is to cut by its mix, and not by its trends or its variety."""
        covered = [feature for feature in plan.forming if subjects.covers(feature, plan.roles)]
        aside = (MIX_BY_VALUE, MIX_TREND, VARIETY)
        main = [f for f in covered if f.row.view not in aside or f.view in subjects.views]
        return self._varying(main or covered)

    def _focus(self, subjects: Subjects, kept: list[str]) -> list[str]:
        """What was asked for is cut on even if it is mostly chance; the verdict then says so."""
        covered = self._covered(subjects, self.plan)
        chosen = [name for name in kept if name in covered] or covered
        return focus.with_standing(self.plan, chosen)
