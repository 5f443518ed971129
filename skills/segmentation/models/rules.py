"""Segments as exact rules, of which every entity meets just one."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.sql import Warehouse, chosen
from segmentry.skills.segmentation.personas.rules import Condition


class RuleTree(SegmentModel):
    kind: str = "rules"
    rules: list[list[Condition]]  # one for each owner

    def predict_proba(self, entities: Entities) -> np.ndarray:
        met = [np.all([c.holds(entities.table) for c in rule], axis=0) for rule in self.rules]
        return self.by_part(np.column_stack(met))

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> Self:
        """People have written the rules down, so they stay as they are."""
        return self.renumbered()

    def to_sql(self, warehouse: Warehouse) -> str:
        cases = " ".join(
            f"WHEN {' AND '.join(c.sql for c in rule) or 'TRUE'} THEN {part}"
            for rule, part in zip(self.rules, self.owners, strict=True)
        )
        return chosen(f"CASE {cases} END", warehouse.features)

    def exact_rules(self) -> dict[int, list[Condition]]:
        return dict(zip(self.owners, self.rules, strict=True))


def shortest(rule: Sequence[Condition]) -> list[Condition]:
    """Of the bounds on one side of a feature, only the tightest."""
    kept: dict[tuple[str, str], Condition] = {}
    for condition in sorted(rule, key=lambda c: c.threshold * (1 if c.operator == ">=" else -1)):
        blanks = all(c.or_blank for c in rule if c.feature == condition.feature)
        kept[condition.feature, condition.operator] = condition.but(or_blank=blanks)
    return [kept[key] for key in dict.fromkeys((c.feature, c.operator) for c in rule)]
