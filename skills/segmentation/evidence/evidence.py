"""Fit every candidate to a sample and to its two halves, and measure them all alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from sklearn.metrics import pairwise_distances, silhouette_score

from segmentry.skills.segmentation.evidence.separation import parted_by_valleys, repeat_an_answer
from segmentry.skills.segmentation.evidence.stability import (
    Halves,
    adjusted_rand,
    mutual_information,
)
from segmentry.skills.segmentation.models.discriminant import explained, renumbered
from segmentry.skills.segmentation.problem import HANDFUL, POOL_ROWS, Candidate, Division, Problem


@dataclass(eq=False)
class Evidence:
    """One candidate, as it came out on one sample. What is costly is measured when it is asked."""

    problem: Problem
    candidate: Candidate
    division: Division
    labels: np.ndarray  # of the whole sample, also where only a half was fitted to
    # How far the fits to the sample and to its halves agree: by segment; as an adjusted Rand
    # index; and in nats, which counts finer segments for more.
    segment_stability: np.ndarray = field(default_factory=lambda: np.zeros(1))
    repeatability: float = 0
    information: float = 0
    agreement: float = 0  # with the other methods, as a share of the most that any candidate has
    whole: "Evidence | None" = None  # for a half: the same candidate, fitted to the whole sample

    @property
    def k(self) -> int:
        return len(self.shares)

    @cached_property
    def shares(self) -> np.ndarray:
        weights = self.problem.sample_weight
        return np.asarray(np.bincount(self.labels, weights) / weights.sum())

    @property
    def stability(self) -> float:
        return float(self.segment_stability.mean())

    @cached_property
    def separated(self) -> np.ndarray:
        """For each segment, whether a gap parts it from all the others."""
        problem, labels = self.problem, self.labels[self.problem.rows]
        if self.division.natural:
            return np.full(self.k, True)
        test = self.candidate.separated or parted_by_valleys
        telling = problem.coherent & ~repeat_an_answer(problem, labels)
        return np.asarray(telling & test(problem, self.division.model, labels))

    @property
    def separation(self) -> float:
        """The share of the entities that are in such segments. A half is too few to tell."""
        # Of fifty topics, it may have a few more or fewer.
        if self.whole and abs(self.whole.k - self.k) <= self.whole.k // HANDFUL:
            return self.whole.separation
        return float(self.shares[self.separated].sum())

    @cached_property
    def relevance(self) -> float:
        """The share of the variance in what was asked about that lies between the segments."""
        return explained(self.problem.places, self.labels)

    @cached_property
    def silhouette(self) -> float:
        distances = self.problem.cached(_distances)
        return silhouette(distances, self.labels[: len(distances)])


def _distances(problem: Problem) -> np.ndarray:
    return distances_of(problem.sample.points[:, problem.focus])


def distances_of(points: np.ndarray) -> np.ndarray:
    """Among the first of them, since there are so many pairs."""
    return np.asarray(pairwise_distances(points[: 3 * POOL_ROWS // 4]))


def silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    if not 1 < len(np.unique(labels)) < len(labels):
        return 0
    return float(silhouette_score(distances, labels, metric="precomputed"))


def fitted(problem: Problem, candidate: Candidate) -> Evidence | None:
    """A part that gets no member is dropped. None, unless two parts are left."""
    division = candidate.fit(problem.representative if candidate.k else problem)
    while division:
        model = division.model
        labels = model.predict(problem.sample)
        found = len(np.unique(labels[problem.rows]))
        if found == len(model.parts) > 1:
            return Evidence(problem, candidate, division, labels)
        if found < 2:
            break
        smaller = model.refit(problem.matrix, renumbered(labels[problem.rows]))
        shrunk = len(smaller.parts) < len(model.parts)
        division = replace(division, model=smaller, split_by=()) if shrunk else None
    return None


def weigh(
    candidates: Sequence[Candidate], problems: Sequence[Problem], halves: Halves
) -> list[list[Evidence]]:
    """`problems` are the whole and its two halves. Return each one's candidates."""
    pools: list[list[Evidence]] = [[] for _ in problems]
    for candidate in candidates:
        fits = _fits(candidate, problems)
        _compare(fits, halves)
        for pool, evidence in zip(pools, fits, strict=True):
            pool += filter(None, [evidence])
    for pool in pools:
        _agree([evidence for evidence in pool if not evidence.candidate.continued])
    # The agreement on one sample is noisy, so the whole takes the mean of all three. The halves
    # must then choose about as steadily, and so each goes half of the way to that.
    for whole in pools[0]:
        own = [e for pool in pools[1:] for e in pool if e.whole is whole]
        whole.agreement = (whole.agreement + sum(e.agreement for e in own)) / 3
        for half in own:
            half.agreement = (half.agreement + whole.agreement) / 2
    return pools


def _fits(candidate: Candidate, problems: Sequence[Problem]) -> list[Evidence | None]:
    fits = [whole := fitted(problems[0], candidate)]
    # A half starts afresh: it shows whether anyone would find the previous segments again.
    if whole is None or candidate.continued:
        return [whole, None, None]
    for half in problems[1:]:
        own = fitted(half, candidate)
        # It must not miss a group for its size alone. Counted twice from the start, it would also
        # find groups that are not there.
        if candidate.weighs and (own.k if own else 0) < whole.k:
            own = fitted(half.cached(_counted_twice), candidate) or own
        fits.append(own)
    return fits


def _counted_twice(half: Problem) -> Problem:
    return replace(half, weight=2)


def _compare(fits: list[Evidence | None], halves: Halves) -> None:
    """A fit that found nothing agrees with none."""
    labels = [evidence.labels if evidence else None for evidence in fits]
    nothing = np.zeros(len(halves.in_first), dtype=int)
    whole, first, second = (nothing if own is None else own for own in labels)
    pairs = [(a, b) for a, b in halves.pairs(whole, first, second) if a.any() and b.any()]
    for evidence in filter(None, fits):
        evidence.whole = fits[0] if evidence.problem.whole else None
        evidence.repeatability = max(0, sum(adjusted_rand(*pair) for pair in pairs) / 3)
        evidence.information = sum(mutual_information(*pair) for pair in pairs) / 3
        evidence.segment_stability = halves.stability(whole, labels[1:]) * whole.any()


def _agree(pool: list[Evidence]) -> None:
    """The mean adjusted Rand index with the other methods at the same k, times that with all of
    their candidates, where the repeatable ones count for more."""
    likeness = np.zeros((len(pool), len(pool)))
    methods, ks = np.array([e.candidate.method for e in pool]), np.array([e.k for e in pool])
    witnesses = methods[:, None] != methods
    if len(set(methods)) == 1:  # the one algorithm allowed has only its other numbers of segments
        witnesses = ~np.eye(len(pool), dtype=bool)
    for a, b in np.argwhere(np.triu(witnesses)):
        pair = pool[a].labels[:POOL_ROWS], pool[b].labels[:POOL_ROWS]
        likeness[a, b] = likeness[b, a] = max(adjusted_rand(*pair), 0)

    def mean(weights: np.ndarray) -> np.ndarray:
        return np.asarray((likeness * weights).sum(axis=1) / weights.sum(axis=1).clip(1e-9))

    agreement = mean(witnesses * np.array([evidence.repeatability for evidence in pool]))
    if (same_k := witnesses & (ks[:, None] == ks)).any():
        agreement *= mean(same_k)
    for evidence, own in zip(pool, agreement, strict=True):
        evidence.agreement = float(own / max(agreement.max(), 1e-9))
