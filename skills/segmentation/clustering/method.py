"""The method: strategies offer candidates, `choose` takes one, and the limits are applied to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.clustering.alternatives import Alternative, alternatives
from segmentry.skills.segmentation.clustering.assigner import ROOT, TOPICS, Step, with_density
from segmentry.skills.segmentation.clustering.classes import CLASSES
from segmentry.skills.segmentation.clustering.discriminant import explained
from segmentry.skills.segmentation.clustering.limits import deepen, within_limits
from segmentry.skills.segmentation.clustering.lineage import Lineage
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem
from segmentry.skills.segmentation.clustering.stability import DOUBTFUL, repeatability
from segmentry.skills.segmentation.clustering.strategies import STRATEGIES
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.words import joined

LOST = 0.2  # of one feature's variance
RELEVANT = 0.2  # natural groups outrank a purpose if they explain this much of the variance


@dataclass(frozen=True)
class Found:
    lineage: Lineage
    groups: dict[int, int]  # from part to segment, not yet numbered
    chosen: Candidate
    natural_groups: int  # that the data has, whether or not they became the segments
    notes: list[str]
    alternatives: list[Alternative]


def choose(candidates: Sequence[Candidate], problem: Problem) -> Candidate:
    """An outcome's cut; else groups that are there and serve the goal; else last time's borders;
    else a mixture or a cut.

    Groups that valleys part give way to a finer or natural mixture that explains all that they do.
    """
    clearest_cut = max((c.clarity for c in candidates if c.basis is Basis.CUT), default=0)
    parted = max(
        (c.division.k for c in candidates if c.basis is Basis.GROUPS and not c.mixture), default=0
    )
    mixtures = [
        c
        for c in candidates
        if c.mixture
        and c.relevance >= RELEVANT
        and (c.basis > Basis.LIKELY or c.division.k > parted)
    ]

    def rank(candidate: Candidate) -> int:
        if candidate.mixture:
            return candidate.basis if any(candidate is mixture for mixture in mixtures) else 0
        if candidate.basis is not Basis.GROUPS:
            return candidate.basis
        clear = candidate.clarity >= clearest_cut and candidate.relevance >= RELEVANT
        stands = clear or _settles(candidate, problem.goal)
        refined = any(_refines(mixture, candidate, problem) for mixture in mixtures)
        return candidate.basis if stands and not refined else 0

    return max(candidates, key=rank)


def _refines(mixture: Candidate, groups: Candidate, problem: Problem) -> bool:
    """Whether it loses nothing that these groups say of any feature, and comes out again."""
    own, other = mixture.division.labels, groups.division.labels
    lost = max(
        explained(values[: len(other), None], other) - explained(values[: len(own), None], own)
        for values in problem.cloud.points.T
    )
    refit = mixture.division.refit
    return (
        lost < LOST
        and refit is not None
        and repeatability(own, refit, problem.seed).mean() >= DOUBTFUL
    )


def _settles(candidate: Candidate, goal: Goal) -> bool:
    """Whether no other candidate could be better."""
    enough = max(goal.counts, default=MAX_K + 1) <= candidate.division.k
    relevant = candidate.basis is Basis.GROUPS and candidate.relevance >= RELEVANT
    return candidate.basis is Basis.OUTCOME or (relevant and (enough or candidate.conclusive))


def find_segments(problem: Problem) -> Found | None:
    """Return None only if the one algorithm allowed cannot divide the entities at all."""
    goal, candidates = problem.goal, list[Candidate]()
    for strategy in STRATEGIES:
        if not any(_settles(c, goal) for c in candidates if not c.mixture):
            offered = strategy(problem)
            candidates += (
                c for c in offered if not problem.coarser or c.division.k <= max(goal.counts)
            )
    if not candidates:
        return None
    chosen, lineage = choose(candidates, problem), Lineage(problem.cloud, problem.seed)
    division, notes = chosen.division, []
    if chosen.basis is Basis.OUTCOME:
        lineage.divide(ROOT, division)
        return Found(lineage, within_limits(problem, lineage), chosen, 0, [], [])
    if chosen.basis is Basis.GROUPS or chosen.mixture in (CLASSES, TOPICS):
        lineage.divide(ROOT, division)
    else:  # the segments of a cut get the valley test too
        families = problem.search.families(division.labels, problem.focus)
        sizes = Counter(families.tolist())
        telling = problem.coherent and not problem.repeat_an_answer(division.labels).any()
        lineage.divide(
            ROOT, replace(division, natural=[telling and sizes[n] == 1 for n in families])
        )
    if chosen.basis is Basis.BORDERS and not all(division.natural):
        notes.append("No valley fixes the borders, so the previous run's were kept and refitted.")
    flattened = chosen.basis is Basis.BORDERS and chosen.mixture in (
        "",
        TOPICS,
    )  # it has the pieces
    if not (flattened or goal.of("counts", "max_size")):
        notes += deepen(problem, lineage, chosen)
    joined_up = within_limits(problem, lineage)
    if problem.algorithms == ["dbscan"] and isinstance(first := lineage.steps[0], Step):
        lineage.steps[0] = with_density(first, problem.cloud)

    groups = [candidate for candidate in candidates if candidate.basis is Basis.GROUPS]
    notes += [
        f"Gaps also part {c.division.k} groups, by "
        f"{joined(list(dict.fromkeys(c.division.split_by)))}. They have little to do with the "
        "purpose; run without one to get them."
        for c in groups
        if c is not chosen and c.relevance < RELEVANT
    ]
    natural_groups = groups[0].division.k if groups else 0
    others = alternatives(problem, candidates, chosen)
    return Found(lineage, joined_up, chosen, natural_groups, notes, others)
