"""A person's edits to a fit. None searches again, so each can be previewed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from segmentry.skills.errors import listing
from segmentry.skills.segmentation.conditions import SegmentRule, predicate_of
from segmentry.skills.segmentation.decision import MAX_NAME, Decision, Refused
from segmentry.skills.segmentation.evidence.evidence import fitted
from segmentry.skills.segmentation.evidence.stability import refitted_stability
from segmentry.skills.segmentation.fit.carve import Carved, Carver
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.limits import BY_REVIEWER, divide, pieces_of
from segmentry.skills.segmentation.fit.lineage import Lineage
from segmentry.skills.segmentation.fit.rules import with_rules, without_rules
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.goal import FEEDBACK, Goal, Wish
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.models.discriminant import renumbered
from segmentry.skills.segmentation.personas.naming import name_key
from segmentry.skills.segmentation.personas.persona import Author
from segmentry.skills.segmentation.runs.identity import match
from segmentry.skills.segmentation.settings import Parameters
from segmentry.skills.segmentation.wishes.read import exactly

Names = dict[int, tuple[str, Author]]


@dataclass(frozen=True)
class Edited:
    fit: Fit
    goal: Goal  # with the edit among its wishes, so that a refit repeats it
    names: Names  # those that stand; any other segment is to be named anew


def edited(inputs: FitInputs, fit: Fit, names: Names, decision: Decision) -> Edited:
    """Raises `InputError` if it cannot be done."""
    if decision.action == "rename":
        return renamed(inputs.goal, fit, names, decision)
    done = EDITS[decision.action](inputs, fit, names, decision)
    assigner, lineage = without_rules(done.fit.assigner, done.fit.lineage)
    assigner, lineage = with_rules(inputs, assigner, lineage, done.goal.rules)
    segments = set(assigner.segments.values())
    if len(segments) < 2:
        raise Refused("That would leave everyone in one segment. Choose a narrower edit.")
    names = {n: name for n, name in done.names.items() if n in segments}
    return Edited(done.fit.but(assigner=assigner, lineage=lineage), done.goal, names)


def _given(name: str, *segments: int) -> Names:
    name = " ".join(re.sub(r"""^\s*(['"])([^'"]+)\1\s*$""", r"\2", name).split())
    return dict.fromkeys(segments, (name, "reviewer")) if name else {}


def _less(names: Names, *segments: int | None) -> Names:
    return {n: name for n, name in names.items() if n not in segments}


def _ruling(goal: Goal, rules: list[SegmentRule]) -> Goal:
    return goal if rules == goal.rules else goal.amended([Wish(wants="rules", rules=rules)])


def _merge(inputs: FitInputs, fit: Fit, names: Names, decision: Decision) -> Edited:
    """The larger keeps its number, unless it is only a rule's."""
    found, assigned = fit.assigner.unruled(), fit.assigner.assign(inputs.features).segment
    pair, only_rules = decision.segments, fit.assigner.by_rule
    gone, kept = sorted(pair, key=lambda n: (n not in only_rules, (assigned == n).sum()))
    moved = [p for p, n in fit.assigner.segments.items() if n == gone and p in found.segments]
    assigner = found.but(segments=found.segments | dict.fromkeys(moved, kept))
    rules = [rule.but(segment=kept) if rule.segment == gone else rule for rule in inputs.goal.rules]
    goal = inputs.goal.amended([Wish(wants="merge", said=decision.feedback, numbers=sorted(pair))])
    names = _less(names, *pair) | _given(decision.name, kept)
    return Edited(fit.but(assigner=assigner), _ruling(goal, rules), names)


def _split(inputs: FitInputs, fit: Fit, names: Names, decision: Decision) -> Edited:
    (segment,), pieces = decision.segments, decision.k or 2
    if segment in fit.assigner.by_rule:
        raise Refused(f"A rule defines segment {segment}. To divide it, give narrower rules.")
    aim = inputs.goal.only("differ_in", "treatment", "cut_on", "only_on", "leave_out", "keep")
    done = split(replace(inputs, goal=aim, parameters=Parameters()), fit, segment, pieces)
    numbers = [segment, *range(fit.next_number, done.next_number)]
    wish = Wish(wants="split", said=decision.feedback, numbers=numbers, size=pieces)
    return Edited(done, inputs.goal.amended([wish]), _less(names, segment))


