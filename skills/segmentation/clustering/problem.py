"""What every strategy is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.choices import Algorithm, Finder
from segmentry.skills.segmentation.clustering.assigner import Assigner
from segmentry.skills.segmentation.clustering.cloud import ALL, Cloud
from segmentry.skills.segmentation.clustering.cuts import Cut, Judge
from segmentry.skills.segmentation.clustering.discriminant import explained
from segmentry.skills.segmentation.clustering.lineage import Division
from segmentry.skills.segmentation.clustering.natural import Search
from segmentry.skills.segmentation.clustering.stability import overlaps
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.taming import Space
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.words import joined

ENTITIES_PER_SEGMENT = 5
OVERSIZED = 0.4
SURVEY = 0.4  # of the columns
SPELLED = 0.95  # Jaccard


class Basis(IntEnum):
    """Why the entities might be divided so, the weakest reason first."""

    CUT = auto()  # it is convenient
    LIKELY = auto()  # a mixture divides them so, though no valley shows
    BORDERS = auto()  # the previous run divided them so
    GROUPS = auto()  # the groups are shown to be there
    OUTCOME = auto()  # they then differ in the outcome that was asked for


@dataclass(frozen=True)
class Aim:
    """An outcome, as an unsegmented model foretells it."""

    label: str
    expected: np.ndarray  # for the cloud's entities, on a scale where like steps are alike to tell
    features: list[Feature]  # the cloud's
    held_out: int  # entities, among whom every segment needs some
    seen: np.ndarray  # the outcome itself; blank where it is unknown, held out or still to come

    def of(self, rows: np.ndarray) -> "Aim":
        return replace(self, expected=self.expected[rows], seen=self.seen[rows])


@dataclass(frozen=True)
class Candidate:
    """A way to divide the entities, and the evidence for it."""

    division: Division
    algorithm: Finder
    basis: Basis
    clarity: float = 0
    conclusive: bool = False  # the groups hide nothing finer
    relevance: float = 1  # how much of what the user asked about it explains
    mixture: str = ""  # the kind that made it
    view: str = ""  # the only one that it looked at


@dataclass
class Problem:
    cloud: Cloud
    goal: Goal
    algorithms: list[Algorithm]  # in the order of preference
    focus: np.ndarray  # the columns on which a continuum is cut
    has_purpose: bool  # someone asked for that focus
    is_log: bool
    k_range: Sequence[int]
    by_silhouette: bool
    seed: int
    space: Space
    held: pd.DataFrame  # the features of many entities, of which the cloud is a sample
    entities: int  # in all
    before: pd.DataFrame | None  # the sample's parts and segments by the previous run's assigner
    earlier: Assigner | None  # that assigner, if the same is asked of this run as of that one
    blocks: list[Block]  # the categories or questions that may form segments
    aim: Aim | None = None
    on_text: bool = False  # the focus is what was written
    coherent: bool = True  # and its words go together
    coarser: bool = False  # finer segments were unstable, so none may pass the goal's counts

    @property
    def by_topics(self) -> bool:
        return self.on_text and len(self.algorithms) > 1 and not self.by_silhouette

    def allows(self, mixture: str) -> bool:
        """A refit keeps to the kind of model that it continues, so that its segments last."""
        return not self.by_silhouette and (self.earlier is None or self.earlier.strategy == mixture)

    @property
    def is_survey(self) -> bool:
        """Whether this is a table with so many answers in words that distances mean little."""
        worded = sum(block.worded for block in self.blocks)
        return not self.is_log and worded > 2 and worded >= SURVEY * len(self.blocks)

    def repeat_an_answer(self, labels: np.ndarray) -> np.ndarray:
        """Which groups of a survey are just those who gave one answer. That is no discovery."""
        table, repeats = self.cloud.table[: len(labels)], np.zeros(labels.max() + 1, dtype=bool)
        for block in self.blocks if self.is_survey else ():
            counts = block.counts(table)
            answers = np.where(counts.any(axis=1), counts.argmax(axis=1) + 1, 0)
            repeats |= block.worded & (overlaps(labels, answers).max(axis=1) >= SPELLED)
        return repeats

    def relevance(self, labels: np.ndarray) -> float:
        """How much of what the user asked about these groups explain."""
        spaces = (
            self.cloud.points[: len(labels), own] for own in (self.focus, self.cloud.searched)
        )
        return max(explained(points, labels) for points in spaces) if self.has_purpose else 1

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.cloud.points[:, self.focus], self.algorithms, self.seed)

    def _possible(self, ks: Sequence[int]) -> list[int]:
        distinct = len(np.unique(self.judge.points, axis=0))
        most = max(2, min(distinct, len(self.cloud.points) // ENTITIES_PER_SEGMENT))
        return [k for k in ks if k <= most] or [most]

    @cached_property
    def ks(self) -> list[int]:
        """The numbers of segments to try."""
        counts = self.goal.counts
        if len(counts) > len(self.k_range):
            counts = [k for k in counts if k == counts[0] or k in self.k_range]
        return self._possible(counts if len(counts) > 1 else self.k_range)

    @property
    def sizes(self) -> tuple[float | None, float | None]:
        """The least and the most of the entities that the user lets a segment hold."""
        entities = self.entities
        return self.goal.size("min_size", entities), self.goal.size("max_size", entities)

    @cached_property
    def curve(self) -> dict[int, float]:
        return self.judge.curve(self.ks)

    @property
    def best_k(self) -> int:
        return max(self.curve, key=self.curve.__getitem__, default=2)

    @cached_property
    def search(self) -> Search:
        return Search(self.cloud, self.algorithms, self.seed, self.best_k)

    @property
    def cutter(self) -> Algorithm:
        """K-means cuts a continuum most steadily; another does it only if it alone is allowed."""
        return "kmeans" if "kmeans" in self.algorithms else self.algorithms[0]

    def division(self, cut: Cut, reason: str) -> Division:
        views = self.cloud.views.items()
        where = joined([v for v, own in views if v != ALL and np.isin(self.focus, own).any()])
        return Division(
            cut.labels, self.focus, reason, [where] * cut.k, [False] * cut.k, cut.method
        )
