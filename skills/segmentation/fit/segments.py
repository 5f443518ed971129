"""From the chosen features to numbered segments, and a reviewer's edits to them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.assigner import Assigner, UsualOccasions
from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.evidence.evidence import Evidence
from segmentry.skills.segmentation.evidence.select import Ranked, is_natural, serves_the_purpose
from segmentry.skills.segmentation.evidence.solutions import (
    Alternative,
    Solution,
    alternatives,
    runners_up,
)
from segmentry.skills.segmentation.evidence.verdict import Part, Verdict, judge
from segmentry.skills.segmentation.features.preprocessing import fit_scalers
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.features.statistics import ALL
from segmentry.skills.segmentation.features.weighting import shares_of
from segmentry.skills.segmentation.fit.carve import Carved, Carver, making_room
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.lineage import Lineage
from segmentry.skills.segmentation.fit.rules import with_rules
from segmentry.skills.segmentation.fit.search import Found, find_segments
from segmentry.skills.segmentation.models.base import ROOT
from segmentry.skills.segmentation.models.density import with_noise
from segmentry.skills.segmentation.models.prototypes import Prototypes
from segmentry.skills.segmentation.problem import Problem, Task
from segmentry.skills.segmentation.runs.identity import number_segments
from segmentry.skills.segmentation.strategies.cuts import silhouette_curve
from segmentry.skills.words import joined


class Fit(Frozen):
    """What the method found, as any reviewer has left it."""

    assigner: Assigner
    lineage: dict[int, Part]
    algorithm: str
    algorithm_scores: dict[Algorithm, float]
    k_scores: dict[int, float]
    measured_on: dict[str, float]  # the features of the silhouette, and their weights
    natural_groups: int  # that the data has, whether or not they became the segments
    notes: list[str]
    next_number: int
    solutions: list[Solution] = []  # noqa: RUF012 (the chosen one first)
    runners_up: list[Assigner] = []  # noqa: RUF012 (of the other solutions)
    alternatives: list[Alternative] = []  # noqa: RUF012 (best first)
    strategies: dict[str, str] = {}  # noqa: RUF012 (how each fared, or why it declined)
    not_carved: list[str] = []  # noqa: RUF012 (why must-haves could not be made)
    outcome: str = ""  # that they were cut to differ in

    def verdict(
        self, assigned: pd.DataFrame, noun: str, weights: np.ndarray | None = None
    ) -> Verdict:
        shares = shares_of(assigned.part.to_numpy(), weights)
        sureness = assigned.confidence.mean() if self.assigner.steps[0].is_mixture else None
        parts, segments = self.lineage, self.assigner.segments
        return judge(parts, segments, shares, self.natural_groups, noun, sureness, self.outcome)

    def listed(self, verdict: Verdict) -> list[tuple[Solution, Assigner]]:
        """The first is as the limits, the must-haves and any reviewer have left it."""
        figures = _figures(verdict) | {"lineage": self.lineage}
        chosen = [(own.but(**figures), self.assigner) for own in self.solutions[:1]]
        return chosen + list(zip(self.solutions[1:], self.runners_up, strict=True))


def fit_segments(inputs: FitInputs) -> Fit:
    """Search a sample of the entities; then everyone is assigned."""
    problem, scores = inputs.problem()
    found = _search(inputs, problem)
    if found is None:
        k = problem.goal.k
        raise InputError(
            f"{problem.cutter} cannot divide these entities"
            f"{f' into {k} segments' if k else ''}. Drop --algorithm or --k."
        )
    features, precedent = inputs.features, inputs.precedent
    carver = Carver(inputs.plan, features, inputs.entities, problem.goal, inputs.usable, precedent)
    found, carved = _with_must_haves(inputs, problem, found, carver)
    assigner, numbers = carved.assigner, carver.numbers(carved.assigner)
    segments = {part: numbers[n] for part, n in assigner.segments.items() if n in numbers}
    rules = problem.goal.rules
    assigner, lineage = with_rules(inputs, assigner.but(segments=segments), carved.parts, rules)
    best, sample = found.ranked[0].evidence, problem.sample
    columns = sample.columns(best.division.model.features)
    columns = columns if len(columns) else problem.focus
    has_curve = problem.task not in (Task.OUTCOME, Task.TOPICS)  # there it has no say
    natural = [each.evidence for each in found.ranked if is_natural(each.evidence)]
    solutions, assigners = _solutions(inputs, found.ranked)
    return Fit(
        assigner=assigner,
        lineage=lineage,
        not_carved=carved.warnings,
        outcome=problem.target.label if problem.target else "",
        algorithm=best.division.algorithm,
        algorithm_scores=scores,
        k_scores=problem.cached(silhouette_curve, tuple(columns)) if has_curve else {},
        measured_on={sample.names[n]: float(sample.weights[n]) for n in columns},
        natural_groups=natural[0].k if natural else 0,
        solutions=solutions,
        runners_up=assigners[1:],
        alternatives=alternatives(found.ranked),
        strategies=found.strategies,
        notes=found.shaped.notes + _notes(inputs, best, natural),
        next_number=max(carver.first_free, max(segments.values()) + 1),
    )


def _search(inputs: FitInputs, problem: Problem) -> Found | None:
    return find_segments(problem, partial(inputs.half_of, problem), inputs.parameters.candidate)


def _notes(inputs: FitInputs, best: Evidence, natural: list[Evidence]) -> list[str]:
    notes, held = [], len(inputs.features)
    if best.candidate.continued and not best.separated.all():
        notes.append("No valley fixes the borders, so the previous run's were kept and refitted.")
    if natural and not serves_the_purpose(natural[0]):
        views = joined(natural[0].problem.views_of(natural[0].division.model))
        notes.append(
            f"Gaps also part {natural[0].k} groups, by {views}. They have little to do with the "
            "purpose; run without one to get them."
        )
    if held > SAMPLE:
        profiled = f"counted, and {held:,} profiled" if inputs.entities > held else "profiled"
        notes.append(
            f"The segments were found in a random {SAMPLE:,} of the {inputs.entities:,} "
            f"{inputs.plan.roles.noun}. All of them were then assigned and {profiled}."
        )
    return notes


def _assigner(
    inputs: FitInputs, evidence: Evidence, lineage: Lineage, groups: dict[int, int]
) -> Assigner:
    """Its preprocessor has every feature that scoring must build."""
    plan, problem, (first, *later) = inputs.plan, evidence.problem, lineage.steps
    sample, needs = problem.sample, [name for step in lineage.steps for name in step.needs]
    counted, occasions = plan.occasions(), None
    if counted and not problem.target:
        occasions = UsualOccasions(feature=counted.name, usual=sample.table[counted.name].mean())
        needs.append(counted.name)
    lacking = [plan.by_name[name] for name in dict.fromkeys(needs) if name not in sample.names]
    if problem.algorithms == ["dbscan"] and isinstance(first, Prototypes):
        first = with_noise(first, sample)
    return Assigner(
        preprocessor=sample.preprocessor.including(fit_scalers(lacking, sample.table)),
        steps=[first, *later],
        segments=groups,
        strategy=evidence.candidate.strategy,
        occasions=occasions,
        required=first.features[0] if problem.on_text and plan.are_text(first.features) else None,
    )


def _solutions(inputs: FitInputs, ranked: list[Ranked]) -> tuple[list[Solution], list[Assigner]]:
    """Each as its strategy fitted it, with its segments numbered by size."""
    kept, solutions, assigners = [ranked[0], *runners_up(ranked)], [], []
    for place, each in enumerate(kept):
        evidence, problem = each.evidence, each.evidence.problem
        lineage = Lineage(problem)
        lineage.divide(ROOT, evidence.division, evidence.separated.tolist())
        lineage.measured(dict(zip(lineage.leaves, evidence.segment_stability, strict=False)))
        numbers = number_segments(pd.Series(lineage.labels), [], 0)
        shares = {part: lineage.share(part) for part in numbers}
        outcome = problem.target.label if problem.target else ""
        if place:
            why = f"It ranks after the one before, which {kept[place - 1].lead_over(each)}."
        elif kept[1:]:
            why = f"Compared with the next, it {each.lead_over(kept[1])}."
        else:
            why = "No other candidate really differs from it."
        forming = (inputs.plan.by_name[name] for name in evidence.division.model.features)
        views = list(dict.fromkeys(feature.view for feature in forming if feature.view))
        solution = Solution(
            view=evidence.candidate.view or (ALL if views[2:] else joined(views)),
            strategy=evidence.candidate.strategy,
            algorithm=evidence.division.algorithm,
            separation=round(evidence.separation, 3),
            agreement=round(evidence.agreement, 3),
            relevance=round(evidence.relevance, 3),
            why=why,
            lineage=lineage.parts,
            candidate=evidence.candidate.key,
            **_figures(judge(lineage.parts, numbers, shares, 0, "", outcome=outcome)),
        )
        solutions.append(solution)
        assigners.append(_assigner(inputs, evidence, lineage, numbers))
    return solutions, assigners


def _figures(verdict: Verdict) -> dict[str, Any]:
    shares = [segment.share for segment in verdict.segments.values()]
    figures = {"structure": verdict.structure, "stability": verdict.stability}
    return figures | {"n_segments": len(shares), "shares": shares}


def _with_must_haves(
    inputs: FitInputs, problem: Problem, found: Found, carver: Carver
) -> tuple[Found, Carved]:
    """If carving makes more segments than were asked for, search again for fewer."""

    def uncarved(own: Found) -> Carved:
        lineage, groups = own.shaped.lineage, own.shaped.groups
        return Carved(_assigner(inputs, own.ranked[0].evidence, lineage, groups), lineage.parts)

    goal, plain = problem.goal, uncarved(found)
    carved = carver.carve(plain)
    added, limited = carved.count - plain.count, any(map(goal.holds, goal.of("counts")))
    if added and limited and carved.count not in goal.counts:
        fewer = _search(inputs, replace(problem, goal=making_room(goal, added)))
        if fewer:
            again = carver.carve(uncarved(fewer), carved.assigner.carves)
            if again.count in goal.counts and again.naturals >= carved.naturals:
                return fewer, again
    return found, carved
