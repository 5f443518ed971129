"""The tree of divisions that leads from all the entities to the segments."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from segmentry.skills.segmentation.evidence.verdict import Part
from segmentry.skills.segmentation.models.base import ROOT, SegmentModel
from segmentry.skills.segmentation.problem import Division, Problem
from segmentry.skills.words import joined


@dataclass
class Lineage:
    problem: Problem
    steps: list[SegmentModel] = field(default_factory=list)
    parts: dict[int, Part] = field(default_factory=dict)
    leaves: list[int] = field(default_factory=lambda: [ROOT])  # the parts that may be divided

    def __post_init__(self) -> None:
        self.labels = np.full(len(self.problem.sample), ROOT)  # each entity's part

    def members(self, part: int) -> np.ndarray:
        """Its rows of the sample, among those that may be fitted to."""
        rows = self.problem.rows
        return np.asarray(rows[self.labels[rows] == part])

    def share(self, part: int) -> float:
        rows, weights = self.problem.rows, self.problem.sample_weight
        return float(weights[self.members(part)].sum() / weights[rows].sum())

    def divide(self, parent: int, division: Division, natural: Sequence[bool] = ()) -> None:
        """The new parts have their parent's stability, until their own is measured."""
        step = division.model.renumbered(len(self.parts) + 1, parent)
        above, views = self.parts.get(parent), joined(self.problem.views_of(step))
        self.labels = np.where(
            self.labels == parent, step.predict(self.problem.sample), self.labels
        )
        self.steps.append(step)
        self.leaves = [part for part in self.leaves if part != parent] + step.parts
        for n, part in enumerate(step.parts):
            self.parts[part] = Part(
                parent=parent,
                depth=above.depth + 1 if above else 0,
                natural=bool(natural) and natural[n],
                split_by=division.split_by[n] if division.split_by else views,
                reason=division.reason,
                stability=above.stability if above else 1,
            )

    def measured(self, stability: dict[int, float]) -> None:
        """Give some parts their stability. One that is divided gets the mean of its own parts'."""
        for number, part in reversed(self.parts.items()):
            own = [child.stability for child in self.parts.values() if child.parent == number]
            figure = stability.get(number, np.mean(own or [part.stability]))
            self.parts[number] = part.but(stability=round(float(figure), 3))
