"""The method, from top to bottom.

1. Look for natural groups, in every view.
2. Take them, unless a purpose or clearer evidence asks for a cut; then cut the continuum.
3. Try to divide segments that are too large.
4. Say how much of the result is natural, and how stable the rest is.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from segmentry.skills.segmentation.clustering.algorithms import NOISE, Method
from segmentry.skills.segmentation.clustering.assigner import ROOT, with_density
from segmentry.skills.segmentation.clustering.choices import K_RANGE, Algorithm
from segmentry.skills.segmentation.clustering.cloud import ALL, Cloud
from segmentry.skills.segmentation.clustering.cuts import (
    HANDFUL,
    Cut,
    Judge,
    algorithm_of,
    all_bells,
    steadiest,
)
from segmentry.skills.segmentation.clustering.discriminant import (
    centres_of,
    renumbered,
    telling_columns,
)
from segmentry.skills.segmentation.clustering.lineage import Division, Lineage
from segmentry.skills.segmentation.clustering.natural import Groups, Search
from segmentry.skills.words import joined, percent

SAMPLE = 4_000  # entities that are searched; everyone is then assigned
VALLEYS = "valleys part the groups"
OVERSIZED = 0.4
NEARLY_EVERYONE = 0.95  # a group this large is the population, less a few oddities
MAX_DEPTH = 2
ENTITIES_PER_SEGMENT = 5
RELEVANT = 0.2  # natural groups outrank a purpose if they explain this much of the variance
ENTITIES_PER_CUT = 30  # in a small table, chance alone makes many small clusters look clear


@dataclass(frozen=True)
class Request:
    algorithms: list[Algorithm]  # in the order of preference
    focus: list[str]  # the features on which a continuum is cut
    is_log: bool
    has_purpose: bool = False  # the user's purpose chose the focus
    k: int | None = None
    k_range: tuple[int, ...] = K_RANGE
    by_silhouette: bool = False
    max_share: float | None = None  # the user's own limit
    seed: int = 0
    previous: np.ndarray | None = (
        None  # the parts that the last run's assigner gives these entities
    )


@dataclass
class Found:
    lineage: Lineage
    algorithm: Algorithm
    curve: dict[int, float]
    measured_on: dict[str, float]  # the features of the curve, and their weights
    natural_groups: int  # that valleys support, whether or not they became the segments
    notes: list[str]


class Segmenter:
    def __init__(self, cloud: Cloud, request: Request) -> None:
        self.cloud, self.request, self.seed = cloud, request, request.seed
        self.focus = cloud.columns(request.focus)
        self.judge = Judge(cloud.points[:, self.focus], request.algorithms, self.seed)
        distinct = len(np.unique(self.judge.points, axis=0))
        most = max(2, min(distinct, len(cloud.points) // ENTITIES_PER_SEGMENT))
        self.ks = [k for k in request.k_range if k <= most] or [most]
        self.notes: list[str] = []

    def run(self) -> Found | None:
        """Return None only if the one algorithm allowed cannot divide the entities at all."""
        request = self.request
        curve = self.judge.curve(self.ks)
        best_k = max(curve, key=curve.__getitem__, default=2)
        self.search = Search(self.cloud, request.algorithms, self.seed, best_k)
        k = request.k or (best_k if request.by_silhouette else None)
        groups = None if request.by_silhouette else self.search.run()

        lineage = Lineage(self.cloud, self.seed)
        if groups and self._stand(groups, k):
            lineage.divide(ROOT, self._natural(self.cloud, _at_most(groups, k, self.cloud)))
            algorithm = groups.algorithm
            self._cut_to(lineage, k or 0)
        elif cut := self._cut(k):
            lineage.divide(ROOT, self._tested(cut))
            algorithm = algorithm_of(cut.method)
        else:
            return None
        if request.k is None:
            self._deepen(lineage)
        if request.previous is not None and lineage.parts[1].reason != VALLEYS:
            lineage = self._carried_on(request.previous) or lineage
        if request.algorithms == ["dbscan"]:
            lineage.steps[0] = with_density(lineage.steps[0], self.cloud)

        columns = self.focus
        if groups and lineage.parts[1].reason == VALLEYS and set(groups.columns) != set(columns):
            columns = groups.columns  # show the curve where the groups are
            curve = Judge(self.cloud.points[:, columns], request.algorithms, self.seed).curve(
                self.ks
            )
        weights = {self.cloud.names[n]: float(self.cloud.weights[n]) for n in columns}
        count = int(groups.labels.max()) + 1 if groups else 0
        return Found(lineage, algorithm, curve, weights, count, self.notes)

    def _stand(self, groups: Groups, k: int | None) -> bool:
        """Whether the natural groups are the answer, or a detail of something larger."""
        count = int(groups.labels.max()) + 1
        if k is not None and k <= count:
            return True
        where = joined(list(dict.fromkeys(path[0] for path in groups.paths)))
        if self.request.has_purpose:
            spaces = self.cloud.points[:, self.focus], self.cloud.points[:, self.cloud.searched]
            if max(_explained(points, groups.labels) for points in spaces) < RELEVANT:
                self.notes.append(
                    f"There are also {count} natural groups, by {where}. They have little to do "
                    "with the purpose; run without one to get them."
                )
                return False
            return True
        if self.request.is_log or (groups.curved and len(self.focus) <= 3):
            return True
        # Overlapping groups leave no valley, so a table's natural groups may be only the coarsest.
        if all_bells(self.cloud.smooth[:, groups.columns], groups.labels, self.seed):
            return True
        finer = self.judge.clearest([k] if k else [n for n in self._modest if n >= count], bool(k))
        return finer is None or finer.clarity <= self.judge.clarity(groups.labels)

    def _cut(self, k: int | None) -> Cut | None:
        request = self.request
        ks = [k] if k else self.ks
        if request.by_silhouette and k:
            return Cut(self.judge.proposal(request.algorithms[0], k), request.algorithms[0])
        if request.is_log or request.has_purpose:
            points = self.cloud.points[:, self.focus]
            cut = steadiest(points, ks, self._cutter, request.max_share or OVERSIZED, self.seed)
            if cut and (k is None or cut.k == k):
                return cut
        return self.judge.clearest([k] if k else self._modest, exact=bool(k))

    @property
    def _modest(self) -> list[int]:
        """The values of k for a cut that must show its own worth."""
        most = max(HANDFUL, len(self.cloud.points) // ENTITIES_PER_CUT, min(self.ks))
        return [2] * (min(self.ks) == 3) + [k for k in self.ks if k <= most]

    @property
    def _cutter(self) -> Algorithm:
        """K-means cuts a continuum most steadily; another does it only if it alone is allowed."""
        return "kmeans" if "kmeans" in self.request.algorithms else self.request.algorithms[0]

    def _natural(self, cloud: Cloud, groups: Groups) -> Division:
        split_by = [", then ".join(dict.fromkeys(path)) for path in groups.paths]
        columns = groups.columns if groups.curved else telling_columns(cloud.points, groups.labels)
        natural = [True] * len(split_by)
        return Division(groups.labels, columns, VALLEYS, split_by, natural, None, not groups.curved)

    def _tested(self, cut: Cut) -> Division:
        """A cut of all the entities. Its segments get the valley test too."""
        families = self.search.families(cut.labels, self.focus)
        sizes = Counter(families.tolist())
        natural = [sizes[family] == 1 for family in families]
        reason = "a requested k" if self.request.k else "a cut of a continuum"
        return Division(cut.labels, self.focus, reason, [self._where] * cut.k, natural, cut.method)

    @property
    def _where(self) -> str:
        views = self.cloud.views.items()
        return joined(
            [view for view, own in views if view != ALL and np.isin(self.focus, own).any()]
        )

    def _divide(self, lineage: Lineage, part: int, ks: list[int], reason: str) -> bool:
        points = self.cloud.points[np.ix_(lineage.members[part], self.focus)]
        ks = [k for k in ks if k <= len(np.unique(points, axis=0))]
        cut = steadiest(points, ks, self._cutter, 1, self.seed) if len(points) > 3 else None
        if cut:
            where, natural = [self._where] * cut.k, [False] * cut.k
            lineage.divide(
                part, Division(cut.labels, self.focus, reason, where, natural, cut.method)
            )
        return cut is not None

    def _cut_to(self, lineage: Lineage, k: int) -> None:
        """Halve the most spread-out part until there are k."""
        points = self.cloud.points[:, self.focus]
        while len(lineage.members) < k:
            spread = {
                n: len(rows) * points[rows].var(axis=0).sum() for n, rows in lineage.members.items()
            }
            widest = sorted(spread, key=lambda part: -spread[part])
            if not any(self._divide(lineage, part, [2], "a requested k") for part in widest):
                return

    def _deepen(self, lineage: Lineage) -> None:
        request = self.request
        limit = request.max_share or OVERSIZED
        waiting = list(lineage.members)
        while waiting:
            part = waiting.pop(0)
            share, node, before = lineage.share(part), lineage.parts[part], len(lineage.parts)
            if share <= limit:
                continue
            if node.depth < MAX_DEPTH:
                pieces = max(2, int(np.ceil(1.3 * share / limit)))
                inside = self.cloud.of(lineage.members[part])
                groups = None if node.natural else Search(inside, [self._cutter], self.seed).run()
                if groups:
                    lineage.divide(part, self._natural(inside, groups))
                elif request.max_share:
                    self._divide(lineage, part, [pieces], "it was over the size limit")
                elif request.has_purpose or share > NEARLY_EVERYONE:
                    self._divide(lineage, part, [pieces, pieces + 1], "it was too large to act on")
            waiting += list(lineage.parts)[before:]
            if part in lineage.members:
                asked = request.max_share or node.depth == MAX_DEPTH
                self.notes.append(
                    f"One segment holds about {percent(share)} of the entities and stays whole: "
                    + ("it could not be divided further." if asked else
                       "no valley divides it. --max-share cuts it regardless.")
                )  # fmt: skip

    def _carried_on(self, previous: np.ndarray) -> Lineage | None:
        """Where no valley fixes the borders, keep last time's, moved only with the data."""
        labels = renumbered(previous)
        dwindled = labels.max() == 0 or np.bincount(labels).min() < self.search.smallest
        if dwindled or NOISE in previous:
            return None
        points = self.cloud.points[:, self.focus]
        moved = cdist(points, centres_of(points, labels)).argmin(axis=1)
        if (moved == labels).mean() > 0.9 and len(np.unique(moved)) > labels.max():
            labels = moved
        method: Method = "graded" if self.request.is_log or self.request.has_purpose else "kmeans"
        division = self._tested(Cut(labels, method))
        lineage = Lineage(self.cloud, self.seed)
        lineage.divide(ROOT, division)
        self.notes = ["No valley fixes the borders, so the previous run's were kept and refitted."]
        return lineage


def _explained(points: np.ndarray, labels: np.ndarray) -> float:
    within = ((points - centres_of(points, labels)[labels]) ** 2).sum()
    return float(1 - within / max(((points - points.mean(axis=0)) ** 2).sum(), 1e-12))


def _at_most(groups: Groups, k: int | None, cloud: Cloud) -> Groups:
    """Join the two groups whose union spreads least (Ward's rule), until k are left."""
    labels, paths = groups.labels, list(groups.paths)
    while k and labels.max() >= k:
        sizes, centres = np.bincount(labels), centres_of(cloud.points[:, groups.columns], labels)
        costs = cdist(centres, centres, "sqeuclidean") / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = sorted(np.unravel_index(costs.argmin(), costs.shape))
        labels = renumbered(np.where(labels == b, a, labels))
        del paths[b]
    curved = groups.curved or labels is not groups.labels  # a union need not be convex
    return Groups(labels, paths, groups.columns, groups.algorithm, groups.p, curved)
