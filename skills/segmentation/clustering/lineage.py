"""The tree of divisions that leads from all the entities to the segments."""

from dataclasses import dataclass, field

import numpy as np

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.algorithms import Method, Proposer, absorb_noise
from segmentry.skills.segmentation.clustering.assigner import ROOT, Step, fit_step
from segmentry.skills.segmentation.clustering.cloud import Cloud
from segmentry.skills.segmentation.clustering.conditions import CarveStep
from segmentry.skills.segmentation.clustering.cuts import JUDGED_ROWS, adjusted_rand
from segmentry.skills.segmentation.clustering.stability import Refit, refit_by, repeatability
from segmentry.skills.segmentation.mixtures.step import ClassStep
from segmentry.skills.segmentation.outcomes.tree import RuleStep

FROM_SCRATCH: tuple[Method, ...] = ("kmeans", "gmm", "along_graph", "dbscan")


class Part(Frozen):
    """A node of the lineage. The parts that are divided no further are the segments."""

    parent: int
    depth: int
    natural: bool  # valleys part it from all its siblings
    split_by: str  # the views in which it differs from them
    reason: str
    stability: float  # how well other samples repeat it, times its parent's


@dataclass(frozen=True)
class Division:
    """A proposal to divide some entities. `labels` may cover only the first of them."""

    labels: np.ndarray
    columns: np.ndarray
    reason: str
    split_by: list[str]  # these two hold an entry for each label
    natural: list[bool]
    method: Method | None = None  # None where no one call made it, as with natural groups
    straight: bool = False
    refit: Refit | None = None  # of a mixture or an outcome
    rule: Step | ClassStep | RuleStep | None = None  # likewise; its owners are the labels

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass
class Lineage:
    cloud: Cloud
    seed: int
    steps: list[Step | ClassStep | RuleStep | CarveStep] = field(default_factory=list)
    parts: dict[int, Part] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.members = {ROOT: np.arange(len(self.cloud.points))}  # of the undivided parts

    @property
    def labels(self) -> np.ndarray:
        """Each entity's part."""
        labels = np.empty(len(self.cloud.points), dtype=int)
        for part, rows in self.members.items():
            labels[rows] = part
        return labels

    @property
    def features(self) -> list[str]:
        used = dict.fromkeys(name for step in self.steps for name in step.features)
        return [name for name in used if name in self.cloud.names] or self.cloud.names

    def share(self, part: int) -> float:
        return len(self.members[part]) / len(self.cloud.points)

    def divide(self, parent: int, division: Division) -> None:
        rows = self.members.pop(parent)
        cloud, labels = self.cloud.of(rows), division.labels
        parts = [len(self.parts) + 1 + label for label in range(labels.max() + 1)]
        if division.rule:
            step = division.rule.but(parent=parent, owners=[parts[n] for n in division.rule.owners])
        else:
            columns, straight = division.columns, division.straight
            step = fit_step(cloud, columns, labels, parent, parts, self.seed, straight)
        points, method = cloud.points[:, division.columns], division.method
        if not isinstance(step, Step):
            chances = step.chances(cloud.table)
        else:
            projected = step.project(cloud.points / cloud.weights, cloud.names)
            chances, points = step.chances(projected), points if method else projected
        refit = division.refit or refit_by(
            points, method or self._finds_again(points, labels), division.k
        )
        jaccards, assigned = repeatability(labels, refit, self.seed), chances.argmax(axis=1)
        above = self.parts.get(parent)
        self.steps.append(step)
        for label, part in enumerate(parts):
            self.members[part] = rows[assigned == label]
            self.parts[part] = Part(
                parent=parent,
                depth=above.depth + 1 if above else 0,
                natural=division.natural[label],
                split_by=division.split_by[label],
                reason=division.reason,
                stability=round(jaccards[label] * (above.stability if above else 1), 3),
            )

    def _finds_again(self, points: np.ndarray, labels: np.ndarray) -> Method:
        """The method that comes nearest to these groups from scratch, to rerun on resamples."""
        points, labels = points[:JUDGED_ROWS], labels[:JUDGED_ROWS]
        proposer, matches = Proposer(points, self.seed), {}
        for method in FROM_SCRATCH:
            found = absorb_noise(points, proposer.propose(method, labels.max() + 1))
            matches[method] = adjusted_rand(labels, found)
            if matches[method] > 0.95:
                break
        return max(matches, key=matches.__getitem__)
