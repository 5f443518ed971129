"""Shrunk linear discriminant analysis, as a projection in which the nearest centre wins."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

SHRINKAGE = 0.05
FAITHFUL = 0.99  # a simpler model will do if it repeats this share of the labels
NEGLIGIBLE = 0.05  # of the strongest feature's pull


def centres_of(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


@dataclass(frozen=True)
class Discriminant:
    projection: np.ndarray  # into a space where every group is round, with unit spread
    centres: np.ndarray
    bias: np.ndarray  # added to the squared distance: a rare group needs more evidence

    def predict(self, points: np.ndarray) -> np.ndarray:
        squared = cdist(points @ self.projection, self.centres, "sqeuclidean")
        return (squared + self.bias).argmin(axis=1)


def fit_discriminant(points: np.ndarray, labels: np.ndarray) -> Discriminant:
    centres = centres_of(points, labels)
    offsets = points - centres[labels]
    n, width = points.shape
    within = offsets.T @ offsets / n
    within += ((SHRINKAGE + width / n) * np.trace(within) / width + 1e-9) * np.eye(width)
    spreads, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(spreads)
    between = (centres - centres.mean(axis=0)) @ whitening
    projection = whitening @ np.linalg.svd(between, full_matrices=False)[2][: len(centres) - 1].T
    return Discriminant(projection, centres @ projection, -2 * np.log(np.bincount(labels) / n))


def telling_columns(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The columns that a discriminant really uses. The rest should not be said to form segments."""
    full = fit_discriminant(points, labels)
    pull = np.linalg.norm(full.projection @ (full.centres - full.centres.mean(axis=0)).T, axis=1)
    pull *= points.std(axis=0)
    columns = np.flatnonzero(pull >= NEGLIGIBLE * pull.max())
    # One very sharp feature can make those that part the closest groups look negligible.
    fewer = fit_discriminant(points[:, columns], labels).predict(points[:, columns])
    return columns if (fewer == full.predict(points)).mean() >= FAITHFUL else np.arange(len(pull))


def refine(points: np.ndarray, labels: np.ndarray, rounds: int = 5) -> np.ndarray:
    """Let every feature have its say on the borderline entities. No group may vanish."""
    for _ in range(rounds):
        better = fit_discriminant(points, labels).predict(points)
        if np.array_equal(better, labels) or len(np.unique(better)) <= labels.max():
            break
        labels = better
    return labels


def explained(points: np.ndarray, labels: np.ndarray) -> float:
    """The share of the points' variance that lies between the groups."""
    labels = renumbered(labels)
    within = ((points - centres_of(points, labels)[labels]) ** 2).sum()
    return float(1 - (within + 1e-12) / (((points - points.mean(axis=0)) ** 2).sum() + 1e-12))
