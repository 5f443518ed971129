"""Topics: communities among nearest neighbours, as fine as valleys still part.

In so many dimensions no valley shows between all pairs of topics, and the silhouette says nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors

from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.evidence.valley_test import Valley, straight_valley
from segmentry.skills.segmentation.features.statistics import TEXT
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.discriminant import (
    fit_discriminant,
    refine,
    renumbered,
)
from segmentry.skills.segmentation.models.prototypes import fit_prototypes
from segmentry.skills.segmentation.problem import (
    MIN_GROUP,
    MIN_SHARE,
    Candidate,
    Declined,
    Division,
    Problem,
    Task,
)
from segmentry.skills.segmentation.strategies.algorithms import Clusterer

NEIGHBOURS = 15
RESOLUTIONS = 2.0 ** np.arange(1, -3.5, -0.5)  # Louvain's, the finest first
INSIDE = 0.8  # of the neighbours share a topic, at a level that counts
VALLEY = 0.5  # and its valleys are on average lower than this
LOPSIDED = 0.75  # and no topic holds more
CROSSING = 1 / 8  # of the links may cross a border for each nat that it tells


@dataclass
class Graph:
    points: np.ndarray
    seed: int
    width: int = NEIGHBOURS

    @cached_property
    def neighbours(self) -> np.ndarray:
        count = min(self.width, len(self.points) - 1)
        return NearestNeighbors(n_neighbors=count).fit(self.points).kneighbors()[1]

    @cached_property
    def _network(self) -> object:
        """Each link weighs as much as its ends share of their neighbours."""
        import networkx

        n, count = self.neighbours.shape
        ends = np.ones(n * count), self.neighbours.ravel(), np.arange(n + 1) * count
        near = sparse.csr_array(ends, (n, n))
        around = near + sparse.eye_array(n)
        shared = (around @ around.T).multiply((near + near.T) > 0).tocsr()
        shared.data /= 2 * (count + 1) - shared.data
        return networkx.from_scipy_sparse_array(shared)

    def communities(self, resolution: float) -> np.ndarray:
        """With straight borders, and none that is tiny."""
        import networkx

        labels = np.zeros(len(self.points), dtype=int)
        found = networkx.community.louvain_communities(
            self._network, "weight", resolution, 1e-4, seed=self.seed
        )
        for label, members in enumerate(found):
            labels[list(members)] = label
        large = np.bincount(labels)[labels] >= max(MIN_GROUP, MIN_SHARE / 2 * len(labels))
        if len(set(labels[large])) < 2:
            return 0 * labels
        fitted = fit_discriminant(self.points[large], renumbered(labels[large]))
        labels = refine(self.points, renumbered(fitted.predict(self.points)))
        return refine(self.points, self._joined(labels))

    def _links(self, labels: np.ndarray) -> np.ndarray:
        """The share of all the links that run between each two groups."""
        links = np.zeros((labels.max() + 1,) * 2)
        np.add.at(links, (labels[:, None], labels[self.neighbours]), 1 / self.neighbours.size)
        return links + links.T

    def _joined(self, labels: np.ndarray) -> np.ndarray:
        """Louvain cuts even one topic, by a word that some happen to use. Many links cross it."""
        while labels.max() > 1:
            shares = np.bincount(labels) / len(labels)
            told = entr(shares)[:, None] + entr(shares) - entr(shares[:, None] + shares)
            crossing = np.triu(self._links(labels) / told.clip(1e-12) + 1e-12, 1)
            if crossing.max() < CROSSING and len(shares) <= MAX_K:
                break
            kept, gone = np.unravel_index(crossing.argmax(), crossing.shape)
            labels = renumbered(np.where(labels == gone, kept, labels))
        return labels

    def inside(self, labels: np.ndarray) -> float:
        return float((labels[self.neighbours] == labels[:, None]).mean())

    def valleys(self, labels: np.ndarray) -> list[Valley]:
        """For each group, the weaker of the valleys to the two that it has most links with."""
        links = self._links(labels)
        links /= np.minimum.outer(*[links.sum(axis=1)] * 2)
        groups, weakest = [self.points[labels == n] for n in range(len(links))], []
        for n, own in enumerate(groups):
            nearest = [other for other in np.argsort(-links[n], kind="stable") if other != n][:2]
            found = [straight_valley(own, groups[other]) for other in nearest]
            weakest.append(Valley(max(v.p for v in found), max(v.depth for v in found)))
        return weakest

    def is_parted(self, labels: np.ndarray) -> bool:
        sizes = np.bincount(labels)
        if self.inside(labels) < INSIDE:
            return False
        return bool(np.average([v.depth for v in self.valleys(labels)], weights=sizes) < VALLEY)


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.task is not Task.TOPICS:
        raise Declined("The segments are not to follow a text, or not by topics.")
    if problem.coherent:
        parted = problem.cached(_communities, parted=True) is not None
        yield Candidate("communities", partial(_communities, parted=parted), view=TEXT)
    before = [len(problem.start.model.parts)] if problem.start else []
    for k in sorted({*problem.ks, *before}):
        yield Candidate("kmeans", partial(_cut, k=k), k, TEXT)


def separated(problem: Problem, _: SegmentModel, labels: np.ndarray) -> np.ndarray:
    rows, graph = problem.cached(_graph)
    real = np.zeros(labels.max() + 1, dtype=bool)
    real[np.unique(labels[rows])] = [v.is_real for v in graph.valleys(renumbered(labels[rows]))]
    return real


def _graph(problem: Problem) -> tuple[np.ndarray, Graph]:
    """Of the rows whose texts differ: a thousand copies of one text are no topic."""
    points = problem.matrix.points[:, problem.focus]
    rows = np.sort(np.unique(points.round(3), axis=0, return_index=True)[1])
    # Half as many neighbours reach as far among half the entities.
    width = (NEIGHBOURS + 1) // 2 if problem.whole else NEIGHBOURS
    return rows, Graph(points[rows], problem.seed, width)


def _communities(problem: Problem, parted: bool) -> Division | None:
    """The finest that valleys part. Where none are, the finest from Louvain's usual resolution."""
    graph, counts = problem.cached(_graph)[1], problem.goal.counts or range(2, MAX_K + 1)
    for resolution in RESOLUTIONS if parted else RESOLUTIONS[RESOLUTIONS <= 1]:
        labels = problem.cached(_louvain, resolution)
        if np.bincount(labels).max() > LOPSIDED * len(labels):
            break
        if labels.max() + 1 in counts and (not parted or graph.is_parted(labels)):
            return _division(problem, labels, "they are topics")
    return None


def _louvain(problem: Problem, resolution: float) -> np.ndarray:
    graph = problem.cached(_graph)[1]
    enough = len(graph.points) >= 2 * MIN_GROUP
    return graph.communities(resolution) if enough else np.zeros(len(graph.points), dtype=int)


def _cut(problem: Problem, k: int) -> Division | None:
    points = problem.cached(_graph)[1].points
    labels = Clusterer(points, problem.seed).labels("kmeans", k)
    enough = labels.any() and (problem.goal.counts or k <= max(3, len(points) // MIN_GROUP))
    return _division(problem, refine(points, labels), "a cut of the texts") if enough else None


def _division(problem: Problem, labels: np.ndarray, reason: str) -> Division:
    distinct = problem.matrix.of(problem.cached(_graph)[0])
    model = fit_prototypes(distinct, problem.focus, labels, linear=True)
    return Division(model, "topics", reason, [TEXT] * len(model.parts))
