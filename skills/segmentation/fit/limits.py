"""Bring any division to the number and the sizes of segments that were asked for."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.evidence.evidence import Evidence, fitted
from segmentry.skills.segmentation.evidence.separation import FEW_FEATURES
from segmentry.skills.segmentation.features.statistics import ALL
from segmentry.skills.segmentation.features.weighting import shares_of
from segmentry.skills.segmentation.fit.lineage import Lineage
from segmentry.skills.segmentation.models.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.models.gaussians import Whitened
from segmentry.skills.segmentation.models.prototypes import fit_prototypes
from segmentry.skills.segmentation.problem import (
    LARGE,
    OVERSIZED,
    POOL_ROWS,
    Candidate,
    Division,
    Problem,
    Task,
)
from segmentry.skills.segmentation.runs.identity import merged_before
from segmentry.skills.segmentation.strategies import cuts, outcome
from segmentry.skills.words import percent

NEARLY_EVERYONE = 0.95  # a group this large is the population, less a few oddities
UNEVEN = 1.3  # the largest piece of a cut, over an equal share
BY_REVIEWER = "a reviewer split it"


def pieces_of(k: int) -> Candidate:
    """A way to cut some of the entities in k: by the outcome, if that varies among them."""

    def fit(own: Problem) -> Division | None:
        rules = outcome.tree(own, k, k, OVERSIZED / k) if own.target else None
        return rules if rules and len(rules.model.parts) == k else cuts.cut(own, k)

    return Candidate("pieces", fit, k)


def divide(lineage: Lineage, part: int, k: int, reason: str) -> bool:
    problem = lineage.problem.of(lineage.members(part))
    found = fitted(problem, pieces_of(k)) if len(problem.rows) > 3 else None
    if found and found.k == k:
        lineage.divide(part, replace(found.division, reason=reason))
    return part not in lineage.leaves


def _pieces(share: float, limit: float) -> int:
    return max(2, int(np.ceil(UNEVEN * share / limit)))


def deepen(lineage: Lineage, chosen: Evidence) -> list[str]:
    """With no limits given, divide the segments that are too large to use. Say why any stays."""
    problem = lineage.problem
    two_halves = len(lineage.leaves) == chosen.k == 2 and (
        _repeat_a_column(chosen) or chosen.problem.cached(_hide_more, chosen)
    )
    for depth in range(2):
        for part in [part for part in lineage.leaves if lineage.parts[part].depth == depth]:
            share = lineage.share(part)
            eager = problem.has_purpose or (two_halves and not depth)
            if share > (OVERSIZED if eager else NEARLY_EVERYONE):
                divide(lineage, part, _pieces(share, OVERSIZED), "it was too large to act on")
    return [
        f"One segment holds about {percent(share)} of the entities and stays whole: no valley "
        "divides it. --max-share cuts it regardless."
        for share in map(lineage.share, lineage.leaves)
        if share > OVERSIZED
    ]


def _repeat_a_column(chosen: Evidence) -> bool:
    """Whether they are those with and without one thing, which is too little to act on."""
    problem, views = chosen.problem, {*chosen.division.split_by} - {ALL}
    names = [problem.sample.names[n] for view in views for n in problem.sample.views.get(view, ())]
    if problem.task is not Task.ACT or problem.goal.picked or not names:
        return False
    alike = (problem.sample.table[names] == 0).eq(chosen.labels == 0, axis=0).mean()
    return bool(np.maximum(alike, 1 - alike).max() >= NEARLY_EVERYONE)


def _hide_more(problem: Problem, chosen: Evidence) -> bool:
    """Whether the larger part of a large, wide table is clearly more than one Gaussian."""
    wide = problem.task is Task.EXPLORE and len(problem.focus) > FEW_FEATURES
    if not wide or problem.entities < LARGE or problem.is_survey:
        return False
    rows = np.flatnonzero(chosen.labels == chosen.shares.argmax())[:POOL_ROWS]
    columns = problem.sample.columns(chosen.division.model.features)
    points = Whitened(problem.sample.of(rows), columns if len(columns) else problem.focus).points
    points = points[:, -4:]
    one, two = (GaussianMixture(k, random_state=0).fit(points).bic(points) for k in (1, 2))
    return bool(one - two > 0.1 * len(points))  # with less, it is one lopsided Gaussian


def within_limits(lineage: Lineage) -> dict[int, int]:
    """Divide parts, then join them. Map each part to the first of those that it is joined with."""
    problem = lineage.problem
    counts, points = problem.goal.counts, problem.sample.points[:, problem.focus]

    def spread(part: int) -> float:
        return float(len(own := lineage.members(part)) * points[own].var(axis=0).sum())

    while counts and len(lineage.leaves) < _nearest(counts, len(lineage.leaves)):
        widest = sorted(lineage.leaves, key=spread, reverse=True)
        if not any(divide(lineage, part, 2, "a requested k") for part in widest):
            break
    split = {segment for wish in problem.goal.of("split") for segment in wish.numbers}
    divide_as_before(lineage, "segment", split, BY_REVIEWER)
    while (most := problem.size_limits[1]) and len(lineage.leaves) < MAX_K:
        if not any(
            divide(lineage, part, _pieces(share, most), "it was over the size limit")
            for part, share in _shares(lineage).items()
            if share > most
        ):
            break
    return _joined(lineage)


def _nearest(counts: list[int], count: int) -> int:
    return min(counts, key=lambda k: (abs(k - count), -k))


def _shares(lineage: Lineage) -> dict[int, float]:
    """A limit on size is checked on all the entities at hand, and not on the searched sample."""
    problem = lineage.problem
    if problem.whole or not any(problem.size_limits):
        return {part: lineage.share(part) for part in lineage.leaves}
    preprocessor, leaves = problem.sample.preprocessor, {n: n for n in lineage.leaves}
    assigner = Assigner(preprocessor=preprocessor, steps=lineage.steps, segments=leaves)
    parts = assigner.assign(problem.held).part.to_numpy()
    shares = shares_of(parts, problem.weights_of(problem.held))
    return {part: shares.get(part, 0) for part in lineage.leaves}


def divide_as_before(lineage: Lineage, level: str, pieces: set[int], reason: str) -> None:
    """Some of the previous run's parts or segments, where several now lie in one part."""
    problem = lineage.problem
    if problem.before is None:
        return
    was = problem.before[level].to_numpy()
    for part in list(lineage.leaves):
        rows = lineage.members(part)
        inside = [n for n in pieces if 2 * (was[rows] == n).sum() > (was[problem.rows] == n).sum()]
        if len(inside) > 1 and problem.target:
            divide(lineage, part, len(inside), reason)
        elif len(inside) > 1:
            matrix, own = problem.sample.of(rows), np.isin(was[rows], inside)
            points = matrix.points[:, problem.focus]
            centres = centres_of(points[own], renumbered(was[rows][own]))
            labels = renumbered(cdist(points, centres).argmin(axis=1))
            if labels.any():
                model = fit_prototypes(matrix, problem.focus, labels)
                lineage.divide(part, Division(model, problem.cutter, reason))


