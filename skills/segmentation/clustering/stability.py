"""Would the same segments be cut from another sample of the same population?"""

import numpy as np

from segmentry.skills.segmentation.clustering.algorithms import Method, Proposer, absorb_noise

# Hennig's thresholds for a segment's mean bootstrap Jaccard.
STABLE, DOUBTFUL = 0.75, 0.6
RESAMPLES = 10
SLOW_METHOD_ROWS = 1_200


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
