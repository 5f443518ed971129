"""The redundancy gates: variance inflation and pairwise correlation.

Both look at what is left of each feature within rough clusters. Features that correlate only
because segments differ in both are the evidence for those segments, and are not redundant.
"""

import numpy as np
from sklearn.cluster import KMeans

MAX_CORRELATION = 0.85
ROUGH_CLUSTERS = 8
ENTITIES_PER_CLUSTER = 25
_RIDGE = 1e-6  # keeps exact dependence finite


def within_clusters(points: np.ndarray, seed: int) -> np.ndarray:
    """Each entity's offset from the centre of its rough cluster."""
    k = min(
        ROUGH_CLUSTERS, len(points) // ENTITIES_PER_CLUSTER, len(np.unique(points, axis=0)) // 2
    )
    if k < 2:
        return points - points.mean(axis=0)
    fit = KMeans(k, n_init=2, random_state=seed).fit(points)
    return points - fit.cluster_centers_[fit.labels_]


def correlations(residuals: np.ndarray) -> np.ndarray:
    spread = residuals.std(axis=0)
    standard = np.where(spread > 1e-9, residuals / np.maximum(spread, 1e-9), 0)
    matrix = standard.T @ standard / len(standard)
    np.fill_diagonal(matrix, 1)
    return matrix


def remove_high_vif(residuals: np.ndarray, worth: np.ndarray, threshold: float) -> list[int]:
    """Return the columns to remove, least worthy first, so that no VIF reaches the threshold."""
    matrix, kept, removed = correlations(residuals), list(range(residuals.shape[1])), []
    while len(kept) > 1:
        vifs = _vifs(matrix[np.ix_(kept, kept)])
        inflated = [column for column, vif in zip(kept, vifs, strict=True) if vif >= threshold]
        if not inflated:
            break
        removed.append(min(reversed(inflated), key=lambda column: worth[column]))
        kept.remove(removed[-1])
    return removed


def remove_correlated(residuals: np.ndarray, worth: np.ndarray) -> dict[int, int]:
    """Map each column to remove to the worthier one that it repeats."""
    matrix = np.abs(correlations(residuals))
    kept: list[int] = []
    removed = {}
    for column in map(int, np.argsort(-worth, kind="stable")):
        twin = next((other for other in kept if matrix[column, other] >= MAX_CORRELATION), None)
        if twin is None:
            kept.append(column)
        else:
            removed[column] = twin
    return removed


def vif_table(residuals: np.ndarray) -> np.ndarray:
    return _vifs(correlations(residuals))


def _vifs(matrix: np.ndarray) -> np.ndarray:
    """The diagonal of the correlations' inverse, with no regression for each feature."""
    return np.diag(np.linalg.inv(matrix + _RIDGE * np.eye(len(matrix))))
