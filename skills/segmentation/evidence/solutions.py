"""The best few ways to divide the entities, as a result lists them."""

from collections.abc import Sequence

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import Structure
from segmentry.skills.segmentation.evidence.select import Ranked, is_found, is_natural
from segmentry.skills.segmentation.evidence.stability import adjusted_rand
from segmentry.skills.segmentation.evidence.verdict import Part
from segmentry.skills.segmentation.problem import HANDFUL

ALIKE = 0.8  # with a higher adjusted Rand index, two solutions are the same to a reader


class Solution(Frozen):
    n_segments: int
    view: str
    strategy: str
    algorithm: str
    structure: Structure
    stability: float
    separation: float
    agreement: float
    relevance: float
    shares: list[float]  # of its segments, in the order of their numbers
    why: str
    lineage: dict[int, Part] = {}  # noqa: RUF012
    candidate: str = ""  # its key


class Alternative(Frozen):
    """What one view shows by itself."""

    view: str
    groups: int | None  # that were found in this view alone; None where it could only be cut
    natural: bool
    chosen: bool  # the segments follow this view


def runners_up(ranked: Sequence[Ranked]) -> list[Ranked]:
    """The best of the losers that differ from each better one: first in view, then in size."""
    kept = list(ranked[:1])

    def views(each: Ranked) -> list[str]:
        return each.evidence.problem.views_of(each.evidence.division.model)

    for other_view, most in ((True, HANDFUL - 1), (False, HANDFUL)):
        for each in ranked[1:]:
            rivals = [better.evidence for better in kept if views(better) == views(each)]
            differs = not rivals if other_view else all(e.k != each.evidence.k for e in rivals)
            likeness = max(adjusted_rand(each.evidence.labels, b.evidence.labels) for b in kept)
            if differs and likeness < ALIKE and len(kept) < most:
                kept.append(each)
    return [each for each in ranked[1:] if any(each is own for own in kept)]


def alternatives(ranked: Sequence[Ranked]) -> list[Alternative]:
    """Views with natural groups, then those with likely ones, then those that can only be cut."""
    best = ranked[0].evidence
    problem, found = best.problem, dict[str, tuple[bool, int]]()
    for evidence in (each.evidence for each in ranked if is_found(each.evidence)):
        own = is_natural(evidence), evidence.k
        found[evidence.candidate.view] = max(own, found.get(evidence.candidate.view, own))
    usual = [view for view, own in problem.sample.views.items() if {*own} & {*problem.focus}]
    views = list(dict.fromkeys([*problem.views, *filter(None, found)]))
    views.sort(key=lambda view: (found.get(view, (False, 0)), view in usual), reverse=True)
    followed = {*best.division.split_by} or {*problem.views_of(best.division.model)}
    return [
        Alternative(view=view, groups=k or None, natural=natural, chosen={view} == followed)
        for view in views[:HANDFUL]
        for natural, k in [found.get(view, (False, 0))]
        if len(views) > 1
    ]
