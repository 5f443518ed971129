"""Prototypes, with DBSCAN's notion of noise."""

import numpy as np
from scipy.spatial import KDTree

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.features.matrix import Entities
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.models.prototypes import Matrix, Prototypes
from segmentry.skills.segmentation.models.sql import Warehouse


class DenseRegions(Prototypes):
    """An entity farther than the radius from every core point is in no segment."""

    kind: str = "dense regions"
    cores: Matrix
    radius: float

    def predict(self, entities: Entities) -> np.ndarray:
        outside = KDTree(self.cores).query(self.project(entities))[0] > self.radius
        return np.where(outside, NOISE, super().predict(entities))

    def to_sql(self, warehouse: Warehouse) -> str:
        raise InputError(
            "DBSCAN's segments are defined by every core point, which is too much for one query. "
            "Use 'segmentry score', or refit with another --algorithm."
        )


def with_noise(model: Prototypes, entities: Entities, neighbours: int = 10) -> DenseRegions:
    """At the radius that makes 95% of the entities core points."""
    projected = model.project(entities)
    reach = KDTree(projected).query(projected, [min(neighbours + 1, len(projected))])[0][:, 0]
    radius = round(float(np.quantile(reach, 0.95)), 8) + 1e-3
    cores = np.unique(projected[reach <= radius].round(4), axis=0).tolist()
    return DenseRegions(**model.model_dump(exclude={"kind"}), cores=cores, radius=radius)
