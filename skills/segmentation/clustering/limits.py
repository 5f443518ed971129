"""Bring any division to the number and the sizes of segments that were asked for."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.clustering.aimed import piece_of
from segmentry.skills.segmentation.clustering.assigner import Assigner
from segmentry.skills.segmentation.clustering.cuts import Cut, steadiest
from segmentry.skills.segmentation.clustering.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.clustering.identity import merged_before
from segmentry.skills.segmentation.clustering.lineage import Lineage
from segmentry.skills.segmentation.clustering.problem import OVERSIZED, Candidate, Problem
from segmentry.skills.words import percent

NEARLY_EVERYONE = 0.95  # a group this large is the population, less a few oddities
MAX_DEPTH = 2
LARGE = 1_000
UNEVEN = 1.3  # the largest piece of a cut, over an equal share
BY_REVIEWER = "a reviewer split it"


def divide(problem: Problem, lineage: Lineage, part: int, ks: list[int], reason: str) -> bool:
    if aimed := piece_of(problem, lineage.members[part], ks[0], reason):
        lineage.divide(part, aimed)
        return True
    points = problem.cloud.points[np.ix_(lineage.members[part], problem.focus)]
    ks = [k for k in ks if k <= len(np.unique(points, axis=0))]
    cut = steadiest(points, ks, problem.cutter, problem.seed) if len(points) > 3 else None
    if cut:
        lineage.divide(part, problem.division(cut, reason))
    return cut is not None


def _pieces(share: float, limit: float) -> int:
    return max(2, int(np.ceil(UNEVEN * share / limit)))


def deepen(problem: Problem, lineage: Lineage, chosen: Candidate) -> list[str]:
    """With no limits given, divide the segments that are too large to use. Say why any stays."""
    waiting, notes = list(lineage.members), []
    # Two halves of a large table are too few to act on, unless they are shown to hide nothing.
    coarse = len(waiting) == 2 and problem.entities >= LARGE and not problem.is_log
    coarse &= not (chosen.conclusive or problem.by_silhouette)
    coarse &= problem.earlier is None or len(problem.earlier.segments) > 2
    while waiting:
        part = waiting.pop(0)
        share, deep, before = lineage.share(part), lineage.parts[part].depth, len(lineage.parts)
        if share <= OVERSIZED:
            continue
        pieces = _pieces(share, OVERSIZED)
        if deep < MAX_DEPTH and (
            problem.has_purpose or (coarse and not deep) or share > NEARLY_EVERYONE
        ):
            divide(problem, lineage, part, [pieces, pieces + 1], "it was too large to act on")
        waiting += list(lineage.parts)[before:]
        if part in lineage.members:
            notes.append(
                f"One segment holds about {percent(share)} of the entities and stays whole: no "
                "valley divides it. --max-share cuts it regardless."
            )
    return notes


def within_limits(problem: Problem, lineage: Lineage) -> dict[int, int]:
    """Divide parts, then join them. Map each part to the first of those that it is joined with."""
    goal, (_, most) = problem.goal, problem.sizes
    counts, points = goal.counts, problem.cloud.points[:, problem.focus]
    while counts and len(lineage.members) < _nearest(counts, len(lineage.members)):
        spread = {n: len(own) * points[own].var(axis=0).sum() for n, own in lineage.members.items()}
        widest = sorted(spread, key=lambda part: -spread[part])
        if not any(divide(problem, lineage, part, [2], "a requested k") for part in widest):
            break
    _split_as_before(problem, lineage)
    while most and len(lineage.members) < MAX_K:
        shares = _shares(problem, lineage)
        if not any(
            divide(problem, lineage, part, [_pieces(share, most)], "it was over the size limit")
            for part, share in shares.items()
            if share > most
        ):
            break
    return _joined(problem, lineage)


def _nearest(counts: list[int], count: int) -> int:
    return min(counts, key=lambda k: (abs(k - count), -k))


def _shares(problem: Problem, lineage: Lineage) -> dict[int, float]:
    """A limit on size is checked on all the entities at hand, and not on the searched sample."""
    if not any(problem.sizes):
        return {part: lineage.share(part) for part in lineage.members}
    assigner = Assigner(
        space=problem.space, steps=lineage.steps, segments={n: n for n in lineage.members}
    )
    shares = assigner.assign(problem.held).part.value_counts(normalize=True)
    return {part: shares.get(part, 0) for part in lineage.members}


def _split_as_before(problem: Problem, lineage: Lineage) -> None:
    """Segments that a reviewer split apart, and that now lie in one part, are split again."""
    if problem.before is None:
        return
    was = problem.before.segment.to_numpy()
    pieces = {segment for wish in problem.goal.of("split") for segment in wish.numbers}
    for part, rows in list(lineage.members.items()):
        inside = [n for n in pieces if 2 * (was[rows] == n).sum() > (was == n).sum()]
        if len(inside) > 1 and problem.aim:
            divide(problem, lineage, part, [len(inside)], BY_REVIEWER)
        elif len(inside) > 1:
            points, own = (
                problem.cloud.points[np.ix_(rows, problem.focus)],
                np.isin(was[rows], inside),
            )
            centres = centres_of(points[own], renumbered(was[rows][own]))
            cut = Cut(renumbered(cdist(points, centres).argmin(axis=1)), "graded")
            lineage.divide(part, problem.division(cut, BY_REVIEWER))


def _joined(problem: Problem, lineage: Lineage) -> dict[int, int]:
    """Repeat a reviewer's merges, and join what the limits call for, by Ward's rule."""
    goal, shares = problem.goal, _shares(problem, lineage)
    holding = {w.wants for w in goal.of("counts", "min_size", "max_size") if goal.holds(w)}
    least = problem.sizes[0] or 0 if "min_size" in holding else 0
    most = problem.sizes[1] or 1 if "max_size" in holding else 1
    counts = goal.counts if "counts" in holding else list(range(2, 4 * MAX_K))
    points = problem.cloud.points[:, problem.cloud.columns(lineage.features)]
    earlier = {} if problem.before is None else merged_before(lineage.labels, problem.before)
    groups = [[part] for part in lineage.members]

    def share(*members: list[int]) -> float:
        return sum(shares[part] for group in members for part in group)

    def together(a: list[int], b: list[int]) -> bool:
        return not {earlier[n] for n in a if n in earlier}.isdisjoint(earlier.get(n) for n in b)

    def cost(pair: tuple[list[int], list[int]]) -> tuple[bool, bool, float]:
        a, b = (points[np.concatenate([lineage.members[n] for n in group])] for group in pair)
        ward = ((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum() / (1 / len(a) + 1 / len(b))
        return share(*pair) > most, not together(*pair), ward

    while len(groups) > counts[0]:
        pairs = list(combinations(groups, 2))
        wanted = [pair for pair in pairs if min(map(share, pair)) < least]
        if goal.of("merge", "split"):
            wanted += [pair for pair in pairs if together(*pair)]
        wanted = [pair for pair in wanted if share(*pair) <= most]
        if not wanted and len(groups) in counts:
            break
        a, b = min(wanted or pairs, key=cost)
        a += b
        groups.remove(b)
    return {part: group[0] for group in groups for part in group}
