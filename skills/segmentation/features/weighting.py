"""A survey's weights: each entity stands for so many of the population."""

import numpy as np


def representative(weights: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Rows in a random order, each about as often as its weight says (systematic resampling)."""
    rng, reach = np.random.default_rng(seed), np.cumsum(weights)
    if not reach[-1]:
        return np.arange(len(weights))
    marks = (np.arange(size) + 0.5) * reach[-1] / size
    return rng.permutation(np.searchsorted(reach, marks))


def shares_of(labels: np.ndarray, weights: np.ndarray | None) -> dict[int, float]:
    """No label has a share of exactly 0, which could not be divided by."""
    own, places = np.unique(labels, return_inverse=True)
    totals = np.bincount(places, weights).clip(1e-12)
    return dict(zip(own.tolist(), (totals / totals.sum()).tolist(), strict=True))


def effective_size(weights: np.ndarray) -> float:
    """Kish's: an unweighted sample of so many would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())
