"""Would the same segments be cut from another sample of the same population?"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from segmentry.skills.segmentation.clustering.algorithms import Method, Proposer, absorb_noise

# Hennig's thresholds for a segment's mean bootstrap Jaccard.
STABLE, DOUBTFUL = 0.75, 0.6
RESAMPLES, REFITS = 10, 8
SLOW_METHOD_ROWS = 1_200


Refit = Callable[[np.ndarray, int], np.ndarray]  # from rows and a seed to those rows' labels


def overlaps(a: np.ndarray, b: np.ndarray, rows: int = 0) -> np.ndarray:
    """The Jaccard index of each label in `a` with each label in `b`."""
    shared = np.zeros((max(a.max() + 1, rows), b.max() + 1))
    np.add.at(shared, (a, b), 1)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return shared / either.clip(1)


def bootstrap_jaccard(
    points: np.ndarray, labels: np.ndarray, method: Method, seed: int
) -> np.ndarray:
    """For each cluster, its mean overlap with its best match when a resample is clustered anew."""
    k, rng = int(labels.max()) + 1, np.random.default_rng(seed)
    quick = method in ("kmeans", "graded")
    n = len(points) if quick else min(len(points), SLOW_METHOD_ROWS)
    total, seen = np.zeros(k), np.zeros(k)
    for resample in range(RESAMPLES):
        rows = rng.choice(len(points), n)
        if not quick:  # copies of a point would be each other's neighbours
            rows = np.unique(rows)
        again = Proposer(points[rows], seed + resample + 1).propose(method, k)
        total += overlaps(labels[rows], absorb_noise(points[rows], again), k).max(axis=1)
        seen += np.bincount(labels[rows], minlength=k) > 0
    return total / seen.clip(1)


def refit_by(points: np.ndarray, method: Method, k: int) -> Refit:
    """From random starts: a fixed one would hide how many cuts are about as good."""

    def refit(rows: np.ndarray, seed: int) -> np.ndarray:
        again = Proposer(points[rows], seed).propose("kmeans" if method == "graded" else method, k)
        return absorb_noise(points[rows], again)

    return refit


def repeatability(labels: np.ndarray, refit: Refit, seed: int) -> np.ndarray:
    """For each cluster, how well two other samples agree on it, with it and with each other.

    The samples are random halves of the entities, drawn apart from those that chose the clusters.
    Two of them differ as much as two whole samples of the population would.
    """
    k, n, rng = int(labels.max()) + 1, len(labels), np.random.default_rng([seed, 1])
    refits = np.full((REFITS, n), -1)
    for turn, again in enumerate(refits):
        rows = rng.permutation(n)[: max(n // 2, 4 * k)]
        again[rows] = refit(rows, seed + turn + 1)
    total, seen = np.zeros(k), np.zeros(k)
    for a, b in pairwise(refits):
        drawn, both = a >= 0, (a >= 0) & (b >= 0)
        if both.any():
            with_first = overlaps(labels[drawn], a[drawn], k)
            with_second = overlaps(a[both], b[both], a.max() + 1).max(axis=1)
            present = np.bincount(labels[both], minlength=k) > 0
            total += present * np.minimum(
                with_first.max(axis=1), with_second[with_first.argmax(axis=1)]
            )
            seen += present
    return total / seen.clip(1)
