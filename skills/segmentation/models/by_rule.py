"""A segment that a person has defined: whoever meets the condition leaves their part for it."""

from typing import Self

import numpy as np

from segmentry.skills.segmentation.conditions import SegmentRule
from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.sql import Warehouse, chosen


class ByRule(SegmentModel):
    kind: str = "by rule"
    rule: SegmentRule
    sources: list[int]  # every part but those of other rules

    @property
    def divides(self) -> list[int]:
        return self.sources

    def predict_proba(self, entities: Entities) -> np.ndarray:
        return self.rule.condition.met(entities.table)[:, None].astype(float)

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> Self:
        """A person has written it down, so it stays as it is."""
        return self.renumbered()

    def to_sql(self, warehouse: Warehouse) -> str:
        part = f"CASE WHEN {self.rule.condition.sql} THEN {self.owners[0]} END"
        return chosen(part, warehouse.features)