def _joined(lineage: Lineage) -> dict[int, int]:
    """Repeat a reviewer's merges, and join what the limits call for, by Ward's rule."""
    problem, shares = lineage.problem, _shares(lineage)
    goal, sample, before = problem.goal, problem.sample, problem.before
    holding = {w.wants for w in goal.of("counts", "min_size", "max_size") if goal.holds(w)}
    least = problem.size_limits[0] or 0 if "min_size" in holding else 0
    most = problem.size_limits[1] or 1 if "max_size" in holding else 1
    counts = goal.counts if "counts" in holding else list(range(2, 4 * MAX_K))
    used = sample.columns(dict.fromkeys(name for step in lineage.steps for name in step.features))
    points = sample.points[:, used if len(used) else sample.searched]
    earlier = {} if before is None else merged_before(lineage.labels, before)
    members = {part: lineage.members(part) for part in lineage.leaves}
    groups = [[part] for part in lineage.leaves]

    def share(*own: list[int]) -> float:
        return sum(shares[part] for group in own for part in group)

    def together(a: list[int], b: list[int]) -> bool:
        return not {earlier[n] for n in a if n in earlier}.isdisjoint(earlier.get(n) for n in b)

    def cost(pair: tuple[list[int], list[int]]) -> tuple[bool, bool, float]:
        a, b = (points[np.concatenate([members[n] for n in group])] for group in pair)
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
