"""What every kind of model can do. Nothing outside a kind's own file asks which kind it holds."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.models.sql import Warehouse
from segmentry.skills.segmentation.personas.rules import Condition

ROOT = 0  # the part that holds everyone
NOISE = -1  # the part, and the segment, of those who are in none
UNMOVED = -2  # predicted for those whom a model leaves in the part where they were


class SegmentModel(Frozen):
    """A fitted way to divide one part of the entities into smaller parts.

    A strategy numbers the parts 0, 1 and so on. They get their final numbers in the lineage.
    """

    is_mixture: ClassVar[bool] = False  # its chances are posteriors, and its parts may overlap

    kind: str  # names the class in a stored run
    features: list[str]  # those that form the parts
    owners: list[int]  # the part of each of its components, such as a prototype or a rule
    parent: int = ROOT

    @abstractmethod
    def predict_proba(self, entities: Entities) -> np.ndarray:
        """Each entity's chance of each of `parts`. What is missing from 1 stays where it was."""

    @abstractmethod
    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> "SegmentModel":
        """A model for these entities, warm-started from their labels, which run from 0."""

    @abstractmethod
    def to_sql(self, warehouse: Warehouse) -> str:
        """A SELECT of each `entity` and the part that is `chosen` for it; NULL if it stays."""

    def predict(self, entities: Entities) -> np.ndarray:
        chances = self.predict_proba(entities)
        return np.where(chances.any(axis=1), np.take(self.parts, chances.argmax(axis=1)), UNMOVED)

    @property
    def parts(self) -> list[int]:
        return sorted(set(self.owners))

    @property
    def divides(self) -> list[int]:
        """The parts whose members it moves."""
        return [self.parent]

    @property
    def needs(self) -> list[str]:
        """Every feature that it reads."""
        return self.features

    def exact_rules(self) -> dict[int, list[Condition]]:
        """The conditions that define each part, if a few do."""
        return {}

    def by_part(self, components: np.ndarray) -> np.ndarray:
        """Add up the columns of the components that each part owns."""
        return components.astype(float) @ np.equal.outer(self.owners, self.parts)

    def renumbered(self, first: int = 0, parent: int = ROOT) -> Self:
        owners = [first + self.parts.index(owner) for owner in self.owners]
        return self.model_copy(update={"owners": owners, "parent": parent})
