"""Find the groups that are really there: over-cluster, merge what has no valley, and recurse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.clustering.algorithms import Proposer, absorb_noise
from segmentry.skills.segmentation.clustering.cloud import ALL, Cloud
from segmentry.skills.segmentation.clustering.discriminant import (
    fit_discriminant,
    refine,
    renumbered,
)
from segmentry.skills.segmentation.clustering.valleys import (
    DEPTH,
    MIN_SIDE,
    NO_VALLEY,
    Valley,
    valley_between,
)
from segmentry.skills.segmentation.features.statistics import LIFE_CYCLE

MIN_SHARE = 0.01
MAX_DEPTH = 4
OVER_CLUSTERS = (2, 8, 16)
SPELLED_OUT = (
    0.6  # a feature spells a split out if one exact value marks this much more of one side
)
CALENDAR_DEPTH = 0.4  # seasons put shallow valleys in every log's first and last dates
STRAIGHT = 0.95  # groups are straight-edged if a discriminant repeats this share of their labels


@dataclass(frozen=True)
class Split:
    labels: np.ndarray
    view: str
    columns: np.ndarray
    algorithm: Algorithm
    p: float  # of its least certain valley

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Groups:
    labels: np.ndarray
    paths: list[list[str]]  # for each group, the views that set it apart, from the top
    columns: np.ndarray  # of the views that showed a valley
    algorithm: Algorithm
    curved: bool


class Search:
    def __init__(
        self, cloud: Cloud, algorithms: Sequence[Algorithm], seed: int, start: int = 4
    ) -> None:
        """`start` is the silhouette's best k, which is proposed beside the over-clusterings."""
        self.cloud, self.algorithms, self.seed, self.start = cloud, algorithms, seed, start
        self.on_calendar = np.isin(np.arange(len(cloud.names)), cloud.views.get(LIFE_CYCLE, []))
        self.smallest = max(MIN_SIDE, round(MIN_SHARE * len(cloud.points)))
        self.groups_by_view: dict[str, int] = {}  # that `run` saw in each view alone
        self._nearest: dict[bytes, np.ndarray] = {}

    def run(self) -> Groups | None:
        """Return the natural groups, or None where the entities are one continuum."""
        everyone = np.arange(len(self.cloud.points))
        splits: list[Split] = []
        leaves = list(self._descend(everyone, [], splits))
        if not splits:
            return None
        labels = np.empty(len(everyone), dtype=int)
        for label, (rows, _) in enumerate(leaves):
            labels[rows] = label
        columns = np.unique(np.concatenate([split.columns for split in splits]))
        curved = not self._is_straight(labels, columns)
        labels = labels if curved else refine(self.cloud.points, labels)
        return Groups(labels, [path for _, path in leaves], columns, splits[0].algorithm, curved)

    def families(self, labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each label of any partition, the natural group that valleys leave it in."""
        spaces = [*self.cloud.views.values(), columns]
        merged, _ = self._merge(np.arange(len(labels)), labels, spaces, len(self.cloud.names) <= 3)
        return np.array([merged[labels == label][0] for label in range(labels.max() + 1)])

    def _descend(
        self, rows: np.ndarray, path: list[str], splits: list[Split]
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        room = len(rows) >= 2 * self.smallest and len(path) < MAX_DEPTH
        split = self._best_split(rows, thorough=not path) if room else None
        if split is None:
            yield rows, path
            return
        splits.append(split)
        for label in range(split.k):
            yield from self._descend(rows[split.labels == label], [*path, split.view], splits)

    def _is_straight(self, labels: np.ndarray, columns: np.ndarray) -> bool:
        if self.cloud.points.shape[1] <= 3:  # here neighbours tell more than any straight line
            return False
        points = self.cloud.smooth[:, columns]
        return bool((fit_discriminant(points, labels).predict(points) == labels).mean() >= STRAIGHT)

    def _best_split(self, rows: np.ndarray, thorough: bool) -> Split | None:
        """Of all views and proposals, the one with the most groups left after merging."""
        best = None
        for view, columns in self._views(rows):
            least = best.k if best else 2
            for algorithm, proposal, curved in self._proposals(rows, columns, thorough, least):
                labels, p = self._merge(rows, proposal, [columns], curved)
                split = Split(labels, view, columns, algorithm, p)
                if thorough and view != ALL and view in self.cloud.views and split.k > 1:
                    self.groups_by_view[view] = max(split.k, self.groups_by_view.get(view, 0))
                if split.k > 1 and (best is None or (split.k, -p) > (best.k, -best.p)):
                    best = split
        return best

    def _views(self, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each view; then the features that look most two-humped alone, which a view can drown."""
        yield from reversed(self.cloud.views.items())
        if len(self.cloud.names) > 3:
            centred = self.cloud.smooth[rows] - self.cloud.smooth[rows].mean(axis=0)
            z = centred / np.maximum(centred.std(axis=0), 1e-12)
            # Kurtosis less squared skewness is 1 for two points, 1.8 if flat, 3 for a bell.
            humps = (z**4).mean(axis=0) - (z**3).mean(axis=0) ** 2
            tied = [_commonest_share(values) > 0.2 for values in self.cloud.exact[rows].T]
            ranked = [n for n in self.cloud.searched if not tied[n] and humps[n] < 2.4]
            ranked.sort(key=lambda n: humps[n])
            for width in {min(len(ranked), 1), min(len(ranked), 2), min(len(ranked), 4)} - {0}:
                name = ", ".join(self.cloud.names[n] for n in ranked[:width])
                yield name, np.array(ranked[:width])

    def _proposals(
        self, rows: np.ndarray, columns: np.ndarray, thorough: bool, least: int
    ) -> Iterator[tuple[Algorithm, np.ndarray, bool]]:
        """The first algorithm proposes at several sizes; at the top, the others propose once."""
        points = self.cloud.smooth[np.ix_(rows, columns)]
        proposer = Proposer(points, self.seed, restarts=1)
        most = max(2, len(rows) // (2 * self.smallest))
        first, *others = self.algorithms
        sizes = (*OVER_CLUSTERS, self.start) if thorough else (2, 5)
        wanted = [(first, k) for k in sorted({min(k, most) for k in sizes}) if k >= least]
        if thorough and len(columns) == len(self.cloud.searched):
            wanted += [(other, min(8, most)) for other in others]
        # First and last seen lie in a triangle whose edges are no groups, so they stay straight.
        bends = len(columns) <= 3 and not self.on_calendar[columns].any()
        for algorithm, k in wanted:
            labels = absorb_noise(points, proposer.propose(algorithm, k))
            yield algorithm, labels, bends or algorithm == "dbscan"

    def _merge(
        self, rows: np.ndarray, labels: np.ndarray, spaces: list[np.ndarray], curved: bool
    ) -> tuple[np.ndarray, float]:
        """Merge the nearest pair with no valley in any of `spaces`, until every pair has one."""
        points = self.cloud.smooth[np.ix_(rows, spaces[-1])]
        groups = {int(n): np.flatnonzero(labels == n) for n in np.unique(labels)}
        centres = {n: points[members].mean(axis=0) for n, members in groups.items()}
        distances = {(a, b): _squared(centres[a] - centres[b]) for a, b in combinations(groups, 2)}
        weakest: dict[tuple[int, int], float] = {}
        while distances:
            a, b = pair = min(distances, key=distances.__getitem__)
            del distances[pair]
            valley = self._valley(rows[groups[a]], rows[groups[b]], spaces, curved)
            if valley.is_real:
                weakest[pair] = valley.p
                continue
            merged = max(groups) + 1
            members = np.sort(np.concatenate([groups.pop(a), groups.pop(b)]))
            centres[merged] = points[members].mean(axis=0)
            distances = {
                key: gap for key, gap in distances.items() if a not in key and b not in key
            }
            distances |= {(n, merged): _squared(centres[n] - centres[merged]) for n in groups}
            groups[merged] = members
        labels = np.empty(len(rows), dtype=int)
        for label, members in groups.items():
            labels[members] = label
        standing = [p for (a, b), p in weakest.items() if a in groups and b in groups]
        return renumbered(labels), max(standing, default=1)

    def _valley(
        self, a: np.ndarray, b: np.ndarray, spaces: list[np.ndarray], curved: bool
    ) -> Valley:
        if min(len(a), len(b)) < self.smallest:
            return NO_VALLEY
        smooth_a, smooth_b = self.cloud.smooth[a], self.cloud.smooth[b]
        apart = (smooth_a.mean(axis=0) - smooth_b.mean(axis=0)) ** 2
        for columns in spaces:
            dated = (apart * self.on_calendar)[columns].sum() > apart[columns].sum() / 2
            depth = CALENDAR_DEPTH if dated else DEPTH
            if not valley_between(
                smooth_a[:, columns], smooth_b[:, columns], curved, depth
            ).is_real:
                continue
            # A split that only repeats a yes/no column, or "bought once", is no discovery.
            spelled = _spells_out(self.cloud.exact[a][:, columns], self.cloud.exact[b][:, columns])
            if len(rest := columns[~spelled]):
                among = self._reference_among(np.r_[a, b], columns)
                reference = None if among is None else among[:, rest]
                pair = smooth_a[:, rest], smooth_b[:, rest]
                if (valley := valley_between(*pair, curved, depth, reference)).is_real:
                    return valley
        return NO_VALLEY

    def _reference_among(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """The simulated entities whose nearest real one, in these columns, is one of `rows`."""
        if (reference := self.cloud.reference) is None:
            return None
        if (key := columns.tobytes()) not in self._nearest:
            points = self.cloud.smooth[:, columns]
            self._nearest[key] = pairwise_distances_argmin(reference[:, columns], points)
        return reference[np.isin(self._nearest[key], rows)]


def _squared(offset: np.ndarray) -> float:
    return float(offset @ offset)


def _commonest_share(values: np.ndarray) -> float:
    return float(np.unique(values, return_counts=True, equal_nan=False)[1].max() / len(values))


def _spells_out(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each feature, whether one exact value marks most of one group and little of the other."""
    a, b = np.nan_to_num(a, nan=np.inf), np.nan_to_num(b, nan=np.inf)
    spelled = np.zeros(a.shape[1], dtype=bool)
    for own, other in ((a, b), (b, a)):
        value = np.sort(own, axis=0)[len(own) // 2]
        spelled |= ((own == value).mean(axis=0) - (other == value).mean(axis=0)) >= SPELLED_OUT
    return spelled
