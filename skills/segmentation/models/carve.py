"""A segment that was asked for: whoever meets every threshold leaves their part for it."""

from typing import Self

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.sql import Warehouse, chosen, number

OUTER = 1 / 3  # a word holds for this share of the entities, at its end of the scale


class Threshold(Frozen):
    feature: str
    above: bool
    edge: float

    def met(self, table: pd.DataFrame) -> np.ndarray:
        """A blank meets nothing."""
        values = table[self.feature].to_numpy(dtype=float)
        return values > self.edge if self.above else values < self.edge


def outer_third(table: pd.DataFrame, feature: str, above: bool) -> Threshold:
    """Those tied on its edge stay out, unless nobody lies beyond them."""
    sign = 1 if above else -1
    # Values that differ by less than this rounding are one value, summed in another order.
    values = sign * table[feature].dropna().to_numpy(dtype=float).round(6)
    distinct = np.unique(values)
    if len(distinct) < 2:  # nobody stands out
        return Threshold(feature=feature, above=above, edge=sign * (distinct.sum() + 1))
    last_out = np.quantile(values, 1 - OUTER, method="lower")
    at = min(int(np.searchsorted(distinct, last_out)), len(distinct) - 2)
    return Threshold(feature=feature, above=above, edge=sign * distinct[at : at + 2].mean())


class Carve(SegmentModel):
    kind: str = "carve"
    wanted: str  # the user's words
    conditions: list[Threshold]
    sources: list[int]  # these parts keep their other members

    @property
    def part(self) -> int:
        return self.owners[0]

    @property
    def divides(self) -> list[int]:
        return self.sources

    def met(self, table: pd.DataFrame) -> np.ndarray:
        return np.all([condition.met(table) for condition in self.conditions], axis=0)

    def predict_proba(self, entities: Entities) -> np.ndarray:
        return self.met(entities.table)[:, None].astype(float)

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> Self:
        return self.with_edges_of(matrix.table).renumbered()

    def with_edges_of(self, table: pd.DataFrame) -> Self:
        return self.but(
            conditions=[outer_third(table, c.feature, c.above) for c in self.conditions]
        )

    def to_sql(self, warehouse: Warehouse) -> str:
        met = " AND ".join(
            f"{sql.name(c.feature)} {'>' if c.above else '<'} {number(c.edge)}"
            for c in self.conditions
        )
        return chosen(f"CASE WHEN {met} THEN {self.part} END", warehouse.features)
