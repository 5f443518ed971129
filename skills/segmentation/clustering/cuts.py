"""Cut points that have no valleys: where the cut is clearest, or where it is steadiest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.clustering.algorithms import (
    MAX_K,
    METHODS,
    Method,
    Proposer,
    absorb_noise,
)
from segmentry.skills.segmentation.clustering.discriminant import centres_of
from segmentry.skills.segmentation.clustering.stability import STABLE, bootstrap_jaccard

JUDGED_ROWS = 1_500  # silhouettes are quadratic in these
HANDFUL = 5  # the number of segments that a team can act on, where the data suggests none
BELL_GAIN = 0.1  # in BIC for each entity: less is a lopsided bell, not two
BELL_ENTITIES = 200  # in fewer, two overlapping bells pass for one
USEFUL_SHARE = 0.02


@dataclass(frozen=True)
class Cut:
    labels: np.ndarray
    method: Method
    clarity: float = 0

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


class Judge:
    """Proposes and scores partitions of the first `JUDGED_ROWS` points."""

    def __init__(self, points: np.ndarray, algorithms: Sequence[Algorithm], seed: int) -> None:
        self.points, self.algorithms, self.seed = points[:JUDGED_ROWS], algorithms, seed
        self.proposer = Proposer(self.points, seed)
        self._proposals: dict[tuple[Method, int], np.ndarray] = {}

    @cached_property
    def _distances(self) -> np.ndarray:
        return pairwise_distances(self.points)

    def proposal(self, method: Method, k: int) -> np.ndarray:
        if (method, k) not in self._proposals:
            self._proposals[method, k] = absorb_noise(self.points, self.proposer.propose(method, k))
        return self._proposals[method, k]

    def silhouette(self, labels: np.ndarray) -> float:
        """As scikit-learn's, from one product with the distances, which every partition shares."""
        labels = np.unique(labels[:JUDGED_ROWS], return_inverse=True)[1]
        sizes, rows = np.bincount(labels), np.arange(len(labels))
        if len(sizes) < 2:
            return 0
        sums = self._distances @ np.eye(len(sizes))[labels]
        own = sums[rows, labels] / (sizes[labels] - 1).clip(1)
        sums[rows, labels] = np.inf
        other = (sums / sizes).min(axis=1)
        widths = (other - own) / np.maximum(own, other).clip(1e-300)
        return float(np.where(sizes[labels] > 1, widths, 0).mean())

    def curve(self, ks: Sequence[int]) -> dict[int, float]:
        """The silhouette of the first algorithm's proposal at each k."""
        proposals = (self.proposal(self.algorithms[0], k) for k in ks)
        return {int(p.max()) + 1: round(self.silhouette(p), 4) for p in proposals if p.max() > 0}

    def clarity(self, labels: np.ndarray, agreement: float = 1) -> float:
        """High where few neighbours are parted, clusters are compact, and algorithms agree.

        The silhouette alone favours two clusters, and the graph's modularity alone many.
        """
        labels = labels[:JUDGED_ROWS]
        together = (labels[self.proposer.neighbours[1]] == labels[:, None]).mean()
        modularity = together - ((np.bincount(labels) / len(labels)) ** 2).sum()
        return float(max(modularity, 0) * max(self.silhouette(labels), 0) ** 0.5 * agreement)

    def clearest(self, ks: Sequence[int], exact: bool = False) -> Cut | None:
        """The clearest proposal of any algorithm; with `exact`, only one that has its k."""
        cuts = []
        for k in ks:
            proposals = {method: self.proposal(method, k) for method in self._methods(k)}
            for method, labels in proposals.items():
                if labels.max() == 0 or (exact and labels.max() + 1 != k):
                    continue
                rivals = [adjusted_rand(labels, p) for m, p in proposals.items() if m != method]
                cuts.append(
                    Cut(labels, method, self.clarity(labels, float(np.mean(rivals or [1]))))
                )
        return max(cuts, key=lambda cut: round(cut.clarity, 6), default=None)

    def _methods(self, k: int) -> list[Method]:
        # DBSCAN takes no k, and fuzzy c-means nearly repeats k-means: neither is a fair witness.
        witnesses = [a for a in self.algorithms if a not in ("dbscan", "fuzzy_cmeans")]
        methods: list[Method] = list(witnesses or self.algorithms)
        graph: list[Method] = ["along_graph"] if "hierarchical" in methods and k <= MAX_K else []
        return methods + graph


def steadiest(
    points: np.ndarray,
    ks: Sequence[int],
    algorithm: Algorithm,
    seed: int,
    min_share: float | None = None,
    max_share: float = 1,
) -> Cut | None:
    """The cut nearest a handful whose segments are all stable and of useful size.

    Taking the first that is good enough, not the best, keeps k from changing with the sample.
    """
    method: Method = "graded" if algorithm == "kmeans" else algorithm
    proposer = Proposer(points, seed)
    ranked: list[tuple[bool, float, int, Cut]] = []
    for k in sorted(ks, key=lambda k: (abs(k - HANDFUL), k))[:4]:
        cut = Cut(absorb_noise(points, proposer.propose(method, k)), method)
        if cut.k < 2:
            continue
        shares = np.bincount(cut.labels) / len(points)
        useful = shares.min() >= (min_share or USEFUL_SHARE) and shares.max() <= max_share
        stability = float(bootstrap_jaccard(points, cut.labels, method, seed).min())
        if useful and stability >= STABLE:
            return cut
        ranked.append((bool(useful), round(stability, 1), -len(ranked), cut))
    return max(ranked)[-1] if ranked else None


def algorithm_of(method: Method) -> Algorithm:
    return METHODS[method][0]


def adjusted_rand(a: np.ndarray, b: np.ndarray) -> float:
    """As scikit-learn's, without its checks of the input, which cost ten times the sum."""
    width = int(b.max()) + 1
    both, in_a, in_b = (
        float((counts * (counts - 1)).sum()) for counts in map(np.bincount, (a * width + b, a, b))
    )
    chance = in_a * in_b / (len(a) * (len(a) - 1))
    most = (in_a + in_b) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def all_bells(points: np.ndarray, labels: np.ndarray, seed: int) -> bool:
    """Whether each large group is one plain bell in the features that set the groups apart.

    Then there is nothing inside it to find, however clear a cut through it may look.
    """
    within = (points - centres_of(points, labels)[labels]).var(axis=0)
    telling = points[
        :, within <= max(0.9, (within / points.var(axis=0)).min()) * points.var(axis=0)
    ]
    for label in np.flatnonzero(np.bincount(labels) >= 0.2 * len(labels)):
        group = telling[labels == label][:JUDGED_ROWS]
        group = (group - group.mean(axis=0)) @ np.linalg.eigh(np.atleast_2d(np.cov(group.T)))[1][
            :, -4:
        ]
        one, two = (GaussianMixture(k, random_state=seed).fit(group).bic(group) for k in (1, 2))
        if one - two > BELL_GAIN * len(group):
            return False
    return np.bincount(labels).max() >= max(BELL_ENTITIES, 0.2 * len(labels))
