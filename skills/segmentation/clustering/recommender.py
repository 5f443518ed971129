"""Rank the five algorithms for a set of points."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from segmentry.skills.segmentation.choices import Algorithm

SAMPLE = 1_000


def recommend(points: np.ndarray, entities: int) -> dict[Algorithm, float]:
    """Score each algorithm, best first. The best proposes most; the others get their turn."""
    sample = points[:SAMPLE]
    spreads = np.linalg.eigvalsh(np.atleast_2d(np.cov(sample.T))).clip(1e-12)
    dimensions = spreads.sum() ** 2 / (spreads**2).sum()
    reach = NearestNeighbors(n_neighbors=min(5, len(sample) - 1)).fit(sample).kneighbors()[0][:, -1]
    near, far = np.quantile(reach, [0.5, 0.95])
    patchy = far > 3 * near  # dense patches among sparse ground
    narrow, small = points.shape[1] <= 3, entities < 300
    scores: dict[Algorithm, float] = {
        "kmeans": 0.6,  # quick, and its many small clusters tile any shape
        "hierarchical": 0.4 + 0.1 * (small or narrow),
        "dbscan": 0.1 + 0.2 * narrow + 0.2 * patchy,
        "gmm": 0.3 + 0.2 * (dimensions < points.shape[1] / 3) - 0.1 * small,  # stretched clouds
        "fuzzy_cmeans": 0.2 + 0.15 * (not patchy),  # even density: memberships overlap
    }
    return {name: round(scores[name], 2) for name in sorted(scores, key=lambda name: -scores[name])}
