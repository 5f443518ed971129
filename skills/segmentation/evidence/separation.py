"""Which groups do valleys part? Merge the nearest pair that has none, until every pair has one."""

from itertools import combinations

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from segmentry.skills.reading.meaning.surveys import LONGEST_SCALE
from segmentry.skills.segmentation.evidence.stability import jaccard
from segmentry.skills.segmentation.evidence.valley_test import (
    DEPTH,
    NO_VALLEY,
    Valley,
    straight_valley,
    valley_between,
)
from segmentry.skills.segmentation.features.statistics import LIFE_CYCLE
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.discriminant import renumbered
from segmentry.skills.segmentation.problem import Problem

CALENDAR_DEPTH = 0.4  # seasons put shallow valleys in every log's first and last dates
SPELLED_OUT = 0.6  # one exact value of a feature marks this much more of one side than the other
SAME = 0.95  # the Jaccard index of a group with those who gave one answer
FEW_FEATURES = 3  # in no more than these, neighbours can trace a curved group


def parted_by_valleys(problem: Problem, model: SegmentModel, labels: np.ndarray) -> np.ndarray:
    """For each label, whether valleys part it from all the others. This is the usual test."""
    matrix = problem.matrix
    own = matrix.columns(model.features)
    spaces = [*matrix.views.values(), own if len(own) else matrix.searched]
    curved = len(matrix.names) <= FEW_FEATURES
    merged, _ = merge(problem, np.arange(len(labels)), labels, spaces, curved)
    return jaccard(labels, merged).max(axis=1) == 1


def repeat_an_answer(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Which groups of a survey are just those who gave one answer, or all who did not.

    That is no discovery.
    """
    repeats = np.zeros(labels.max() + 1, dtype=bool)
    for block in problem.blocks if problem.is_survey else ():
        for given in block.counts(problem.matrix.table).T if block.worded else ():
            repeats |= jaccard(labels, (given > 0).astype(int)).max(axis=1) >= SAME
    return repeats


def on_calendar(problem: Problem) -> np.ndarray:
    matrix = problem.matrix
    return np.isin(np.arange(len(matrix.names)), matrix.views.get(LIFE_CYCLE, []))


def merge(
    problem: Problem, rows: np.ndarray, labels: np.ndarray, spaces: list[np.ndarray], curved: bool
) -> tuple[np.ndarray, float]:
    """A valley in any of `spaces` counts. Also return the p-value of the least certain one."""
    points = problem.matrix.jittered[np.ix_(rows, spaces[-1])]
    groups = {int(n): np.flatnonzero(labels == n) for n in np.unique(labels)}
    centres = {n: points[members].mean(axis=0) for n, members in groups.items()}

    def distance(a: int, b: int) -> float:
        return float(((centres[a] - centres[b]) ** 2).sum())

    untested = {pair: distance(*pair) for pair in combinations(groups, 2)}
    parted: dict[tuple[int, int], float] = {}
    known = problem.cached(_known_valleys, curved, *map(tuple, spaces))
    while untested:
        a, b = pair = min(untested, key=untested.__getitem__)
        del untested[pair]
        one, other = rows[groups[a]], rows[groups[b]]
        if (pair_of_groups := (one.tobytes(), other.tobytes())) not in known:
            known[pair_of_groups] = _valley(problem, one, other, spaces, curved)
        if (valley := known[pair_of_groups]).is_real:
            parted[pair] = valley.p
            continue
        merged, members = max(groups) + 1, np.sort(np.r_[groups.pop(a), groups.pop(b)])
        centres[merged] = points[members].mean(axis=0)
        untested = {key: gap for key, gap in untested.items() if a not in key and b not in key}
        untested |= {(n, merged): distance(n, merged) for n in groups}
        groups[merged] = members
    labels = np.empty(len(rows), dtype=int)
    for label, members in groups.items():
        labels[members] = label
    standing = [p for (a, b), p in parted.items() if a in groups and b in groups]
    return renumbered(labels), max(standing, default=1)


def _known_valleys(_: Problem, *_test: object) -> dict[tuple[bytes, bytes], Valley]:
    """By the rows of their two groups. Most proposals end in the same few groups."""
    return {}


def _valley(
    problem: Problem, a: np.ndarray, b: np.ndarray, spaces: list[np.ndarray], curved: bool
) -> Valley:
    if min(len(a), len(b)) < problem.smallest:
        return NO_VALLEY
    matrix = problem.matrix
    one, other = matrix.jittered[a], matrix.jittered[b]
    apart = (one.mean(axis=0) - other.mean(axis=0)) ** 2
    for columns in spaces:
        dated = (apart * problem.cached(on_calendar))[columns].sum() > apart[columns].sum() / 2
        depth, weight = CALENDAR_DEPTH if dated else DEPTH, problem.weight
        if matrix.reference is None or curved:
            valley = valley_between(one[:, columns], other[:, columns], curved, depth, None, weight)
        else:  # a quick look, since the whole test follows, against the reference
            valley = straight_valley(one[:, columns], other[:, columns], depth, weight)
        if not valley.is_real:
            continue
        # A split that only repeats a yes/no column, or "bought once", is no discovery.
        spelled = _spells_out(*(matrix.unscaled[np.ix_(rows, columns)] for rows in (a, b)))
        scales = problem.cached(_short_scales)[columns]
        if len(matrix.names) > FEW_FEATURES and scales.any():
            spelled |= scales & _parts_alone(matrix.unscaled[:, columns], a, b)
        if matrix.reference is None and not spelled.any():
            return valley
        if len(rest := columns[~spelled]):
            reference = matrix.reference
            if reference is not None:  # those of it that lie among these two groups
                nearest = problem.cached(_nearest_to_reference, tuple(columns))
                reference = reference[np.ix_(np.isin(nearest, np.r_[a, b], kind="table"), rest)]
            valley = valley_between(one[:, rest], other[:, rest], curved, depth, reference, weight)
            if valley.is_real:
                return valley
    return NO_VALLEY


def _nearest_to_reference(problem: Problem, columns: tuple[int, ...]) -> np.ndarray:
    """For each simulated entity, the nearest real one."""
    simulated, real = np.asarray(problem.matrix.reference), problem.matrix.jittered
    return np.asarray(pairwise_distances_argmin(simulated[:, columns], real[:, columns]))


def _short_scales(problem: Problem) -> np.ndarray:
    """Their codes need not be evenly spaced, so a gap between two of them is no valley."""
    return np.array([len(np.unique(own)) <= LONGEST_SCALE for own in problem.matrix.unscaled.T])


def _parts_alone(values: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each feature, whether it parts the groups and no other does."""
    one, other = (
        np.quantile(np.nan_to_num(values[rows]), [1 - SAME, SAME], axis=0) for rows in (a, b)
    )
    parting = (one[1] < other[0]) | (other[1] < one[0])
    return parting & (parting.sum() == 1)


def _spells_out(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each feature, whether one exact value marks most of one group and little of the other."""
    a, b = np.nan_to_num(a, nan=np.inf), np.nan_to_num(b, nan=np.inf)
    spelled = np.zeros(a.shape[1], dtype=bool)
    for own, other in ((a, b), (b, a)):
        value = np.sort(own, axis=0)[len(own) // 2]
        spelled |= ((own == value).mean(axis=0) - (other == value).mean(axis=0)) >= SPELLED_OUT
    return spelled
