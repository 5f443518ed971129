"""Project the entities, and the nearest prototype wins.

That covers k-means' centroids, a linear discriminant, a multinomial logit, and the many small
tiles that trace a curved group.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans

from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.discriminant import (
    FAITHFUL,
    centres_of,
    fit_discriminant,
)
from segmentry.skills.segmentation.models.sql import Warehouse, chosen, weighted

TILES = 300
FAR = 4  # twice the usual reach makes the variance 2**FAR times as wide
EXTREME_NOISE = 50  # of an entity whose features were clipped, and so hide how far out it lies

Matrix = list[list[float]]


class Prototypes(SegmentModel):
    kind: str = "prototypes"
    projection: Matrix
    prototypes: Matrix  # one for each owner
    bias: list[float]  # added to the squared distance
    variance: float  # of entities about their prototype, which turns distance into a chance
    reach: float | None = None  # the squared distance within which nearly all lay of a prototype

    def project(self, entities: Entities) -> np.ndarray:
        return entities.scaled[:, entities.columns(self.features)] @ np.array(self.projection)

    def squares(self, projected: np.ndarray) -> np.ndarray:
        """Each entity's squared distance from each prototype."""
        return cdist(projected, self.prototypes, "sqeuclidean")

    def predict(self, entities: Entities) -> np.ndarray:
        costs = self.squares(self.project(entities)) + self.bias
        return np.take(self.owners, costs.argmin(axis=1))

    def predict_proba(self, entities: Entities) -> np.ndarray:
        squares, owners, noise = self.squares(self.project(entities)), self.owners, entities.noise
        costs = squares + self.bias
        nearest = np.column_stack([costs[:, np.equal(owners, n)].min(axis=1) for n in self.parts])
        if self.reach:  # far from everyone, the nearest prototype says little
            extreme = entities.preprocessor.extreme(entities.table, self.features)
            noise = np.where(extreme, EXTREME_NOISE, noise)
            noise = noise * (squares.min(axis=1) / self.reach).clip(1) ** FAR
            nearest -= nearest.min(axis=1, keepdims=True)
        return softmax(-(nearest.T / noise).T / (2 * self.variance), axis=1)

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> SegmentModel:
        return fit_prototypes(matrix, matrix.columns(self.features), labels)

    def to_sql(self, warehouse: Warehouse) -> str:
        table, cells = warehouse.scaled(self.features)
        costs = list(zip(self.owners, self.costs_sql(cells), strict=True))
        nearest = ", ".join(
            f"{_least([cost for owner, cost in costs if owner == part])} AS cost{part}"
            for part in self.parts
        )
        table = warehouse.add("costs", f"SELECT {ENTITY}, {nearest} FROM {table}")
        cases = " ".join(f"WHEN cost{part} THEN {part}" for part in self.parts)
        return chosen(f"CASE {_least([f'cost{n}' for n in self.parts])} {cases} END", table)

    def costs_sql(self, cells: list[str]) -> Iterator[str]:
        """The squared distances, less the square that all of them share."""
        for centre, bias in zip(np.array(self.prototypes), self.bias, strict=True):
            yield weighted(-2 * np.array(self.projection) @ centre, cells, centre @ centre + bias)


def _least(cells: list[str]) -> str:
    return f"least({', '.join(cells)})" if cells[1:] else cells[0]


def stored(values: np.ndarray) -> list[list[float]]:
    """Rounded, so that a model is the same whatever order its sums were taken in."""
    return list(values.round(8).tolist())


def fit_prototypes(
    matrix: FeatureMatrix, columns: np.ndarray, labels: np.ndarray, linear: bool = False
) -> Prototypes:
    """The simplest form that repeats `labels`. With `linear`, a discriminant in any case."""
    points = matrix.points[:, columns]
    projection, prototypes = np.eye(len(columns)), centres_of(points, labels)
    owners, bias = np.arange(len(prototypes)), np.zeros(len(prototypes))
    if linear or (cdist(points, prototypes).argmin(axis=1) == labels).mean() < FAITHFUL:
        fitted = fit_discriminant(points, labels)
        if linear or (fitted.predict(points) == labels).mean() >= FAITHFUL:
            projection, prototypes, bias = fitted.projection, fitted.centres, fitted.bias
        else:
            prototypes, owners = _tiles(points, labels)
            bias = np.zeros(len(owners))
    # Only spread towards another group's prototype can mislead, so that is what is measured.
    projected = points @ projection
    distances, is_own = cdist(projected, prototypes), owners == labels[:, None]
    own = prototypes[np.where(is_own, distances, np.inf).argmin(axis=1)]
    towards = prototypes[np.where(is_own, np.inf, distances).argmin(axis=1)] - own
    squares = (towards**2).sum(axis=1).clip(1e-12)
    variance = (((projected - own) * towards).sum(axis=1) ** 2 / squares).mean()
    least = 0.01 * squares.min()
    return Prototypes(
        features=[matrix.names[column] for column in columns],
        projection=stored(matrix.weights[columns, None] * projection),
        prototypes=stored(prototypes),
        owners=owners.tolist(),
        bias=bias.round(8).tolist(),
        variance=round(max(variance, least, 1e-6), 8),
        reach=round(np.quantile(distances.min(axis=1) ** 2, 0.99) + least, 8),
    )


def _tiles(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cover each group with small clusters, whose centres trace its shape."""
    tiles = []
    for label in range(labels.max() + 1):
        group = np.unique(points[labels == label], axis=0)
        count = min(len(group), max(3, round(TILES * (labels == label).mean())))
        tiles.append(KMeans(count, n_init=1, random_state=0).fit(group).cluster_centers_)
    return np.vstack(tiles), np.repeat(np.arange(len(tiles)), [len(tile) for tile in tiles])
