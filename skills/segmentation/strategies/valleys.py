"""Groups with gaps between them, in any view: over-cluster, merge what has no valley, recurse."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.evidence.separation import (
    FEW_FEATURES,
    merge,
    on_calendar,
    repeat_an_answer,
)
from segmentry.skills.segmentation.features.statistics import TEXT
from segmentry.skills.segmentation.models.discriminant import (
    fit_discriminant,
    refine,
    telling_columns,
)
from segmentry.skills.segmentation.models.prototypes import fit_prototypes
from segmentry.skills.segmentation.problem import (
    HANDFUL,
    Candidate,
    Declined,
    Division,
    Problem,
    Task,
)
from segmentry.skills.segmentation.strategies.algorithms import Clusterer
from segmentry.skills.segmentation.strategies.cuts import silhouette_curve

MAX_DEPTH = 4
OVER_CLUSTERS = (2, 8, 16)
STRAIGHT = 0.95  # groups have straight borders if a discriminant repeats this share of their labels


@dataclass(frozen=True)
class ValleySplit:
    labels: np.ndarray
    view: str
    columns: np.ndarray
    algorithm: Algorithm
    p: float  # of its least certain valley

    @property
    def strength(self) -> tuple[int, float]:
        return int(self.labels.max()) + 1, -self.p


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.task in (Task.OUTCOME, Task.SILHOUETTE):
        raise Declined("The goal asks for a cut.")
    if problem.on_text and TEXT in problem.sample.views:
        raise Declined("A text has too many dimensions for a valley between every pair.")
    yield Candidate("valleys", _in_all_views, weighs=True)
    for view in problem.views:
        yield Candidate("valleys", partial(_in_view, view=view), view=view)


def _in_all_views(problem: Problem) -> Division | None:
    splits: list[ValleySplit] = []
    leaves = list(_descend(problem, np.arange(len(problem.rows)), [], splits))
    labels = np.empty(len(problem.rows), dtype=int)
    for label, (rows, _) in enumerate(leaves):
        labels[rows] = label
    paths = [", then ".join(dict.fromkeys(path)) for _, path in leaves]
    return _division(problem, labels, splits, paths) if splits else None


def _in_view(problem: Problem, view: str) -> Division | None:
    own = [split for split in problem.cached(_first_splits) if split.view == view]
    best = max(own, key=lambda split: split.strength, default=None)
    return _division(problem, best.labels, [best], [view] * best.strength[0]) if best else None


def _division(
    problem: Problem, labels: np.ndarray, splits: list[ValleySplit], split_by: list[str]
) -> Division | None:
    matrix, columns = problem.matrix, np.unique(np.concatenate([s.columns for s in splits]))
    points = matrix.jittered[:, columns]
    repeated = (fit_discriminant(points, labels).predict(points) == labels).mean()
    straight = len(matrix.names) > FEW_FEATURES and repeated >= STRAIGHT
    if straight:
        labels = refine(matrix.points, labels)
        columns = telling_columns(matrix.points, labels)
    if repeat_an_answer(problem, labels).any():
        return None
    model = fit_prototypes(matrix, columns, labels, linear=straight)
    return Division(model, splits[0].algorithm, "valleys part the groups", split_by, natural=True)


def _descend(
    problem: Problem, rows: np.ndarray, path: list[str], splits: list[ValleySplit]
) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Yield each group's rows, and the views that set it apart. Add to `splits` on the way."""
    found: list[ValleySplit] = []
    if len(rows) >= 2 * problem.smallest and len(path) < MAX_DEPTH:
        found = _splits(problem, rows, (2, HANDFUL)) if path else problem.cached(_first_splits)
    if not found:
        yield rows, path
        return
    splits.append(best := max(found, key=lambda split: split.strength))
    for label in range(best.labels.max() + 1):
        yield from _descend(problem, rows[best.labels == label], [*path, best.view], splits)


def _first_splits(problem: Problem) -> list[ValleySplit]:
    """The silhouette's best k is among the starting points, and every algorithm has its turn."""
    whole = problem.whole or problem
    curve = whole.cached(silhouette_curve, tuple(whole.focus))
    sizes = (*OVER_CLUSTERS, max(curve, key=curve.__getitem__, default=2))
    return _splits(problem, np.arange(len(problem.rows)), sizes)


def _splits(problem: Problem, rows: np.ndarray, sizes: tuple[int, ...]) -> list[ValleySplit]:
    """What is left of each proposal in each view after merging, where that is two or more."""
    matrix, found = problem.matrix, list[ValleySplit]()
    most = max(2, len(rows) // (2 * problem.smallest))
    views = list(_views(problem, rows))
    if problem.whole and len(rows) == len(matrix):  # what the whole does not show, no half can
        shown = {split.view for split in problem.whole.cached(_first_splits)}
        views = [own for own in views if own[0] in shown or own[0] not in matrix.views]
    for view, columns in views:
        clusterer = Clusterer(matrix.jittered[np.ix_(rows, columns)], problem.seed, restarts=1)
        wanted = [(problem.cutter, k) for k in sorted({min(k, most) for k in sizes})]
        if len(rows) == len(matrix) and len(columns) == len(matrix.searched):
            others = (name for name in problem.algorithms if name != problem.cutter)
            wanted += [(name, min(OVER_CLUSTERS[1], most)) for name in others]
        # First and last seen lie in a triangle whose edges are no groups, so they stay straight.
        bends = len(columns) <= FEW_FEATURES and not problem.cached(on_calendar)[columns].any()
        for algorithm, k in sorted(wanted, key=lambda proposal: -proposal[1]):
            if any(split.view == view and split.strength[0] > k for split in found):
                continue  # it could not find as many
            curved = bends or algorithm == "dbscan"
            labels, p = merge(problem, rows, clusterer.labels(algorithm, k), [columns], curved)
            if labels.any():
                found.append(ValleySplit(labels, view, columns, algorithm, p))
    return found


def _views(problem: Problem, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each view; then the features that look most bimodal alone, which a view can drown."""
    matrix = problem.matrix
    yield from reversed(matrix.views.items())
    if len(matrix.names) > FEW_FEATURES:
        centred = matrix.jittered[rows] - matrix.jittered[rows].mean(axis=0)
        z = centred / np.maximum(centred.std(axis=0), 1e-12)
        # Kurtosis less squared skewness is 1 for two points, 1.8 if flat, 3 for a Gaussian.
        humps = (z**4).mean(axis=0) - (z**3).mean(axis=0) ** 2
        ranked = [n for n in matrix.searched if humps[n] < 2.4]
        ranked = [n for n in ranked if _commonest_share(matrix.unscaled[rows, n]) <= 0.2]
        ranked.sort(key=lambda n: humps[n])
        for width in sorted({min(len(ranked), most) for most in (1, 2, 4)} - {0}):
            yield ", ".join(matrix.names[n] for n in ranked[:width]), np.array(ranked[:width])


def _commonest_share(values: np.ndarray) -> float:
    return float(np.unique(values, return_counts=True, equal_nan=False)[1].max() / len(values))