def split(inputs: FitInputs, fit: Fit, segment: int, pieces: int) -> Fit:
    """Of the segments beneath any rules. The largest piece keeps the segment's number, and one
    that was merged comes apart first."""
    assigner, parts = without_rules(fit.assigner, fit.lineage)
    problem = inputs.problem(assigner.preprocessor)[0]
    own = [p for p, n in fit.assigner.segments.items() if n == segment and p in parts]
    ruled, found = (each.assign(problem.sample.table).part for each in (fit.assigner, assigner))
    lineage = Lineage(problem, [*assigner.steps], parts, own)
    lineage.labels = np.where(ruled == found, found, NOISE)  # whom a rule moves has no say
    if (missing := pieces - len(own)) > 0:
        largest = max(own, key=lineage.share)
        rows = lineage.members(largest)
        if not divide(lineage, largest, missing + 1, BY_REVIEWER):
            raise Refused(f"Segment {segment} has too few different members to split in {pieces}.")

        def refit(half: np.ndarray) -> np.ndarray | None:
            again = fitted(problem.of(rows[half]), pieces_of(missing + 1))
            return again.labels[rows] if again else None

        stability = refitted_stability(renumbered(lineage.labels[rows]), refit, problem.seed)
        for part, figure in zip(lineage.steps[-1].parts, stability, strict=True):
            figure = round(figure * lineage.parts[largest].stability, 3)
            lineage.parts[part] = lineage.parts[part].but(stability=figure)
    numbers = [segment, *range(fit.next_number, fit.next_number + pieces - 1)]
    by_size = sorted(lineage.leaves, key=lineage.share, reverse=True)
    segments = {part: n for part, n in assigner.segments.items() if part not in own}
    segments |= {part: numbers[min(place, pieces - 1)] for place, part in enumerate(by_size)}
    assigner = assigner.but(steps=lineage.steps, segments=segments)
    return fit.but(assigner=assigner, lineage=lineage.parts, next_number=numbers[-1] + 1)


def renamed(goal: Goal, fit: Fit, names: Names, decision: Decision) -> Edited:
    given = _given(decision.name, *decision.segments)
    rules = [r.but(name=given[r.segment][0]) if r.segment in given else r for r in goal.rules]
    return Edited(fit, _ruling(goal, rules), names | given)


def _solution(inputs: FitInputs, fit: Fit, names: Names, decision: Decision) -> Edited:
    """It comes first among the solutions. Must-haves are carved out of it again."""
    features, goal, place = inputs.features, inputs.goal, decision.solution or 0
    if not place:
        return Edited(fit, goal, names)
    listed = fit.listed(
        fit.verdict(fit.assigner.assign(features), "", inputs.plan.weights(features))
    )
    if not 0 < place < len(listed):
        raise Refused(
            f"Choose a solution from 1 to {len(listed) - 1}: 0 is the one that the run has."
            if listed[1:]
            else "This run lists no other solution. Ask for a number of segments, or a view."
        )
    chosen, model = listed.pop(place)
    if not chosen.lineage:
        raise Refused(f"Solution {place} was not stored whole. Run again to choose it.")
    carver = Carver(inputs.plan, features, inputs.entities, goal, inputs.usable, inputs.precedent)
    carved = carver.carve(Carved(*without_rules(model, chosen.lineage)))
    numbers = carver.numbers(carved.assigner)
    segments = {p: numbers[n] for p, n in carved.assigner.segments.items() if n in numbers}
    assigner = carved.assigner.but(segments=segments)
    others = [solution.but(why="A reviewer preferred the first.") for solution, _ in listed]
    done = fit.but(
        assigner=assigner,
        lineage=carved.parts,
        not_carved=carved.warnings,
        algorithm=chosen.algorithm,
        measured_on=dict.fromkeys(model.steps[0].features, 1.0),
        k_scores={},
        notes=[],
        solutions=[chosen.but(why="A reviewer chose it."), *others],
        runners_up=[model for _, model in listed],
        alternatives=[each.but(chosen=each.view == chosen.view) for each in fit.alternatives],
        next_number=max(fit.next_number, max(segments.values()) + 1),
    )
    now, before = (each.assign(features).segment for each in (assigner, fit.assigner.unruled()))
    kept = {n: names[was] for n, was in match(now, [before]).items() if was in names}
    kept = {n: name for n, name in kept.items() if name[1] == "reviewer"}
    kept = {n: name for n, name in kept.items() if name not in map(names.get, fit.assigner.by_rule)}
    kept |= {n: names[n] for n in fit.assigner.by_rule}
    # What a reviewer asked of the old segments does not bind these.
    overruled = ("merge", "split", "only_on")
    wishes = [w for w in goal.wishes if not (w.source == FEEDBACK and w.wants in overruled)]
    return Edited(done, Goal(wishes=wishes).amended([exactly(carved.count).but(picked=True)]), kept)


