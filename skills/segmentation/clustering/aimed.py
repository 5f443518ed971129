"""Segments that differ in an outcome, and are still kinds of entity.

Two may be equally likely to leave for different reasons, so entities are placed by what a model
expects of them and by each column's part in that. Two forms compete to sum those places up: a
small tree, whose rules are exact and follow any shape; and clusters with straight borders, which
can weigh many features at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.clustering.algorithms import Proposer
from segmentry.skills.segmentation.clustering.assigner import DIGITS, OUTCOME, ROOT, Assigner, Step
from segmentry.skills.segmentation.clustering.cloud import Cloud
from segmentry.skills.segmentation.clustering.discriminant import explained, renumbered
from segmentry.skills.segmentation.clustering.lineage import Division
from segmentry.skills.segmentation.clustering.problem import Aim, Basis, Candidate, Problem
from segmentry.skills.segmentation.outcomes.tree import RuleStep, trees
from segmentry.skills.words import joined

COUNTS = range(3, 9)
LEAST_SHARE = 0.025  # of the sample, so that a segment holds 2% of everyone
LEAST_HELD_OUT = 15
AS_GOOD = 0.96  # of the best fit: then fewer segments are preferred, and after that exact rules
STILL_GOOD = 0.85  # of the best fit: then last time's borders stay


def by_outcome(problem: Problem) -> Iterator[Candidate]:
    if problem.aim is None:
        return
    least, most = problem.sizes
    counts, checkable = problem.goal.counts, LEAST_HELD_OUT / problem.aim.held_out
    ks = [k for k in counts if k in COUNTS] or counts[:1] or list(COUNTS)
    least = max(min(max(LEAST_SHARE, checkable), 0.5 / ks[0]), 1.1 * (least or 0))
    cutter = Cutter(problem.cloud, problem.aim, problem.seed, least, most or 1)
    if division := cutter.division(ks, problem.earlier):
        yield Candidate(division, "outcome", Basis.OUTCOME)


def piece_of(problem: Problem, rows: np.ndarray, k: int, reason: str) -> Division | None:
    """Divide some of the entities further, by the outcome if it varies among them."""
    if problem.aim is None:
        return None
    aim = problem.aim.of(rows)
    division = Cutter(problem.cloud.of(rows), aim, problem.seed, 0.4 / k, 1).division([k], None)
    return replace(division, reason=reason) if division and division.k == k else None


@dataclass
class Cutter:
    cloud: Cloud
    aim: Aim
    seed: int
    least: float  # shares of the entities
    most: float

    @cached_property
    def places(self) -> np.ndarray:
        """What is expected of each entity, then each column's part in it by a linear model."""
        from sklearn.linear_model import RidgeCV

        points, expected = self.cloud.points, self.aim.expected
        slopes = RidgeCV(np.logspace(-2, 0, 3) * len(points)).fit(points, expected).coef_
        parts = pd.DataFrame((points * slopes).T)
        by_column = parts.groupby([f.column or f.name for f in self.aim.features]).sum()
        return np.column_stack([expected, by_column.to_numpy().T])

    def division(self, ks: list[int], earlier: Assigner | None) -> Division | None:
        if np.ptp(self.aim.expected) < 1e-9:
            return None
        grown = list(islice(self._trees(), max(ks) - 1))
        steps = [step for k in ks for step in (*grown[k - 2 : k - 1], self._clusters(k))]
        fitting = [step for step in steps if step and self._fits(step)]
        # Too few distinct entities, or sizes that no one cut gives: the limits finish the job.
        offered = fitting or grown[-1:]
        if not offered:
            return None
        fits = [explained(self.places, self._labels(step)) for step in offered]
        step = next(s for s, fit in zip(offered, fits, strict=True) if fit >= AS_GOOD * max(fits))
        step = min([step, *(s for s in offered if len(s.parts) < len(step.parts))], key=self._bic)
        reason = f"they differ in {self.aim.label}"
        if (old := self._standing(earlier)) and self._fit_of(old) >= STILL_GOOD * self._fit_of(
            step
        ):
            step, reason = old, f"{reason}, within the previous run's borders"
        labels, k = self._labels(step), len(step.parts)
        views = dict.fromkeys(f.view for f in self.aim.features if f.name in step.features)
        used = [name for name in step.features if name in self.cloud.names] or self.cloud.names

        def refit(rows: np.ndarray, seed: int) -> np.ndarray:
            if isinstance(step, Step):
                return Proposer(self.places[rows], seed).propose("kmeans", k)
            half = replace(self, cloud=self.cloud.of(rows), aim=self.aim.of(rows))
            again = list(islice(half._trees(), k - 1))
            return half._labels(again[-1]) if again else np.zeros(len(rows), dtype=int)

        split_by, natural = [joined(list(views))] * k, [False] * k
        return Division(
            labels, self.cloud.columns(used), reason, split_by, natural, refit=refit, rule=step
        )

    def _trees(self) -> Iterator[RuleStep]:
        return trees(
            self.cloud.table,
            [f for f in self.aim.features if not f.is_text],
            self.aim.expected,
            self.least,
        )

    def _clusters(self, k: int) -> Step | None:
        """K-means on the places, repeated by a multinomial logit that needs no model to score."""
        from sklearn.linear_model import LogisticRegression

        if len(np.unique(self.places, axis=0)) < k:
            return None
        labels = renumbered(Proposer(self.places, self.seed).propose("kmeans", k))
        logit = LogisticRegression(max_iter=300, tol=1e-3).fit(self.cloud.points, labels)
        slopes, levels = logit.coef_, logit.intercept_
        if len(slopes) == 1:
            slopes, levels = np.vstack([0 * slopes, slopes]), np.r_[0, levels]
        # In the space of the k scores, the highest is that of the nearest unit vector.
        return Step(
            parent=ROOT,
            features=self.cloud.names,
            projection=(self.cloud.weights[:, None] * slopes.T).round(DIGITS).tolist(),
            prototypes=np.eye(len(slopes)).tolist(),
            owners=list(range(len(slopes))),
            bias=(-2 * levels).round(DIGITS).tolist(),
            variance=1,
        )

    def _labels(self, step: Step | RuleStep) -> np.ndarray:
        cloud = self.cloud
        if isinstance(step, RuleStep):
            return step.chances(cloud.table).argmax(axis=1)
        return step.chances(step.project(cloud.points / cloud.weights, cloud.names)).argmax(axis=1)

    def _fits(self, step: Step | RuleStep) -> bool:
        shares = np.bincount(self._labels(step), minlength=len(step.parts)) / len(self.places)
        return bool(self.least <= shares.min() and shares.max() <= self.most)

    def _fit_of(self, step: Step | RuleStep) -> float:
        return explained(self.aim.expected[:, None], self._labels(step))

    def _bic(self, step: Step | RuleStep) -> float:
        """The places hold the model's errors too, so the outcome itself must pay for a segment."""
        known = ~np.isnan(self.aim.seen)
        seen, labels = self.aim.seen[known], self._labels(step)[known]
        if not (len(seen) and np.ptp(seen)):
            return 0
        left = max(1 - explained(seen[:, None], labels), 1e-9)
        return float(len(seen) * np.log(left) + len(step.parts) * np.log(len(seen)))

    def _standing(self, earlier: Assigner | None) -> Step | RuleStep | None:
        """Last time's first step, if each of its parts still has members."""
        step = earlier.steps[0] if earlier and earlier.strategy == OUTCOME else None
        if not isinstance(step, Step | RuleStep):
            return None
        step = step.but(owners=[step.parts.index(owner) for owner in step.owners])
        return step if replace(self, least=self.least / 2)._fits(step) else None
