"""What a fit is made from, and the problem that this poses to the strategies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.features.matrix import FeatureMatrix, feature_matrix
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import (
    Preprocessor,
    fit_preprocessor,
    fit_scalers,
)
from segmentry.skills.segmentation.features.select import SAMPLE, Choice, screen
from segmentry.skills.segmentation.features.wording import called
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.mixtures.counts import blocks_of
from segmentry.skills.segmentation.outcomes.experiment import EffectModel, Experiment, experiment_of
from segmentry.skills.segmentation.outcomes.history import Period
from segmentry.skills.segmentation.outcomes.labelled import LabelledSplit, labelled_split
from segmentry.skills.segmentation.outcomes.model import Model
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.problem import Problem, Target, Task
from segmentry.skills.segmentation.settings import Parameters
from segmentry.skills.segmentation.strategies.recommender import recommend
from segmentry.skills.segmentation.texts.words import Corpus

ORDINARY = 0.8  # with a smaller share left, the rest are not a few extremes
LEAST_HELD_OUT = 15  # entities, on whom a segment's outcome is measured
LEAST_TREATED = 0.08  # of the entities: an effect takes many more to measure


@dataclass(frozen=True)
class FitInputs:
    plan: Plan
    features: pd.DataFrame  # of the entities that are held
    entities: int  # in all
    reliability: dict[str, float]
    choice: Choice
    goal: Goal
    parameters: Parameters
    precedent: Precedent
    past: Period | None = None
    later: Period | None = None
    corpus: Corpus | None = None
    reference: pd.DataFrame | None = None

    @property
    def seed(self) -> int:
        return self.precedent.settings.seed

    @cached_property
    def labelled(self) -> LabelledSplit | None:
        return labelled_split(self.plan, self.features, self.goal, self.past)

    @cached_property
    def model(self) -> Model | None:
        if self.labelled is None or (finding := self.choice.finding) is None:
            return None
        names = self.choice.focus if finding.related else finding.telling
        return Model(self.plan, self.labelled, names, self.seed)

    @cached_property
    def experiment(self) -> Experiment | None:
        return experiment_of(self.plan, self.features, self.goal)

    @cached_property
    def effects(self) -> EffectModel | None:
        if not (self.experiment and self.has_target):
            return None
        return EffectModel(self.plan, self.experiment, self.choice.focus, self.seed)

    @property
    def has_target(self) -> bool:
        return self.choice.finding is not None and self.choice.finding.related

    @property
    def on_text(self) -> bool:
        return self.plan.are_text(self.choice.focus) and not self.has_target

    @property
    def described(self) -> pd.DataFrame:
        """The features that personas may speak of. An outcome is no reason for itself."""
        text = [feature.name for feature in self.plan.features if feature.is_text]
        return self.features.drop(columns=[*self.choice.withheld, *text])

    @cached_property
    def usable(self) -> set[str]:
        """A mixture weighs noise and repeats itself, so it takes what the gates removed too."""
        goal, plan = self.goal, self.plan
        bound = {f.name for f in plan.forming if goal.cut_on.covers(f, plan.roles)}
        names = bound if goal.binding and bound else {feature.name for feature in plan.forming}
        return names - {*goal.left_out(plan), *self.choice.dropped, *self.choice.barred}

    @cached_property
    def earlier(self) -> Assigner | None:
        """The previous run's assigner, if it answers the same question with what may be used."""
        earlier = self.precedent.standing(self.goal, self.parameters, self.choice.focus)
        if earlier is None or not {*earlier.preprocessor.features} <= {*self.features}:
            return None
        read = earlier.preprocessor.features if self.has_target else earlier.steps[0].features
        return earlier if {*read} <= self.usable or (self.on_text and earlier.required) else None

    def problem(self, fitted: Preprocessor | None = None) -> tuple[Problem, dict[Algorithm, float]]:
        """Also return how well each algorithm suits it.

        An edit keeps the scales that are already `fitted`. Segments that are cut for an outcome
        keep those of last time's borders.
        """
        choice, precedent, earlier = self.choice, self.precedent, self.earlier
        table = self.features.dropna(subset=choice.focus[:1]) if self.on_text else self.features
        table = table[:SAMPLE]
        preprocessor = fitted or self._preprocessor(table, choice)
        if self.has_target and earlier and not fitted:
            preprocessor = earlier.preprocessor.including(preprocessor.scalers)
        judged = [*choice.searched, *choice.focus] if fitted else None  # not a rule's features
        ordinary = ~preprocessor.extreme(table, judged)
        if not self.has_target and ordinary.mean() >= ORDINARY:
            table = table[ordinary]
        sample = self._matrix(table, preprocessor, choice)
        scores = recommend(sample.points[:, sample.searched], self.seed)
        only = self.goal.algorithm or self.parameters.algorithm
        most = self.parameters.max_segments
        if most and earlier:  # a reviewer may have split some since
            most = max(most, len(earlier.segments))
        target = self._target(sample)
        problem = Problem(
            sample=sample,
            rows=np.arange(len(sample)),
            goal=self.goal.within(self.parameters.min_segments or 2, most) if most else self.goal,
            task=Task.OUTCOME if target else self._task(bool(only)),
            algorithms=[only] if only else list(scores),
            focus=sample.columns(choice.focus),
            has_purpose=choice.has_purpose,
            is_log=self.plan.roles.has_habits,
            k_range=self.parameters.k_range,
            seed=self.seed,
            held=self.features,
            entities=self.entities,
            blocks=blocks_of(self.plan, table, self.usable),
            before=precedent.assigned(table, carved=False),
            start=precedent.start(earlier, table) if earlier else None,
            target=target,
            on_text=self.on_text,
            weights_of=self.plan.weights,
            coherent=not self.on_text or self.reliability[choice.focus[0]] > 0,
        )
        return problem, scores

    def half_of(self, problem: Problem, rows: np.ndarray) -> Problem:
        """The problem that these rows alone would pose: they choose and scale the features anew."""
        half, choice = replace(problem, rows=rows, whole=problem), self.choice
        table = problem.sample.table.iloc[rows]
        if not (table[choice.screened].nunique() > 1).any():
            return half
        plan = self.plan.describing(self.plan.by_name.keys() - choice.screened)
        kept = screen(plan, table, self.reliability, self.parameters.vif_threshold, self.seed).kept
        on_all = {*choice.focus} == {*choice.searched}
        choice = choice.but(searched=kept, focus=kept if on_all else choice.focus)
        sample = self._matrix(problem.sample.table, self._preprocessor(table, choice), choice)
        return replace(half, sample=sample, focus=sample.columns(choice.focus))

    def _task(self, one_algorithm: bool) -> Task:
        if self.precedent.settings.k_selection == "silhouette":
            return Task.SILHOUETTE
        if self.on_text and not one_algorithm:
            return Task.TOPICS
        to_act_on = self.plan.roles.has_habits or self.choice.has_purpose
        return Task.ACT if to_act_on else Task.EXPLORE

    def _preprocessor(self, table: pd.DataFrame, choice: Choice) -> Preprocessor:
        continued = self.earlier.steps[0].features if self.earlier and not self.on_text else []
        names = dict.fromkeys([*choice.searched, *choice.focus, *continued])
        return fit_preprocessor(fit_scalers([self.plan.by_name[n] for n in names], table), table)

    def _matrix(
        self, table: pd.DataFrame, preprocessor: Preprocessor, choice: Choice
    ) -> FeatureMatrix:
        searched, reliability = choice.searched, self.reliability
        return feature_matrix(
            self.plan, table, preprocessor, searched, reliability, self.seed, self.reference
        )

    def _target(self, sample: FeatureMatrix) -> Target | None:
        features = [self.plan.by_name[name] for name in sample.names]
        if self.effects and (own := self.experiment):
            effects = pd.DataFrame(self.effects.predict(sample.table), sample.table.index)
            return Target(
                label=(
                    f"the effect of {called(self.plan.roles, own.treatment)} on {own.outcome.label}"
                ),
                expected=effects[0],
                seen=effects[0] * np.nan,  # no entity's own effect is ever seen
                features=features,
                least_share=LEAST_TREATED,
                effects=effects / effects.std().max(),
            )
        if not (self.has_target and self.model):
            return None
        labelled, index = self.model.labelled, sample.table.index
        expected = self.model.predict(sample.table)
        if labelled.yes_no:  # on this scale, every rate is measured equally well
            expected = np.arcsin(np.sqrt(expected.clip(0, 1)))
        if np.ptp(expected) < 1e-9:
            return None
        learnt = slice(0) if labelled.forecast else labelled.learnt
        return Target(
            label=labelled.label,
            expected=pd.Series(expected / expected.std(), index),
            seen=pd.Series(labelled.scaled, labelled.features.index)[learnt].reindex(index),
            features=features,
            least_share=LEAST_HELD_OUT / len(labelled.y[labelled.held_out]),
        )
