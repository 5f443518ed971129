"""The strategy for texts: communities among nearest neighbours, as fine as valleys still part.

In so many dimensions no valley shows between all pairs of topics, and the silhouette says nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors

from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.clustering.algorithms import Proposer
from segmentry.skills.segmentation.clustering.assigner import ROOT, TOPICS, fit_step
from segmentry.skills.segmentation.clustering.discriminant import (
    fit_discriminant,
    refine,
    renumbered,
)
from segmentry.skills.segmentation.clustering.lineage import Division
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem
from segmentry.skills.segmentation.clustering.stability import STABLE, refit_by, repeatability
from segmentry.skills.segmentation.clustering.valleys import MIN_SIDE, Valley, straight_valley
from segmentry.skills.segmentation.features.statistics import TEXT

NEIGHBOURS = 15
RESOLUTIONS = 2.0 ** np.arange(1, -3.5, -0.5)  # Louvain's, the finest first
INSIDE = 0.8  # of the neighbours share a topic, at a level that counts
VALLEY = 0.5  # and its valleys are on average lower than this
LOPSIDED = 0.75  # and no topic holds more
SMALLEST = 0.005
CROSSING = 1 / 8  # of the links may cross a border for each nat that it tells
CUTS = range(3, 9)
BETTER = 0.02  # in modularity, for new topics to replace last time's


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
        large = np.bincount(labels)[labels] >= max(MIN_SIDE, SMALLEST * len(labels))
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

    def modularity(self, labels: np.ndarray) -> float:
        return self.inside(labels) - float(((np.bincount(labels) / len(labels)) ** 2).sum())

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
        if sizes.max() > LOPSIDED * len(labels) or self.inside(labels) < INSIDE:
            return False
        return bool(np.average([v.depth for v in self.valleys(labels)], weights=sizes) < VALLEY)


def topics(problem: Problem) -> Iterator[Candidate]:
    if not problem.by_topics:
        return
    everyone = problem.cloud.points[:, problem.focus]
    distinct = _distinct(everyone)  # a thousand copies of a text are no topic
    graph, cloud = Graph(everyone[distinct], problem.seed), problem.cloud.of(distinct)
    labels, resolution = _fresh(problem, graph)
    basis, reason = Basis.LIKELY, "they are topics" if resolution else "a cut of what was written"
    if problem.earlier and problem.before is not None and problem.earlier.strategy == TOPICS:
        old = renumbered(problem.before.part.to_numpy()[distinct])
        unplaced = (problem.before.part.to_numpy()[distinct] < 0).any()
        if unplaced and old.max() > 1:  # their words are all new
            known = old > 0
            old = renumbered(
                fit_discriminant(graph.points[known], old[known] - 1).predict(graph.points)
            )
        if old.max() > 0 and graph.modularity(labels) < graph.modularity(old) + BETTER:
            resolution = resolution if abs(old.max() - labels.max()) <= old.max() / 4 else None
            labels, basis, reason = old, Basis.BORDERS, "they are the previous run's topics"
    while True:  # a topic in which no one is likeliest goes
        k = labels.max() + 1
        rule = fit_step(cloud, problem.focus, labels, ROOT, list(range(k)), problem.seed, True)
        assigned = rule.chances(rule.project(problem.cloud.points / cloud.weights, cloud.names))
        assigned = assigned.argmax(axis=1)
        labels = renumbered(assigned[distinct])
        if labels.max() + 1 in (1, k):
            break
    if labels.max() == 0:
        return
    natural = np.array([valley.is_real and problem.coherent for valley in graph.valleys(labels)])

    def refit(rows: np.ndarray, seed: int) -> np.ndarray:
        points = everyone[rows][_distinct(everyone[rows])]
        if resolution:  # half as many neighbours reach as far among half the entities
            again = Graph(points, seed, (NEIGHBOURS + 1) // 2).communities(resolution)
        else:
            again = Proposer(points, seed).propose("kmeans", k)
        return fit_discriminant(points, again).predict(everyone[rows]) if again.max() else 0 * rows

    division = Division(
        assigned, problem.focus, reason, [TEXT] * k, natural.tolist(), refit=refit, rule=rule
    )
    basis = Basis.GROUPS if natural[assigned].mean() > 0.5 else basis
    yield Candidate(division, "topics", basis, conclusive=True, mixture=TOPICS, view=TEXT)


def _distinct(points: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(points.round(3), axis=0, return_index=True)[1])


def _fresh(problem: Problem, graph: Graph) -> tuple[np.ndarray, float | None]:
    """The finest communities that are parted, and their resolution; or the finest steady cut."""
    points, counts = graph.points, problem.goal.counts
    for resolution in RESOLUTIONS if problem.coherent else ():
        labels = graph.communities(resolution)
        if graph.is_parted(labels) and labels.max() + 1 in (counts or [labels.max() + 1]):
            return labels, resolution
    ks = [k for k in counts if k in CUTS] or counts[:1] or CUTS
    ks = [k for k in ks if counts or k * MIN_SIDE <= len(points)] or [2]
    cuts = []
    for k in ks:
        labels = Proposer(points, problem.seed).propose("kmeans", k)
        steady = repeatability(labels, refit_by(points, "kmeans", k), problem.seed + 1).min()
        cuts.append((min(steady, STABLE), k, labels))
    return refine(points, max(cuts, key=lambda cut: cut[:2])[2]), None
