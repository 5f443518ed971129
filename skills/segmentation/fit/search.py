"""The method: strategies propose, the evidence is weighed, one is selected, and limits apply.

All of that is done for the sample, and again for each of its halves. How far the three results
agree is the segments' stability.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import config_context

from segmentry.skills.segmentation.evidence.evidence import Evidence, fitted, weigh
from segmentry.skills.segmentation.evidence.select import Ranked, select
from segmentry.skills.segmentation.evidence.stability import Halves, jaccard, refitted_stability
from segmentry.skills.segmentation.fit.limits import deepen, divide_as_before, within_limits
from segmentry.skills.segmentation.fit.lineage import Lineage
from segmentry.skills.segmentation.models.base import ROOT
from segmentry.skills.segmentation.models.discriminant import renumbered
from segmentry.skills.segmentation.problem import Problem, Task
from segmentry.skills.segmentation.strategies.table import candidates_for


@dataclass(frozen=True)
class Shaped:
    """A candidate, once the limits are applied to it."""

    lineage: Lineage
    groups: dict[int, int]  # from part to segment, not yet numbered
    notes: list[str]

    @property
    def labels(self) -> np.ndarray:
        return renumbered(np.vectorize(self.groups.get)(self.lineage.labels))


@dataclass(frozen=True)
class Found:
    shaped: Shaped
    ranked: list[Ranked]  # the chosen one first
    strategies: dict[str, str]  # how each fared, or why it declined


@config_context(skip_parameter_validation=True, assume_finite=True)  # of hundreds of small fits
def find_segments(
    problem: Problem, half_of: Callable[[np.ndarray], Problem], preferred: str = ""
) -> Found | None:
    """`half_of` poses the problem anew for some rows. None, if nothing divides the entities."""
    halves = Halves.drawn(len(problem.sample), problem.seed)
    candidates, declined = candidates_for(problem)
    pool, *half_pools = weigh(candidates, [problem, *map(half_of, halves)], halves)
    if not (ranked := select(pool, preferred)):
        return None
    best = ranked[0].evidence
    shaped = _shaped(best, best, best.separated.tolist())
    labels = shaped.labels
    again = [
        _shaped(_choice(own, best, preferred), best).labels if own else None for own in half_pools
    ]
    stability = halves.stability(labels, again)
    if (
        best.candidate.continued
    ):  # the halves start afresh, so this is the first measure of it that there is
        best.segment_stability = np.bincount(best.labels, stability[labels]) / np.bincount(
            best.labels
        )
    if best.candidate.k is not None:
        # Of many cuts, some agree on these halves by luck. So the winner must do so on others too.

        def refit(rows: np.ndarray) -> np.ndarray | None:
            evidence = fitted(problem.of(rows), best.candidate)
            return _shaped(evidence, best).labels if evidence else None

        of_three_splits = (stability + 2 * refitted_stability(labels, refit, problem.seed)) / 3
        stability = np.minimum(stability, of_three_splits)
    of_part = dict(zip(shaped.lineage.labels.tolist(), stability[labels], strict=True))
    shaped.lineage.measured(of_part)
    fared = {candidate.strategy: "It found nothing." for candidate in candidates} | {
        each.evidence.candidate.strategy: f"Its best candidate ranks {place} of {len(ranked)}."
        for place, each in reversed(list(enumerate(ranked, 1)))
    }
    return Found(shaped, ranked, {name: own for name, own in fared.items() if name} | declined)


def _choice(pool: list[Evidence], chosen: Evidence, preferred: str) -> Evidence:
    """What a half would take. If the previous segments were kept, the nearest that it has."""
    if not chosen.candidate.continued:
        return select(pool, preferred)[0].evidence
    return max(pool, key=lambda each: jaccard(chosen.labels, each.labels).max(axis=1).mean())


def _shaped(evidence: Evidence, chosen: Evidence, natural: Sequence[bool] = ()) -> Shaped:
    """A half's candidate is divided further on the same grounds as the one that was `chosen`."""
    problem, lineage, notes = evidence.problem, Lineage(evidence.problem), []
    lineage.divide(ROOT, evidence.division, natural)
    if chosen.candidate.continued and problem.start and problem.before is not None:
        parts = set(problem.before.part.tolist()) - set(problem.start.model.parts)
        divide_as_before(lineage, "part", parts, "the previous run divided it")
    elif not (problem.task is Task.OUTCOME or problem.goal.of("counts", "max_size")):
        notes = deepen(lineage, chosen)
    return Shaped(lineage, within_limits(lineage), notes)
