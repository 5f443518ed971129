"""The saved form of a mixture of counts, as a step of the assigner."""

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.mixtures.latent import Classes, Counts


class ClassStep(Frozen):
    """Divides one part of the entities: the likeliest owner of their counts wins."""

    parent: int
    features: list[str]  # those in which the classes differ
    blocks: list[Block]
    weights: list[float]
    level_chances: list[list[float]]
    concentrations: list[float]
    owners: list[int]  # the part that each class belongs to

    @property
    def parts(self) -> list[int]:
        return sorted(set(self.owners))

    @property
    def needs(self) -> list[str]:
        return [name for block in self.blocks for name in block.needs]

    @property
    def classes(self) -> Classes:
        return Classes(*map(np.array, (self.weights, self.level_chances, self.concentrations)))

    def chances(self, table: pd.DataFrame) -> np.ndarray:
        """Each entity's chance of each of `parts`."""
        posterior = self.classes.posterior(Counts([block.counts(table) for block in self.blocks]))
        return posterior @ np.equal.outer(self.owners, self.parts)
