"""From the chosen features to numbered segments, and the verdict on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import Algorithm, Finder
from segmentry.skills.segmentation.clustering.alternatives import Alternative
from segmentry.skills.segmentation.clustering.assigner import OUTCOME, TOPICS, Assigner, Occasions
from segmentry.skills.segmentation.clustering.cloud import make_cloud
from segmentry.skills.segmentation.clustering.cuts import Judge
from segmentry.skills.segmentation.clustering.limits import BY_REVIEWER, divide
from segmentry.skills.segmentation.clustering.lineage import Lineage, Part
from segmentry.skills.segmentation.clustering.method import Found, find_segments
from segmentry.skills.segmentation.clustering.problem import Aim, Basis, Problem
from segmentry.skills.segmentation.clustering.recommender import recommend
from segmentry.skills.segmentation.clustering.verdict import Verdict, judge
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.select import SAMPLE, Choice
from segmentry.skills.segmentation.features.taming import Space, fit_space, fit_tamings
from segmentry.skills.segmentation.fit.carve import Carved, Carver, making_room
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.mixtures.counts import blocks_of
from segmentry.skills.segmentation.mixtures.step import ClassStep
from segmentry.skills.segmentation.outcomes.conduct import Conduct, Observer
from segmentry.skills.segmentation.outcomes.history import Period
from segmentry.skills.segmentation.outcomes.lesson import Lesson, lesson_of
from segmentry.skills.segmentation.outcomes.model import Model
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs.census import Census
from segmentry.skills.segmentation.settings import Parameters
from segmentry.skills.segmentation.texts.words import Corpus

ORDINARY = 0.8  # with a smaller share left, the rest are not a few extremes


class Fit(Frozen):
    """What the method found. A reviewer's merge changes only the assigner's `segments`."""

    assigner: Assigner
    lineage: dict[int, Part]
    algorithm: Finder
    algorithm_scores: dict[Algorithm, float]
    k_scores: dict[int, float]
    measured_on: dict[str, float]  # the features of the silhouette, and their weights
    natural_groups: int
    notes: list[str]
    next_number: int
    alternatives: list[Alternative] = []  # noqa: RUF012 (best first)
    not_carved: list[str] = []  # noqa: RUF012 (why must-haves could not be made)
    outcome: str = ""  # that they were cut to differ in

    def verdict(self, assigned: pd.DataFrame, noun: str) -> Verdict:
        shares = assigned.part.value_counts(normalize=True).to_dict()
        sureness = assigned.confidence.mean() if self.assigner.strategy else None
        sureness = 1 if self.assigner.strategy == TOPICS else sureness  # theirs is not calibrated
        return judge(
            self.lineage,
            self.assigner.segments,
            shares,
            self.natural_groups,
            noun,
            sureness,
            self.outcome,
        )


@dataclass(frozen=True)
class Material:
    """What a fit is made from."""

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

    @cached_property
    def lesson(self) -> Lesson | None:
        return lesson_of(self.plan, self.features, self.goal, self.past)

    @cached_property
    def model(self) -> Model | None:
        finding, seed = self.choice.finding, self.precedent.settings.seed
        if self.lesson is None or finding is None:
            return None
        names = self.choice.focus if finding.related else finding.telling
        return Model(self.plan, self.lesson, names, seed)

    @property
    def aimed(self) -> bool:
        return self.choice.finding is not None and self.choice.finding.related

    @property
    def told(self) -> pd.DataFrame:
        """The features that personas may speak of. An outcome is no reason for itself."""
        text = [feature.name for feature in self.plan.features if feature.is_text]
        return self.features.drop(columns=[*self.choice.withheld, *text])

    def conduct(self, fit: Fit, segments: pd.Series, census: Census) -> Conduct:
        observer = Observer(
            self.plan,
            self.features,
            segments,
            lambda t: fit.assigner.assign(t).segment,
            census.values or census.sizes,
            self.plan.undated_columns(fit.assigner.forming()),
        )
        return observer.conduct(self.model, bool(fit.outcome), self.past, self.later)

    def problem(
        self, fitted: Space | None = None
    ) -> tuple[Problem, dict[Algorithm, float], pd.DataFrame]:
        """Also return how well each algorithm suits it, and the sample that it is searched on.

        Segments that are cut for an outcome stay in the space of the borders that they go on from:
        last time's, or those already `fitted`.
        """
        plan, choice, precedent = self.plan, self.choice, self.precedent
        on_text = plan.are_text(choice.focus) and not self.aimed
        sample = self.features.dropna(subset=choice.focus[:1]) if on_text else self.features
        settings, sample = precedent.settings, sample[:SAMPLE]
        before, usable = precedent.assigned(sample, carved=False), self.usable()
        earlier = (
            None if before is None else precedent.standing(self.goal, self.parameters, choice.focus)
        )
        if earlier and not (
            {*earlier.steps[0].features} <= usable or (on_text and earlier.strategy == TOPICS)
        ):
            earlier = None
        used = [plan.by_name[name] for name in dict.fromkeys([*choice.searched, *choice.focus])]
        space = fit_space(fit_tamings(used, sample), sample)
        if self.aimed and fitted:
            space = fitted
        elif self.aimed and earlier and {*earlier.space.features} <= usable:
            space = earlier.space.including(space.tamings)
        elif self.aimed:
            earlier = None
        elif (ordinary := ~space.extreme(sample)).mean() >= ORDINARY:
            sample, before = sample[ordinary], None if before is None else before[ordinary]
        cloud = make_cloud(
            plan, sample, space, choice.searched, self.reliability, settings.seed, self.reference
        )
        scores = recommend(cloud.points[:, cloud.searched], self.entities)
        algorithm = self.goal.algorithm or self.parameters.algorithm
        most = self.parameters.max_segments
        if most and earlier:  # a reviewer may have split some since
            most = max(most, len(earlier.segments))
        goal = self.goal.at_most(most) if most else self.goal
        problem = Problem(
            cloud=cloud,
            goal=goal,
            coarser=goal is not self.goal,
            algorithms=[algorithm] if algorithm else list(scores),
            focus=cloud.columns(choice.focus),
            has_purpose=choice.has_purpose,
            is_log=plan.roles.kind == "events",
            k_range=self.parameters.k_range,
            by_silhouette=settings.k_selection == "silhouette",
            seed=settings.seed,
            space=space,
            held=self.features,
            entities=self.entities,
            before=before,
            earlier=earlier,
            blocks=blocks_of(plan, sample, usable),
            aim=self._aim(sample, space.features),
            on_text=on_text,
            coherent=not on_text or self.reliability[choice.focus[0]] > 0,
        )
        return problem, scores, sample

    def _aim(self, sample: pd.DataFrame, names: list[str]) -> Aim | None:
        if not (self.aimed and self.model):
            return None
        lesson, expected = self.model.lesson, self.model.predict(sample)
        if lesson.yes_no:  # on this scale, every rate is measured equally well
            expected = np.arcsin(np.sqrt(expected.clip(0, 1)))
        features = [self.plan.by_name[name] for name in names]
        learnt = slice(0) if lesson.forecast else lesson.learnt
        seen = pd.Series(lesson.scaled, lesson.features.index)[learnt].reindex(sample.index)
        held_out = len(lesson.y[lesson.held_out])
        return Aim(lesson.label, expected / expected.std(), features, held_out, seen.to_numpy())

    def usable(self) -> set[str]:
        """A mixture weighs noise and repeats itself, so it takes what the gates removed too."""
        goal, plan = self.goal, self.plan
        bound = {f.name for f in plan.forming if goal.cut_on.covers(f, plan.roles)}
        names = bound if goal.binding and bound else {feature.name for feature in plan.forming}
        return names - {*goal.left_out(plan), *self.choice.dropped, *self.choice.barred}

    def assigner(self, problem: Problem, found: Found) -> Assigner:
        """Its space has every feature that scoring must build."""
        plan, sample, steps = self.plan, problem.cloud.table, found.lineage.steps
        needs = [name for step in steps if isinstance(step, ClassStep) for name in step.needs]
        counted, occasions = plan.occasions(), None
        if counted and not problem.aim:
            occasions = Occasions(feature=counted.name, usual=sample[counted.name].mean())
            needs.append(counted.name)
        tamings = fit_tamings([plan.by_name[name] for name in dict.fromkeys(needs)], sample)
        return Assigner(
            space=problem.space.including(tamings),
            steps=steps,
            segments=found.groups,
            strategy=OUTCOME if found.chosen.basis is Basis.OUTCOME else found.chosen.mixture,
            occasions=occasions,
            required=steps[0].features[0]
            if problem.on_text and plan.are_text(steps[0].features)
            else None,
        )


def fit_segments(material: Material) -> Fit:
    """Search a sample of the entities; then everyone is assigned."""
    problem, scores, _ = material.problem()
    cloud, goal, features, precedent = (
        problem.cloud,
        problem.goal,
        problem.held,
        material.precedent,
    )
    found = find_segments(problem)
    if found is None:
        raise InputError(
            f"{problem.algorithms[0]} cannot divide these entities"
            f"{f' into {goal.k} segments' if goal.k else ''}. Drop --algorithm or --k."
        )
    aim = problem.aim if found.chosen.basis is Basis.OUTCOME else None
    carver = Carver(material.plan, features, material.entities, goal, material.usable(), precedent)
    found, carved = _with_must_haves(material, problem, found, carver)
    columns = found.chosen.division.columns
    if aim or found.chosen.mixture == TOPICS:  # it had no say in their number
        curve = {}
    elif set(columns) == set(problem.focus):
        curve = problem.curve
    else:  # show the curve where the groups are
        curve = Judge(cloud.points[:, columns], problem.algorithms, problem.seed).curve(problem.ks)
    assigner, numbers = carved.assigner, carver.numbers(carved.assigner)
    segments = {part: numbers[n] for part, n in assigner.segments.items() if n in numbers}
    profiled = "All of them were then assigned and profiled."
    if material.entities > len(features):
        profiled = f"All of them were then assigned and counted, and {len(features):,} profiled."
    sampled = [
        f"The segments were found in a random {SAMPLE:,} of the {material.entities:,} "
        f"{material.plan.roles.noun}. {profiled}"
    ]
    return Fit(
        assigner=assigner.but(segments=segments),
        lineage=carved.parts,
        not_carved=carved.warnings,
        outcome=aim.label if aim else "",
        algorithm=found.chosen.algorithm,
        algorithm_scores=scores,
        k_scores=curve,
        measured_on={cloud.names[n]: float(cloud.weights[n]) for n in columns},
        natural_groups=found.natural_groups,
        alternatives=found.alternatives,
        notes=found.notes + sampled * (len(features) > SAMPLE),
        next_number=max(precedent.next_number, max(segments.values()) + 1),
    )


def _with_must_haves(
    material: Material, problem: Problem, found: Found, carver: Carver
) -> tuple[Found, Carved]:
    """If carving makes more segments than were asked for, search again for fewer."""
    goal, plain = problem.goal, Carved(material.assigner(problem, found), found.lineage.parts)
    carved = carver.carve(plain)
    added, limited = carved.count - plain.count, any(map(goal.holds, goal.of("counts")))
    if added and limited and carved.count not in goal.counts:
        fewer = find_segments(replace(problem, goal=making_room(goal, added)))
        if fewer:
            plain = Carved(material.assigner(problem, fewer), fewer.lineage.parts)
            again = carver.carve(plain, carved.assigner.carves)
            if again.count in goal.counts and again.naturals >= carved.naturals:
                return fewer, again
    return found, carved


def merged(fit: Fit, gone: int, kept: int) -> Fit:
    segments = {part: kept if n == gone else n for part, n in fit.assigner.segments.items()}
    return fit.but(assigner=fit.assigner.but(segments=segments))


def split(material: Material, fit: Fit, segment: int, pieces: int) -> Fit:
    """The largest piece keeps the segment's number. One that was merged comes apart first."""
    problem, _, sample = material.problem(fit.assigner.space)
    assigner, parts = fit.assigner, fit.assigner.assign(sample).part.to_numpy()
    lineage = Lineage(problem.cloud, problem.seed, [*assigner.steps], dict(fit.lineage))
    own = [part for part, number in assigner.segments.items() if number == segment]
    lineage.members = {part: np.flatnonzero(parts == part) for part in own}
    while (missing := pieces - len(lineage.members)) > 0:
        largest = max(lineage.members, key=lineage.share)
        if not divide(problem, lineage, largest, [missing + 1], BY_REVIEWER):
            raise InputError(
                f"Segment {segment} has too few different members to split in {pieces}."
            )
    numbers = [segment, *range(fit.next_number, fit.next_number + pieces - 1)]
    by_size = sorted(lineage.members, key=lineage.share, reverse=True)
    segments = {part: n for part, n in assigner.segments.items() if part not in own}
    segments |= {part: numbers[min(place, pieces - 1)] for place, part in enumerate(by_size)}
    assigner = assigner.but(steps=lineage.steps, segments=segments)
    return fit.but(assigner=assigner, lineage=lineage.parts, next_number=numbers[-1] + 1)
