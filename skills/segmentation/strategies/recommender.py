"""Rank the five algorithms for a set of points, by a short trial of each."""

from typing import get_args

import numpy as np

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.problem import HANDFUL, POOL_ROWS
from segmentry.skills.segmentation.strategies.algorithms import Clusterer


def recommend(points: np.ndarray, seed: int) -> dict[Algorithm, float]:
    """Best first, by how much more often than by chance each keeps near neighbours together."""
    trial = Clusterer(points[: POOL_ROWS // 4], seed, restarts=1)
    k, scores = min(HANDFUL, len(np.unique(trial.points, axis=0))), {}
    for algorithm in get_args(Algorithm):
        labels = trial.labels(algorithm, k)
        together = (labels[trial.neighbours[1]] == labels[:, None]).mean()
        chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
        scores[algorithm] = round(float((together - chance) / max(1 - chance, 1e-9)), 2)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