def _rule(inputs: FitInputs, fit: Fit, names: Names, decision: Decision) -> Edited:
    """A rule that has a segment's name defines that segment anew, and one with no condition is
    dropped. Those that are given take their places in the order given, after any others."""
    standing, found = inputs.goal.rules, set(fit.assigner.unruled().segments.values())
    numbers = {name_key(rule.name): rule.segment for rule in standing}
    numbers |= {name_key(name): n for n, (name, _) in names.items()}
    given: dict[int, SegmentRule | None] = {}
    for name, condition in map(_name_and_condition, decision.rules):
        new = max([fit.next_number - 1, *given]) + 1
        segment = numbers.setdefault(name_key(name), new)
        earlier = [rule for rule in standing if rule.segment == segment]
        if segment in given:
            raise Refused(f"{name!r} has two rules. Give one, with OR between the conditions.")
        if not (condition or earlier):
            known = f"Rules define {listing(r.name for r in standing)}." if standing else ""
            raise Refused(f"No rule defines {name!r}. Give NAME=CONDITION. {known}".strip())
        given[segment] = None
        if condition:
            given[segment] = SegmentRule(
                segment=segment,
                name=name,
                condition=predicate_of(condition, inputs.plan, "--rule"),
                replaces=sorted({n for r in earlier for n in r.replaces} | {segment} & found),
            )
    rules = _in_order(standing, given)
    _require_members(inputs, rules, given)
    names = _less(names, *given)
    for rule in filter(None, given.values()):
        names |= _given(rule.name, rule.segment)
    done = fit.but(next_number=max(fit.next_number, max(given) + 1))
    return Edited(done, _ruling(inputs.goal, rules), names)


def _name_and_condition(said: str) -> tuple[str, str]:
    name, has_equals, condition = said.partition("=")
    name = " ".join(name.split())
    if not (name and has_equals) or name[-1] in "<>!" or len(name) > MAX_NAME:
        raise Refused(
            f"The rule {said[:80]!r} must be a name of up to {MAX_NAME} characters and a "
            "condition, as in 'Whales=sum_amount > 5000'."
        )
    return name, condition.strip()


def _in_order(
    standing: list[SegmentRule], given: Mapping[int, SegmentRule | None]
) -> list[SegmentRule]:
    waiting = [rule for rule in given.values() if rule]
    places = [
        rule if rule.segment not in given else waiting.pop(0) if waiting else None
        for rule in standing
        if given.get(rule.segment, rule)
    ]
    return [*filter(None, places), *waiting]


def _require_members(
    inputs: FitInputs, rules: list[SegmentRule], given: Mapping[int, SegmentRule | None]
) -> None:
    free, noun = np.full(len(inputs.features), True), inputs.plan.roles.noun
    some = f"a random {len(free):,}" if len(free) < inputs.entities else "the"
    for rule in rules:
        met = rule.condition.met(inputs.features)
        if rule.segment in given and not (met & free).any():
            raise Refused(
                f"Earlier rules take all who meet the rule of {rule.name!r}. Give them all again, "
                "with the narrowest first."
                if met.any()
                else f"None of {some} {noun} meets {rule.condition.said!r}. Give a wider condition."
            )
        free &= ~met


EDITS: dict[str, Callable[[FitInputs, Fit, Names, Decision], Edited]] = {
    "solution": _solution,
    "merge": _merge,
    "split": _split,
    "rule": _rule,
}
