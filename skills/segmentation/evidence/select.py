"""Rank the candidates by their evidence. Each kind of goal has a small policy.

A policy gives a candidate its marks, the weightiest first. Each mark is named by what a higher one
means, so the first on which two candidates differ says why one ranks above the other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segmentry.skills.segmentation.choices import TOPICS
from segmentry.skills.segmentation.evidence.evidence import Evidence
from segmentry.skills.segmentation.evidence.stability import DOUBTFUL, STABLE
from segmentry.skills.segmentation.models.discriminant import explained
from segmentry.skills.segmentation.problem import HANDFUL, LARGE, Task

RELEVANT = 0.2  # natural groups outrank a purpose if they explain this much of the variance
AS_GOOD = 0.95  # of the best support, or fit to an outcome: then fewer segments are preferred
STILL_GOOD = 0.85  # of the best fit to an outcome: then the previous borders stay

Marks = dict[str, float]
Policy = Callable[[Sequence[Evidence]], Iterator[Marks]]  # for each candidate, in their order


def is_found(evidence: Evidence) -> bool:
    """Whether the data itself chose these groups, and a half of it shows them too."""
    return evidence.candidate.k is None and evidence.stability >= 0.5


def is_natural(evidence: Evidence) -> bool:
    return is_found(evidence) and evidence.separation > 0.5


def serves_the_purpose(evidence: Evidence) -> bool:
    problem, sample = evidence.problem, evidence.problem.sample
    if not problem.has_purpose or problem.goal.binding:
        return True
    on_focus = np.isin(problem.focus, sample.columns(evidence.division.model.needs)).all()
    overall = explained(sample.points[:, sample.searched], evidence.labels)
    return bool(evidence.candidate.view and on_focus) or (
        max(evidence.relevance, overall) >= RELEVANT and is_natural(evidence)
    )


def _of_useful_size(evidence: Evidence) -> bool:
    least, most = evidence.problem.useful_sizes
    return bool(least <= evidence.shares.min() and evidence.shares.max() <= most)


def _support(evidence: Evidence) -> float:
    """A test that found the groups, and gaps between them, count as witnesses too."""
    problem, k, witnesses = evidence.problem, evidence.k, evidence.agreement
    allowed = k in problem.goal.counts if problem.goal.counts else k <= max(problem.ks)
    if is_found(evidence):
        witnesses += (0.5 * allowed + evidence.separation) * evidence.stability
    may_have_more = max(problem.ks) > 2 and 2 not in problem.k_range
    too_few = k == 2 and problem.entities >= LARGE and may_have_more
    fitting = is_natural(evidence) or (allowed and not too_few)
    return witnesses * evidence.repeatability * (1 if fitting else 0.1)


def _to_explore(pool: Sequence[Evidence]) -> Iterator[Marks]:
    """Near ties go to the fewer segments, or chance would settle them anew in each sample."""
    supports = list(map(_support, pool))
    good = AS_GOOD * max(supports)
    for evidence, support in zip(pool, supports, strict=True):
        yield {
            "has more support, from other samples, other methods and gaps": min(support, good),
            "has fewer segments, and about as much support": -evidence.k,
            "has a little more support": support,
        }


def _to_act_on(pool: Sequence[Evidence]) -> Iterator[Marks]:
    """Among cuts, the first that is good enough wins, so that k does not change with the sample."""
    serving = [each for each in pool if is_found(each) and serves_the_purpose(each)]
    good = AS_GOOD * max((each.information for each in serving), default=0)
    for evidence in pool:
        found, candidate, model = evidence in serving, evidence.candidate, evidence.division.model
        yield {
            "has groups that the data itself shows": found,
            "tells more about each member": found * min(evidence.information, good),
            "has more groups": found * evidence.k,
            "is a mixture, which knows how sure it is": found and model.is_mixture,
            "is not bound to one view": not candidate.view and (found or candidate.k is not None),
            "has segments of a useful size": _of_useful_size(evidence),
            "is more stable": min(round(evidence.stability, 2), STABLE),
            "is nearer to five segments": -abs(evidence.k - HANDFUL),
            "has more to do with the purpose": evidence.relevance,
        }


def _for_topics(pool: Sequence[Evidence]) -> Iterator[Marks]:
    supports = [(e.stability >= DOUBTFUL) * e.repeatability * e.agreement for e in pool]
    good = AS_GOOD * max(supports)
    for evidence, support in zip(pool, supports, strict=True):
        yield {
            "has gaps between its groups": is_natural(evidence) and serves_the_purpose(evidence),
            "follows what was written": evidence.candidate.strategy == TOPICS,
            "has more support, from other samples and other methods": min(support, good),
            "is more stable": evidence.stability,
        }


def _for_an_outcome(pool: Sequence[Evidence]) -> Iterator[Marks]:
    """The predictions hold their model's errors too, so the outcome must pay for each segment."""
    useful = [each for each in pool if _of_useful_size(each)] or pool
    good = AS_GOOD * max(each.relevance for each in useful)
    enough = min(each.k for each in useful if each.relevance >= good)
    for evidence in pool:
        yield {
            "has segments of a useful size": _of_useful_size(evidence),
            "has no more segments than the predictions need": evidence.k <= enough,
            "sums up the predictions well": evidence.k < enough or evidence.relevance >= good,
            "tells the known outcomes better, for its number of segments": -_bic(evidence),
            "sums up the predictions better": min(evidence.relevance, good),
            "has exact rules": bool(evidence.division.model.exact_rules()),
        }


