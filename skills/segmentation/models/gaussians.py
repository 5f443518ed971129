"""A Gaussian mixture: prototypes that each have a shape of their own."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.features.matrix import FeatureMatrix
from segmentry.skills.segmentation.models.discriminant import centres_of
from segmentry.skills.segmentation.models.prototypes import Matrix, Prototypes, stored
from segmentry.skills.segmentation.models.sql import number, total, weighted

COMPONENTS = 8  # principal ones: in more, a mixture fits the groups' shapes and not the groups
FLOOR = 0.01  # on the variances, or a Gaussian shrinks onto a heap of equal values


class Gaussians(Prototypes):
    is_mixture: ClassVar[bool] = True

    kind: str = "gaussians"
    shapes: list[Matrix]  # each makes its Gaussian round

    def squares(self, projected: np.ndarray) -> np.ndarray:
        offsets = projected - np.array(self.prototypes)[:, None]
        return np.asarray(((offsets @ np.array(self.shapes)) ** 2).sum(axis=2).T)

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> "Gaussians":
        data = Whitened(matrix, matrix.columns(self.features))
        shape = "tied" if self.shapes[0] == self.shapes[-1] else "full"
        return data.model(data.fit(labels, shape))

    def costs_sql(self, cells: list[str]) -> Iterator[str]:
        projection = np.array(self.projection)
        for centre, shape, bias in zip(self.prototypes, self.shapes, self.bias, strict=True):
            axes = np.array(shape).T
            offsets = (weighted(projection @ axis, cells, -axis @ centre) for axis in axes)
            yield total([*(f"power({offset}, 2)" for offset in offsets), number(bias)])


@dataclass
class Whitened:
    """The leading principal components of some columns, each with unit variance."""

    matrix: FeatureMatrix
    columns: np.ndarray

    @cached_property
    def whitening(self) -> np.ndarray:
        covariance = np.atleast_2d(np.cov(self.matrix.jittered[:, self.columns].T))
        spreads, axes = np.linalg.eigh(covariance)
        return np.asarray(axes / np.sqrt(spreads.clip(1e-9)))[:, -COMPONENTS:]

    @cached_property
    def points(self) -> np.ndarray:
        return np.asarray(self.matrix.jittered[:, self.columns] @ self.whitening)

    def fit(self, start: np.ndarray, shape: str) -> GaussianMixture:
        """EM from these labels, with one `tied` covariance or a `full` one each."""
        centres, (n, width) = centres_of(self.points, start), self.points.shape
        offsets = self.points - centres[start]
        precision = np.linalg.inv(offsets.T @ offsets / n + FLOOR * np.eye(width))
        mixture = GaussianMixture(
            len(centres),
            covariance_type=shape,
            reg_covar=FLOOR,
            max_iter=40,
            init_params="random",  # it is overruled by what follows, and costs least
            weights_init=np.bincount(start) / n,
            means_init=centres,
            precisions_init=precision if shape == "tied" else np.array([precision] * len(centres)),
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(self.points)

    def model(self, mixture: GaussianMixture) -> Gaussians:
        k, width = mixture.means_.shape
        shapes = np.broadcast_to(mixture.precisions_cholesky_, (k, width, width))
        model = Gaussians(
            features=[self.matrix.names[column] for column in self.columns],
            projection=stored(self.matrix.weights[self.columns, None] * self.whitening),
            prototypes=stored(mixture.means_),
            owners=list(range(k)),
            bias=(-2 * (np.log(mixture.weights_) + np.linalg.slogdet(shapes)[1])).tolist(),
            variance=1,
            shapes=[stored(shape) for shape in shapes],
        )
        return model.but(reach=np.quantile(model.squares(self.points).min(axis=1), 0.99))
