"""The five algorithms, behind one interface: points and k in, labels out."""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from scipy.sparse.linalg import eigsh
from sklearn.cluster import DBSCAN, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.models.discriminant import centres_of
from segmentry.skills.segmentation.problem import POOL_ROWS

Method = Algorithm | Literal["graded", "along_graph"]  # two algorithms have a second form
NEIGHBOURS = 10
EMBEDDED = 24  # dimensions of the graph's embedding


class Clusterer:
    """Clusters one bounded sample, and keeps what several values of k can share."""

    def __init__(self, points: np.ndarray, seed: int, restarts: int = 3) -> None:
        self.points, self.seed, self.restarts = points, seed, restarts

    def propose(self, method: Method, k: int) -> np.ndarray:
        """Label the points 0, 1, ... DBSCAN gives the count nearest to k that density allows."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a proposal is only a proposal
            labels = METHODS[method][1](self, min(k, len(self.points)))
        clustered = labels != NOISE
        labels[clustered] = np.unique(labels[clustered], return_inverse=True)[1]
        return labels

    def labels(self, method: Method, k: int) -> np.ndarray:
        """As `propose`, with each point of noise in its nearest cluster."""
        return absorb_noise(self.points, self.propose(method, k))

    def kmeans(self, k: int) -> np.ndarray:
        return KMeans(k, n_init=self.restarts, random_state=self.seed).fit_predict(self.points)

    def graded(self, k: int) -> np.ndarray:
        """K-means from equal steps along the main axis. On a continuum, random starts end in a
        different one of many equally good cuts each time; this start ends in the same one."""
        centred = self.points - self.points.mean(axis=0)
        order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
        start = np.array([self.points[rows].mean(axis=0) for rows in np.array_split(order, k)])
        return KMeans(k, init=start, n_init=1, tol=1e-6).fit_predict(self.points)

    def hierarchical(self, k: int) -> np.ndarray:
        labels = np.full(len(self.points), NOISE)
        labels[: len(self._tree) + 1] = fcluster(self._tree, k, "maxclust")
        return absorb_noise(self.points, labels)

    def along_graph(self, k: int) -> np.ndarray:
        """Ward's tree on closeness along the neighbour graph, which follows curved groups."""
        embedded = self._embedding[:, :k]
        embedded = embedded / np.maximum(np.linalg.norm(embedded, axis=1, keepdims=True), 1e-12)
        rows = slice(600)  # their tree gives the centres, to which all the points are then assigned
        start = centres_of(embedded[rows], fcluster(ward(embedded[rows]), k, "maxclust") - 1)
        return KMeans(len(start), init=start, n_init=1).fit_predict(embedded)

    def gmm(self, k: int) -> np.ndarray:
        n, width = self.points.shape
        shape = "full" if n >= 10 * k * width and width <= 20 else "tied"
        floor = 0.01 * self.points.var(axis=0).mean() + 1e-9  # or a component shrinks onto a heap
        mixture = GaussianMixture(
            k, covariance_type=shape, reg_covar=floor, max_iter=40, random_state=self.seed
        )
        return mixture.fit_predict(self.points)

    def fuzzy_cmeans(self, k: int) -> np.ndarray:
        from skfuzzy.cluster import cmeans

        # At the usual m = 2, centres collapse onto one point in many dimensions.
        fuzziness = 1 + min(1, 2 / self.points.shape[1] + 0.1)
        start = np.eye(k)[self.kmeans(k)].T + 1e-3
        return cmeans(self.points.T, k, fuzziness, 1e-2, 40, init=start)[1].argmax(axis=0)

    def dbscan(self, k: int) -> np.ndarray:
        def misfit(labels: np.ndarray) -> tuple[bool, int]:
            found = int(labels.max()) + 1
            return found < 2, abs(found - k)

        return min(self._by_density, key=misfit).copy()

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Distances to each point's nearest others, and their rows."""
        count = min(NEIGHBOURS, len(self.points) - 1)
        return NearestNeighbors(n_neighbors=count).fit(self.points).kneighbors()

    @cached_property
    def _tree(self) -> np.ndarray:
        return ward(self.points[:POOL_ROWS])

    @cached_property
    def _embedding(self) -> np.ndarray:
        rows = self.neighbours[1]
        n, count = rows.shape
        graph = sparse.csr_array(
            (np.ones(rows.size), rows.ravel(), np.arange(n + 1) * count), (n, n)
        )
        graph = graph + graph.T
        inverse_root = sparse.diags_array(graph.sum(axis=1) ** -0.5)
        walk = inverse_root @ graph @ inverse_root
        if n < 400:
            vectors = np.linalg.eigh(walk.toarray())[1][:, -EMBEDDED:]
        else:
            start = np.random.default_rng(self.seed).random(n)
            vectors = eigsh(walk, EMBEDDED, which="LA", v0=start, tol=1e-5)[1]
        return vectors[:, ::-1]

    @cached_property
    def _by_density(self) -> list[np.ndarray]:
        """DBSCAN at radii that make from nearly all to half of the points core points."""
        distances = self.neighbours[0][:, :8]
        smallest = max(distances.shape[1] + 1, len(self.points) // 100)
        found = []
        for radius in np.quantile(distances[:, -1], [0.99, 0.95, 0.85, 0.7, 0.5]):
            density = DBSCAN(max(radius, 1e-9), min_samples=distances.shape[1] + 1)
            labels = density.fit_predict(self.points)
            sizes = np.bincount(labels + 1)
            labels[sizes[labels + 1] < smallest] = NOISE
            clustered = labels != NOISE
            labels[clustered] = np.unique(labels[clustered], return_inverse=True)[1]
            found.append(labels)
        return found


METHODS: dict[Method, tuple[Algorithm, Callable[[Clusterer, int], np.ndarray]]] = {
    "kmeans": ("kmeans", Clusterer.kmeans),
    "graded": ("kmeans", Clusterer.graded),
    "hierarchical": ("hierarchical", Clusterer.hierarchical),
    "along_graph": ("hierarchical", Clusterer.along_graph),
    "dbscan": ("dbscan", Clusterer.dbscan),
    "gmm": ("gmm", Clusterer.gmm),
    "fuzzy_cmeans": ("fuzzy_cmeans", Clusterer.fuzzy_cmeans),
}


def join_by_ward(
    centres: Mapping[int, np.ndarray], sizes: Mapping[int, int], count: int
) -> list[list[int]]:
    """Join the two whose union adds least to their members' spread, until `count` are left.

    The largest comes first.
    """
    groups: dict[tuple[int, ...], tuple[int, np.ndarray]] = {
        (label,): (sizes[label], centre) for label, centre in centres.items()
    }

    def cost(pair: tuple[tuple[int, ...], ...]) -> float:
        (n, here), (m, there) = (groups[members] for members in pair)
        return float(n * m / (n + m) * ((here - there) ** 2).sum())

    while len(groups) > count:
        one, other = min(combinations(groups, 2), key=cost)
        (n, here), (m, there) = groups.pop(one), groups.pop(other)
        groups[one + other] = n + m, (n * here + m * there) / (n + m)
    return [sorted(members) for members in sorted(groups, key=lambda own: -groups[own][0])]


def absorb_noise(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each noise point the label of its nearest clustered point."""
    noise = labels == NOISE
    if noise.all() or not noise.any():
        return labels.clip(0)
    nearest = NearestNeighbors(n_neighbors=1).fit(points[~noise]).kneighbors(points[noise])[1]
    absorbed = labels.copy()
    absorbed[noise] = labels[~noise][nearest[:, 0]]
    return absorbed