def _bic(evidence: Evidence) -> float:
    seen = evidence.problem.target.seen.to_numpy() if evidence.problem.target else np.zeros(0)
    known = np.intersect1d(np.flatnonzero(~np.isnan(seen)), evidence.problem.rows)
    if not (len(known) and np.ptp(seen[known])):
        return 0
    left = max(1 - explained(seen[known, None], evidence.labels[known]), 1e-9)
    return float(len(known) * np.log(left) + evidence.k * np.log(len(known)))


def _by_silhouette(pool: Sequence[Evidence]) -> Iterator[Marks]:
    return ({"has a higher silhouette": evidence.silhouette} for evidence in pool)


POLICIES: dict[Task, Policy] = {
    Task.EXPLORE: _to_explore,
    Task.ACT: _to_act_on,
    Task.TOPICS: _for_topics,
    Task.OUTCOME: _for_an_outcome,
    Task.SILHOUETTE: _by_silhouette,
}


@dataclass(frozen=True)
class Ranked:
    evidence: Evidence
    marks: Marks

    def lead_over(self, other: "Ranked") -> str:
        ahead = (name for name, mark in self.marks.items() if mark != other.marks.get(name))
        return next(ahead, "has evidence that is as good, and no more segments")


def select(pool: Sequence[Evidence], preferred: str = "") -> list[Ranked]:
    """The best first, or the candidate with the `preferred` key. Their order plays no part."""
    fresh = [evidence for evidence in pool if not evidence.candidate.continued]
    marks = POLICIES[fresh[0].problem.task](fresh) if fresh else ()
    ranked = sorted(map(Ranked, fresh, map(_rounded, marks)), key=_order)
    for own in [each for each in ranked if each.evidence.candidate.key == preferred][:1]:
        ranked = [each for each in ranked if each is not own]
        ranked.insert(0, Ranked(own.evidence, {"serves the purpose better, a model says": 1}))
    for previous in (evidence for evidence in pool if evidence.candidate.continued):
        if ranked and _outdates(ranked[0].evidence, previous):
            ranked.insert(1, Ranked(previous, {}))
            ranked[0] = Ranked(ranked[0].evidence, {"shows how the data has changed": 1})
        else:
            ranked.insert(0, Ranked(previous, {"continues the previous run, which still fits": 1}))
    return ranked


def _rounded(marks: Marks) -> Marks:
    return {name: round(float(mark), 6) for name, mark in marks.items()}


def _order(ranked: Ranked) -> tuple[object, ...]:
    evidence, candidate = ranked.evidence, ranked.evidence.candidate
    marks = [-mark for mark in ranked.marks.values()]
    return marks, evidence.k, candidate.view, candidate.strategy, candidate.method


def _outdates(best: Evidence, previous: Evidence) -> bool:
    """Only a change in the data ends the previous segments, and never a change in the method."""
    start = best.problem.start
    if start is None or best.problem.task is Task.OUTCOME:
        return previous.relevance < STILL_GOOD * best.relevance
    then = np.bincount(best.labels[start.counterparts], minlength=best.k) / len(start.counterparts)
    has_new_group = (then < best.shares / 2).any()
    return (start.shrunk or bool(has_new_group)) and is_natural(best) and serves_the_purpose(best)
