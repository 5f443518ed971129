"""A whole strategy with its own kind of model, as docs/architecture.md shows it."""

import numpy as np

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.sql import chosen, number
from segmentry.skills.segmentation.problem import Candidate, Declined, Division


class Border(SegmentModel):
    kind: str = "border"
    edge: float

    def predict_proba(self, entities):
        above = entities.table[self.features[0]].to_numpy() > self.edge
        return np.column_stack([~above, above]).astype(float)

    def refit(self, matrix, labels):
        return border(matrix, self.features[0])

    def to_sql(self, warehouse):
        (below, above), cell = self.owners, sql.name(self.features[0])
        part = f"CASE WHEN {cell} > {number(self.edge)} THEN {above} ELSE {below} END"
        return chosen(part, warehouse.features)


def border(matrix, feature):
    """In the middle of the widest gap."""
    values = np.sort(matrix.table[feature].dropna())
    at = np.diff(values).argmax()
    return Border(features=[feature], owners=[0, 1], edge=values[at : at + 2].mean())


def propose(problem):
    if "age" not in problem.sample.names:
        raise Declined("There is no age.")

    def fit(sample):
        return Division(border(sample.matrix, "age"), "widest gap", "their ages lie apart")

    yield Candidate("widest gap", fit)
